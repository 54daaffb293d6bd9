CREATE EXTENSION sbmsg;
SELECT sb.create_queue('bench');

CREATE VIEW stored AS SELECT count(*) FROM sb.messages;
