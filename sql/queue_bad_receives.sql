-- Bad receives and settlements are refused, and change nothing.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/refusal.psql

SELECT sb.create_queue('q', lock_duration => '1h');
SELECT count(*) FROM sb.send_batch('q', '{completed, dead, deferred, locked, active}'::text[]);
SELECT lock_token AS settled, sb.complete(lock_token) AS done FROM sb.receive('q') \gset
SELECT sb.dead_letter(lock_token) FROM sb.receive('q');
SELECT lock_token AS dead FROM sb.receive('q/$deadletterqueue') \gset
SELECT sb.defer(lock_token) AS deferred FROM sb.receive('q') \gset
SELECT lock_token AS superseded, sb.abandon(lock_token) AS done FROM sb.receive('q') \gset
SELECT lock_token AS held FROM sb.receive('q') \gset
SELECT pg_temp.fingerprint() AS before \gset

SELECT call, pg_temp.refusal('22023', call) FROM unnest(ARRAY[
    $$sb.receive(NULL)$$, $$sb.receive('')$$,
    $$sb.receive('q', NULL)$$, $$sb.receive('q', 0)$$, $$sb.receive('q', -1)$$, $$sb.receive('q', 10001)$$,
    $$sb.receive('q', wait => NULL)$$, $$sb.receive('q', wait => '-1s')$$,
    $$sb.receive('q', mode => NULL)$$, $$sb.receive('q', mode => 'peek')$$,
    $$sb.receive('q', lock_duration => '9ms')$$, $$sb.receive('q', lock_duration => '-1s')$$,
    $$sb.receive('q', lock_duration => '25h')$$, $$sb.receive('q', lock_duration => '178000000 years')$$,
    $$sb.receive_deferred(NULL, '{1}')$$, $$sb.receive_deferred('q', NULL)$$, $$sb.receive_deferred('q', '{NULL}')$$,
    $$sb.receive_deferred('q', '{1}', mode => 'peek')$$,
    $$sb.peek(NULL)$$, $$sb.peek('q', NULL)$$, $$sb.peek('q', 0)$$, $$sb.peek('q', 1, NULL)$$,
    $$sb.listen(NULL)$$, $$sb.unlisten(NULL)$$]) call;
SELECT call, pg_temp.refusal('SB001', call) FROM unnest(ARRAY[
    $$sb.receive('missing')$$, $$sb.receive('missing/$deadletterqueue')$$, $$sb.peek('missing')$$,
    $$sb.receive('q/$poison')$$, $$sb.receive('q/$deadletterqueue/$deadletterqueue')$$,
    $$sb.receive_deferred('missing', '{1}')$$, $$sb.listen('missing')$$]) call;
SELECT pg_temp.refusal('SB007', format($$sb.receive_deferred('q', '{%s, -1}')$$, :deferred));

BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT pg_temp.refusal('25000', $$sb.receive('q', wait => '1s')$$);
COMMIT;

-- Tokens that hold no lock
SELECT settlement, string_agg(kind, ', ' ORDER BY kind), error
FROM (VALUES ('null', NULL, '22023'),
             ('zeros', '00000000-0000-0000-0000-000000000000', 'SB004'),
             ('ones', 'ffffffff-ffff-ffff-ffff-ffffffffffff', 'SB004'),
             ('made up', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 'SB004'),
             ('settled', :'settled', 'SB004'),
             ('superseded', :'superseded', 'SB004')) tokens (kind, token, state),
     unnest('{complete, abandon, release, dead_letter, defer, renew_lock}'::text[]) settlement,
     pg_temp.refusal(state, format('sb.%s(%L)', settlement, token)) error
GROUP BY settlement, error ORDER BY settlement, error;

-- array_agg() over an empty receive gives null, which is no error.
SELECT sb.complete_batch(NULL);

-- Every bit of a token counts.
SELECT cardinality(sb.complete_batch(array_agg(encode(set_bit(bytes, i, 1 - get_bit(bytes, i)), 'hex')::uuid)))
FROM uuid_send(:'held') bytes, generate_series(0, 127) i;

-- A good token with bad arguments keeps its lock.
SELECT call, pg_temp.refusal(state, format(call, :'held')) FROM (VALUES
    ('22023', $$sb.complete_batch(ARRAY[%L, NULL]::uuid[])$$),
    ('22023', $$sb.abandon(%L, delay => '-1s')$$),
    ('22023', $$sb.abandon(%L, delay => '178000000 years')$$),
    ('22023', $$sb.abandon(%L, properties => '{"a": {}}')$$),
    ('22023', $$sb.defer(%L, properties => '[]')$$),
    ('22023', $$sb.defer(%L, properties => '{"a": "x"}', property_types => '{"a": "uuid"}')$$),
    ('SB008', $$sb.defer(%L, properties => jsonb_build_object('a', repeat('x', 33000)))$$),
    ('22023', $$sb.dead_letter(%L, properties => '{"a": []}')$$),
    ('22023', $$sb.dead_letter(%L, reason => repeat('r', 4097))$$),
    ('22023', $$sb.dead_letter(%L, description => repeat('d', 4097))$$),
    ('22023', $$sb.renew_lock(%L, '0')$$),
    ('22023', $$sb.renew_lock(%L, '-1s')$$),
    ('22023', $$sb.renew_lock(%L, '25h')$$)) calls (state, call);
SELECT pg_temp.refusal('SB010', format('sb.dead_letter(%L)', :'dead'));

-- Intervals can be infinite from PostgreSQL 17 on; before, the cast refuses them.
SELECT call, infinity
FROM unnest(ARRAY[
        $$sb.create_queue('new', lock_duration => %2$L)$$, $$sb.alter_entity('q', retry_delay => %2$L)$$,
        $$sb.alter_entity('q', retry_delay => '1s', retry_delay_max => %2$L)$$,
        $$sb.alter_entity('q', default_ttl => %2$L)$$, $$sb.send('q', ttl => %2$L)$$, $$sb.send('q', delay => %2$L)$$,
        $$sb.receive('q', wait => %2$L)$$, $$sb.receive('q', lock_duration => %2$L)$$,
        $$sb.abandon(%L, delay => %L)$$, $$sb.renew_lock(%L, %L)$$]) call,
     unnest('{infinity, -infinity}'::text[]) infinity,
     LATERAL (SELECT CASE WHEN current_setting('server_version_num')::integer >= 170000
                          THEN '22023' ELSE '22007' END) expected (state)
WHERE pg_temp.refusal(state, format(call, :'held', infinity)) LIKE 'EXPECTED%';

-- A read-only transaction can look, and no more.
BEGIN READ ONLY;
SELECT pg_temp.refusal('25006', format(call, :'held', :deferred)) FROM unnest(ARRAY[
    $$sb.create_queue('new')$$, $$sb.alter_entity('q', metadata => 'm')$$, $$sb.drop_entity('q')$$,
    $$sb.send('q')$$, $$sb.send_batch('q', '{a}'::text[])$$, $$sb.cancel_scheduled('q', 1)$$,
    $$sb.receive('q')$$, $$sb.receive('q', mode => 'receive_and_delete')$$, $$sb.receive_deferred('q', '{%2$s}')$$,
    $$sb.complete(%L)$$, $$sb.complete_batch(ARRAY[%L::uuid])$$, $$sb.abandon(%L)$$, $$sb.release(%L)$$,
    $$sb.dead_letter(%L)$$, $$sb.defer(%L)$$, $$sb.renew_lock(%L)$$]) call;
SELECT body, state FROM sb.peek('q');
COMMIT;

SELECT pg_temp.fingerprint() = :'before' AS unchanged;
SELECT sb.complete_batch(ARRAY[:'held', :'dead']::uuid[]);
SELECT body, delivery_count FROM sb.receive('q', 10000);

SELECT sb.drop_entity('q');
SELECT sb.audit();
