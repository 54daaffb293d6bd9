-- Messages come in the order of their numbers, however they got back.
\ir include/queue.psql
SELECT no_plan();

SELECT sb.create_queue('mixed');
CALL fill('mixed', 'a b c d e f');
SELECT token('mixed') AS a, token('mixed') AS b, token('mixed') AS c, token('mixed') AS d, token('mixed') AS e \gset
SELECT sb.abandon(:'e');
SELECT sleep_past(sb.renew_lock(:'d', '10ms'));
SELECT sb.release(:'b');
SELECT sb.abandon(:'a', delay => '10ms'), sleep_past(clock_timestamp() + '10ms');
SELECT is(received('mixed'), 'a:2 b:1 d:2 e:2 f:1', 'abandoned, delayed, released and lapsed messages keep their places');

-- Far more gaps than shared memory tracks one by one
SELECT sb.create_queue('scattered', lock_duration => '1h');
SELECT count(sb.send('scattered', i)) FROM generate_series(1, 2100) i;
CREATE TABLE held AS SELECT body::integer AS i, lock_token FROM sb.receive('scattered', 2000);
SELECT count(sb.abandon(lock_token)) FROM (SELECT * FROM held WHERE i % 7 = 0 ORDER BY md5(i::text)) shuffled;
SELECT sleep_past(max(sb.renew_lock(lock_token, '10ms')))
FROM (SELECT * FROM held WHERE i % 7 = 3 ORDER BY md5(i::text)) shuffled;
SELECT count(sb.complete(lock_token)) FROM held WHERE i % 7 IN (1, 4);
SELECT count(sb.defer(lock_token)) FROM held WHERE i % 7 = 5;

CREATE TABLE deliveries (position serial, i integer, delivery_count integer);
DO $$
BEGIN
    FOR turn IN 0..999 LOOP
        INSERT INTO deliveries (i, delivery_count)
        SELECT body::integer, delivery_count FROM sb.receive('scattered', 1 + turn % 9);
        EXIT WHEN NOT FOUND;
        COMMIT;
    END LOOP;
END
$$;
SELECT results_eq('SELECT i, delivery_count FROM deliveries ORDER BY position',
    'SELECT i, 1 + (i <= 2000)::integer FROM generate_series(1, 2100) i WHERE i > 2000 OR i % 7 IN (0, 3)',
    'hundreds of scattered messages come back once each, in order, ahead of new ones');

SELECT sb.reset_hints();
SELECT count(sb.release(lock_token)) FROM held WHERE i % 7 = 6;
SELECT results_eq($$SELECT body::integer FROM sb.receive('scattered', 10000)$$,
    'SELECT i FROM held WHERE i % 7 = 6 ORDER BY i', 'locks and order outlast the hints');

-- First locks that lapse untouched, between others that last or are settled
SELECT sb.create_queue('lapsing');
SELECT count(sb.send('lapsing', i)) FROM generate_series(0, 899) i;
BEGIN;
CREATE TABLE leases AS
SELECT body::integer AS i, lock_token, locked_until
FROM generate_series(0, 299) turn,
     sb.receive('lapsing', 3, lock_duration => CASE turn % 2 WHEN 0 THEN interval '10ms' * (1 + turn % 7) ELSE '1h' END);
SELECT count(sb.complete(lock_token)) FROM leases WHERE i % 6 = 1;
COMMIT;
SELECT sleep_past(max(locked_until)) FROM leases WHERE i % 6 < 3;
SELECT results_eq($$SELECT body::integer, delivery_count FROM sb.receive('lapsing', 10000)$$,
    'SELECT i, 2 FROM generate_series(0, 899) i WHERE i % 6 IN (0, 2)', 'hundreds of lapsed locks come back in order');

SELECT sb.create_queue('large');
SELECT results_eq($$SELECT message_id FROM sb.send_batch('large', ARRAY(SELECT generate_series(1, 10500)),
                        message_ids => ARRAY(SELECT generate_series(1, 10500)::text)) ORDER BY sequence_number$$,
    'SELECT generate_series(1, 10500)::text', 'a large batch is numbered in order');
CREATE TABLE large AS SELECT * FROM sb.receive('large', 10000) WITH ORDINALITY;
SELECT is((count(DISTINCT lock_token), bool_and(body = ordinality::text)), (10000::bigint, true),
    'the largest receive keeps that order') FROM large;
SELECT is(sb.complete_batch(array_agg(lock_token)), '{}', 'and is completed in one call') FROM large;
SELECT results_eq($$SELECT body::integer FROM sb.receive('large', 10000, mode => 'receive_and_delete')$$,
    'SELECT generate_series(10001, 10500)', 'the rest follows');
SELECT is(stored('large'), '', 'nothing is left');

SELECT sb.create_queue('peek');
CALL fill('peek', 'gone dead deferred locked active');
SELECT sb.send('peek', 'scheduled', delay => '1h'), sb.send('peek', 'last', session_id => 's');
SELECT sequence_number AS gone, sb.complete(lock_token) AS done FROM sb.receive('peek') \gset
SELECT sb.dead_letter(token('peek')), sb.defer(token('peek')), token('peek');
SELECT results_eq($$SELECT body, state, delivery_count, lock_token IS NULL FROM sb.peek('peek')$$,
    $$VALUES ('deferred', 'deferred', 1, true), ('locked', 'locked', 1, true), ('active', 'active', 0, true),
             ('scheduled', 'scheduled', 0, true), ('last', 'active', 0, true)$$,
    'peek shows every state in order, without tokens or dead letters');
SELECT results_eq(format($$SELECT body FROM sb.peek('peek', 2, %s)$$, sequence_number),
    ARRAY['active', 'scheduled'], 'peek starts at the given number') FROM sb.messages WHERE body = 'active';
SELECT is((SELECT body FROM sb.peek('peek', 1, :gone)), 'deferred', 'or at the next');
SELECT is_empty($$SELECT * FROM sb.peek('peek', 1, 9223372036854775807)$$, 'and finds nothing past the end');
SELECT is((SELECT body FROM sb.peek('peek', 1, session_id => 's')), 'last', 'peek can show one session');
SELECT is(count(*), 10::bigint, 'peek shows ten by default') FROM sb.peek('scattered');
SELECT is(received('peek'), 'active:1 last:1', 'peek locks and counts nothing');

SELECT is(sb.audit(), 0::bigint, 'the audit repairs nothing');
SELECT * FROM finish();
