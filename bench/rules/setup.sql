CREATE EXTENSION sbmsg;
SELECT sb.create_topic('bench');
