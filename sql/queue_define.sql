-- Creating, altering and dropping queues.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/refusal.psql

CREATE TEMP VIEW settings AS
SELECT entity, kind, lock_duration, max_delivery_count, retry_delay, retry_delay_max, default_ttl,
       dead_letter_on_expiry, max_size_bytes, max_message_bytes, status, metadata
FROM sb.entities;

-- Defaults, and every setting
SELECT sb.create_queue('plain');
SELECT sb.create_queue('tuned', lock_duration => '5s', max_delivery_count => 3, retry_delay => '1s',
    retry_delay_max => '1min', default_ttl => '1 day', dead_letter_on_expiry => true,
    max_size_bytes => 1000000, max_message_bytes => 1000, status => 'receive_disabled', metadata => 'billing');
\x on
SELECT * FROM settings ORDER BY entity;
\x off
SELECT bool_and(created_at = updated_at AND created_at <= clock_timestamp()) FROM sb.entities;

-- The ends of each range
SELECT sb.create_queue('least', lock_duration => '10ms', max_delivery_count => 1);
SELECT sb.create_queue('most', lock_duration => '24h', max_delivery_count => 2147483647,
    max_message_bytes => 100 * 1024 * 1024, metadata => repeat('é', 1024));
SELECT length(sb.create_queue(repeat('n', 260))), sb.create_queue('7');

-- Letter case and a leading slash do not matter, and a slash only groups.
SELECT sb.create_queue('/Shop/EU-west.1/New_Orders');
SELECT sb.create_queue('shop'), sb.create_queue('shop/subscriptions-old');
SELECT sb.send('SHOP/eu-WEST.1/new_orders', 'tea'::text) > 0;
SELECT sb.dead_letter(lock_token), entity FROM sb.receive('/shop/eu-west.1/NEW_ORDERS');
SELECT entity, body FROM sb.peek('/Shop/EU-west.1/New_Orders/$DeadLetterQueue');
SELECT count(*) FROM sb.peek('shop/eu-west.1/new_orders/$Transfer/$DeadLetterQueue');
SELECT sb.drop_entity('Shop');
SELECT entity, body FROM sb.messages;

-- Queues and topics share their names.
SELECT sb.create_topic('events');
SELECT pg_temp.refusal('SB002', $$sb.create_queue('/PLAIN')$$);
SELECT pg_temp.refusal('SB002', $$sb.create_topic('plain')$$);
SELECT pg_temp.refusal('SB002', $$sb.create_queue('events')$$);
SELECT pg_temp.refusal('SB002', $$sb.create_queue('events', if_not_exists => true)$$);
SELECT pg_temp.refusal('SB002', $$sb.create_queue('events', or_replace => true)$$);

-- if_not_exists leaves an existing queue alone.
SELECT sb.create_queue('Tuned', max_delivery_count => 99, if_not_exists => true);
SELECT sb.create_queue('new1', max_delivery_count => 99, if_not_exists => true);
SELECT * FROM settings WHERE entity IN ('tuned', 'new1') ORDER BY entity;

-- alter_entity changes what is given, and resets what is named.
SELECT sb.alter_entity('/TUNED', max_delivery_count => 4, lock_duration => NULL, metadata => 'sales');
SELECT * FROM settings WHERE entity = 'tuned';
SELECT updated_at > created_at FROM sb.entities WHERE entity = 'tuned';
SELECT sb.alter_entity('tuned', retry_delay => '2s', reset => '{lock_duration, default_ttl}');
SELECT sb.alter_entity('tuned'), sb.alter_entity('tuned', reset => '{}');
SELECT * FROM settings WHERE entity = 'tuned';
BEGIN;
SELECT sb.alter_entity('tuned', reset => '{max_delivery_count, retry_delay, retry_delay_max,
    dead_letter_on_expiry, max_size_bytes, max_message_bytes, status, metadata}');
SELECT * FROM settings WHERE entity IN ('plain', 'tuned') ORDER BY entity;
ROLLBACK;

-- or_replace gives exactly these settings, and keeps messages and status.
SELECT sb.send('tuned', 'kept'::text) > 0;
SELECT sb.create_queue('tuned', lock_duration => '7s', or_replace => true);
SELECT sb.create_queue('new2', lock_duration => '7s', or_replace => true);
SELECT * FROM settings WHERE entity IN ('tuned', 'new2') ORDER BY entity;
SELECT body FROM sb.messages WHERE entity = 'tuned';

-- A drop takes the messages along, and a namesake starts empty.
SELECT count(*) FROM sb.send_batch('plain', '{dead, locked, active}'::text[]);
SELECT sb.send('plain', 'scheduled'::text, delay => '1h') > 0;
SELECT sb.dead_letter(lock_token) FROM sb.receive('plain');
SELECT lock_token FROM sb.receive('plain') \gset
BEGIN;
SELECT sb.drop_entity('plain');
SELECT count(*) FROM sb.messages WHERE entity LIKE 'plain%';
ROLLBACK;
SELECT entity, body, state FROM sb.messages WHERE entity LIKE 'plain%' ORDER BY body;
SELECT sb.drop_entity('plain');
SELECT pg_temp.refusal('SB001', $$sb.drop_entity('plain')$$);
SELECT sb.drop_entity('plain', if_exists => true);
SELECT sb.create_queue('plain');
SELECT count(*) FROM sb.messages WHERE entity LIKE 'plain%';
SELECT count(*) FROM sb.receive('plain', 10);
SELECT pg_temp.refusal('SB004', format('sb.complete(%L)', :'lock_token'));

-- Definitions follow savepoints.
BEGIN;
SAVEPOINT before_create;
SELECT sb.create_queue('fleeting');
SELECT sb.send('fleeting') > 0;
ROLLBACK TO before_create;
SELECT pg_temp.refusal('SB001', $$sb.send('fleeting')$$);
SELECT sb.alter_entity('plain', status => 'disabled');
SELECT pg_temp.refusal('SB003', $$sb.send('plain')$$);
ROLLBACK TO before_create;
SELECT sb.send('plain', 'after'::text) > 0;
COMMIT;
SELECT body FROM sb.receive('plain');

SELECT count(sb.drop_entity(entity)) FROM sb.entities;
SELECT (SELECT count(*) FROM sb.entities), (SELECT count(*) FROM sb.messages), sb.audit();
