SELECT sb.send('bench', 'locked');
SELECT FROM sb.receive('bench', lock_duration => '1 day');

CREATE VIEW locked_deliveries AS SELECT max(delivery_count) FROM sb.messages WHERE body = 'locked';
