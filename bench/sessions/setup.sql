CREATE EXTENSION sbmsg;
SELECT sb.create_queue('bench', requires_session => true);

CREATE VIEW stored AS SELECT count(*) FROM sb.messages;
