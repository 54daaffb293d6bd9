-- Bad sends are refused, and change nothing.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/refusal.psql

SELECT sb.create_queue('q'), sb.create_queue('small', max_message_bytes => 1000);
SELECT pg_temp.fingerprint() AS before \gset

-- Destinations
SELECT pg_temp.refusal('22023', $$sb.send(NULL)$$);
SELECT pg_temp.refusal('22023', $$sb.send('')$$);
SELECT pg_temp.refusal('22023', $$sb.send_batch(NULL, '{a}'::text[])$$);
SELECT pg_temp.refusal('SB001', $$sb.send('missing')$$);
SELECT pg_temp.refusal('SB001', $$sb.send_batch('missing', '{}'::text[])$$);
SELECT pg_temp.refusal('SB010', $$sb.send('q/$deadletterqueue')$$);
SELECT pg_temp.refusal('SB010', $$sb.send('q/$transfer/$deadletterqueue')$$);

-- Each bad field gets the same error from send and send_batch.
SELECT field, string_agg(DISTINCT pg_temp.refusal('22023', format(call, field)), E'\n')
FROM unnest(ARRAY[
        $$properties => '{"a": {"b": 1}}'$$, $$properties => '{"a": [1]}'$$, $$properties => '[]'$$,
        $$properties => '5'$$, $$properties => '{"a": 1}', property_types => '["int8"]'$$,
        $$properties => '{"a": 1}', property_types => '{"a": "colour"}'$$,
        $$properties => '{"a": 1}', property_types => '{"a": 8}'$$,
        $$properties => '{"a": 1}', property_types => '{"b": "int8"}'$$,
        $$property_types => '{"a": "int8"}'$$,
        $$properties => '{"a": 128}', property_types => '{"a": "int8"}'$$,
        $$properties => '{"a": "soon"}', property_types => '{"a": "timestamp"}'$$,
        $$properties => '{"a": "1234"}', property_types => '{"a": "uuid"}'$$,
        $$session_id => repeat('s', 129)$$, $$partition_key => repeat('k', 129)$$,
        $$ttl => '0'$$, $$ttl => '-1s'$$, $$ttl => '1 day -25 hours'$$, $$ttl => '-178000000 years'$$,
        $$delay => '-1s'$$, $$delay => '178000000 years'$$,
        $$scheduled_at => 'infinity'$$, $$scheduled_at => '-infinity'$$,
        $$scheduled_at => '2100-01-01', delay => '1s'$$
     ]) WITH ORDINALITY f (field, position),
     unnest(ARRAY[$$sb.send('q', %s)$$, $$sb.send_batch('q', '{a, b}'::text[], %s)$$]) call
GROUP BY field, position ORDER BY position;

SELECT pg_temp.refusal('22023', $$sb.send('q', message_id => repeat('i', 129))$$);
SELECT pg_temp.refusal('22023', $$sb.send('q', 'text'::text, body_bytes => '\x00')$$);
SELECT pg_temp.refusal('22023', $$sb.send_batch('q', '{a, b}'::text[], message_ids => '{1}')$$);
SELECT pg_temp.refusal('22023', $$sb.send_batch('q', '{a, b}'::text[], message_ids => '{1, 2, 3}')$$);
SELECT pg_temp.refusal('22023', $$sb.send_batch('q', '{a, b}'::text[], message_ids => ARRAY['1', repeat('i', 129)])$$);

-- Sizes are in bytes, before compression, and include all that is sent.
SELECT pg_temp.refusal('SB008', $$sb.send('small', repeat('x', 1001))$$);
SELECT pg_temp.refusal('SB008', $$sb.send('small', repeat('é', 501))$$);
SELECT pg_temp.refusal('SB008', $$sb.send('small', repeat('x', 1001)::bytea)$$);
SELECT pg_temp.refusal('SB008', $$sb.send('small', repeat('x', 600), subject => repeat('s', 600))$$);
SELECT pg_temp.refusal('SB008', $$sb.send('small', envelope => repeat('x', 1001)::bytea)$$);
SELECT pg_temp.refusal('SB008', $$sb.send('small', properties => jsonb_build_object('a', repeat('x', 1001)))$$);
SELECT pg_temp.refusal('SB008', $$sb.send_batch('small', ARRAY['fits', repeat('x', 1001)])$$);
SELECT pg_temp.refusal('SB008', $$sb.send('q', repeat(repeat('x', 1024), 100 * 1024 + 1))$$);
SELECT pg_temp.refusal('SB008', $$sb.send('q', properties => jsonb_build_object('a', repeat('x', 33000)))$$);
SELECT pg_temp.refusal('SB008', $$sb.send('q', subject => repeat('x', 33000))$$);
SELECT pg_temp.refusal('SB008', $$sb.send('q', subject => x, properties => jsonb_build_object('a', x, 'b', x))
                                  FROM repeat('x', 22000) x$$);

SELECT pg_temp.refusal('22023', $$sb.cancel_scheduled(NULL, 1)$$);
SELECT pg_temp.refusal('22023', $$sb.cancel_scheduled('q', NULL)$$);
SELECT pg_temp.refusal('SB001', $$sb.cancel_scheduled('missing', 1)$$);
SELECT pg_temp.refusal('SB007', $$sb.cancel_scheduled('q', -1)$$);
SELECT pg_temp.refusal('SB007', $$sb.cancel_scheduled('q', 9223372036854775807)$$);

SELECT pg_temp.fingerprint() = :'before' AS unchanged;

-- Just inside the limits
SELECT sb.send('small', repeat('x', 900)) > 0;
SELECT sb.send('q', properties => jsonb_build_object('a', x, 'b', x)) > 0 FROM repeat('x', 32000) x;

-- A full queue takes more once there is room, and dead letters take up room.
SELECT sb.create_queue('full', max_size_bytes => 25000);
SELECT count(sb.send('full', repeat('x', 10000))) FROM generate_series(1, 2);
SELECT pg_temp.refusal('SB009', $$sb.send('full', repeat('x', 10000))$$);
SELECT sb.dead_letter(lock_token) FROM sb.receive('full');
SELECT pg_temp.refusal('SB009', $$sb.send('full', repeat('x', 10000))$$);
SELECT sb.complete(lock_token) FROM sb.receive('full/$deadletterqueue');
SELECT sb.send('full', repeat('x', 10000)) > 0;

SELECT count(sb.drop_entity(entity)) FROM sb.entities;
SELECT sb.audit();
