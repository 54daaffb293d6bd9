CREATE EXTENSION sbmsg;
SELECT sb.create_topic('bench');
CREATE TABLE subscribers AS
SELECT n, sb.create_subscription('bench', 's' || n, stream => true) AS path FROM generate_series(1, 10) n;
ANALYZE subscribers;

CREATE VIEW stored AS SELECT count(*) FROM subscribers, sb.peek(path);
