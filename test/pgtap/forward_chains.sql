-- Forwarding within the send: chains, the hop limit, loops and refusals.

\ir topic_helpers.psql

SELECT sb.create_queue('target', default_ttl => '1 hour');
SELECT sb.create_queue('source', forward_to => 'target');

BEGIN;
SELECT sb.send('source', 'undone');
SELECT whereabouts('undone') AS before_commit \gset
ROLLBACK;
SELECT is(:'before_commit'::text, 'target', 'a forward happens in the sender''s transaction');
SELECT is(whereabouts('undone'), '', 'and is rolled back with it');

SELECT count(sb.send(CASE WHEN n % 3 = 0 THEN 'target' ELSE 'source' END, n)) FROM generate_series(1, 30) n;
SELECT is(take('target'), numbers(1, 30), 'forwarded and direct sends keep their order');

SELECT sb.send('source', 'whole', message_id => 'm', correlation_id => 'c', session_id => 's', subject => 'su',
    content_type => 'ct', to_address => 'to', reply_to => 'r', reply_to_session_id => 'rs', partition_key => 'p',
    properties => '{"n": 1}', property_types => '{"n": "double"}', envelope => '\x01', ttl => '1 day') AS number \gset
SELECT is(concat_ws(' ', message_id, correlation_id, session_id, subject, content_type, to_address, reply_to,
                    reply_to_session_id, partition_key, properties, property_types, envelope, hop_count),
          'm c s su ct to r rs p {"n": 1} {"n": "double"} \x01 1', 'every field is kept') FROM stored('whole');
SELECT is(enqueued_sequence_number, :number::bigint, 'so is the first number') FROM stored('whole');
SELECT is(expires_at - enqueued_at, '1 hour', 'the destination''s TTL is a ceiling') FROM stored('whole');

SELECT throws_ok($$SELECT sb.receive('source')$$, 'SB010', NULL, 'a source cannot be received from');
SELECT throws_ok($$SELECT sb.peek('source')$$, 'SB010', NULL, 'or peeked at');

SELECT sb.send('source', 'far', delay => '1 hour') AS far, sb.send('source', 'near', delay => '20 ms') \gset
CALL eventually($$whereabouts('near')$$, 'target', 'a scheduled message is forwarded when due');
SELECT is(whereabouts('far'), 'source', 'and waits in the source until then');
SELECT lives_ok(format($$SELECT sb.cancel_scheduled('source', %s)$$, :far), 'where it can be cancelled');

-- Rules run before each forward.
SELECT sb.create_topic('first'), sb.create_topic('second');
SELECT sb.create_subscription('first', 's', filter => 'n > 0', action => 'SET n = n * 2', forward_to => 'second'),
       sb.create_subscription('second', 's', filter => 'n = 4', action => 'SET n = n + 1', forward_to => 'target');
SELECT sb.send('first', 'n' || n, properties => jsonb_build_object('n', n)) FROM generate_series(0, 4) n;
SELECT results_eq($$SELECT entity, body, properties->>'n', hop_count FROM sb.messages WHERE body LIKE 'n_'$$,
    $$VALUES ('target', 'n2', '5', 2)$$, 'each topic sees the last one''s changes; reaching a subscription is no hop');

-- Hops
SELECT sb.create_queue('q6');
SELECT sb.create_queue('q' || n, forward_to => 'q' || n + 1) FROM generate_series(5, 1, -1) n;
SELECT sb.send('q2', 'four'), sb.send('q1', 'five');
SELECT is((entity, hop_count)::text, '(q6,4)', 'four hops are allowed') FROM stored('four');
SELECT is((entity, dead_letter_reason)::text, '(q5/$deadletterqueue,MaxTransferHopCountExceeded)',
    'a fifth dead-letters') FROM stored('five');
SELECT matches((stored('five')).dead_letter_description, '4', 'naming the limit');
SELECT is(take('q5/$deadletterqueue'), 'five', 'a source''s dead letters can be received');

SELECT sb.create_queue('ping');
SELECT sb.create_queue('pong', forward_to => 'ping');
SELECT sb.alter_entity('ping', forward_to => 'pong');
SELECT sb.send('ping', 'ball');
SELECT is(whereabouts('ball'), 'ping/$deadletterqueue', 'the limit ends a cycle');

-- Topics that forward to each other multiply a message by their width at each hop.
CREATE PROCEDURE make_ring(prefix text, length integer, width integer) LANGUAGE sql AS $$
    SELECT sb.create_topic(prefix || t) FROM generate_series(0, length - 1) t;
    SELECT sb.create_subscription(prefix || t, 's' || s, forward_to => prefix || (t + 1) % length)
    FROM generate_series(0, length - 1) t, generate_series(1, width) s;
$$;

CALL make_ring('narrow', 2, 2);
SELECT sb.send('narrow0', 'echo');
SELECT results_eq($$SELECT count(*), min(hop_count), bool_and(entity LIKE 'narrow0/%/$deadletterqueue')
                    FROM sb.messages WHERE body = 'echo'$$,
    'VALUES (32::bigint, 4, true)', 'a narrow loop makes all its hops');

CALL make_ring('wide', 2, 50);
SELECT ok(copies BETWEEN 1 AND 50000, 'a wide loop stops far short of 50^5 copies')
FROM sb.send_batch('wide0', ARRAY['storm']);
SELECT results_eq($$SELECT DISTINCT dead_letter_reason FROM sb.messages WHERE body = 'storm'$$,
    ARRAY['MaxTransferHopCountExceeded'], 'all of them dead letters');

CALL make_ring('long', 5, 12);
SELECT ok(copies BETWEEN 1 AND 50000, 'so does a loop too long to come round, short of 12^5')
FROM sb.send_batch('long0', ARRAY['gale']);

CREATE FUNCTION outcome_of(statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE statement;
    RETURN 'finished';
EXCEPTION WHEN query_canceled THEN
    RETURN 'cancelled';
END $$;

-- The batch is one call, and minutes of work.
SET statement_timeout = '100 ms';
SELECT outcome_of($$SELECT count(*) FROM sb.send_batch('wide0', array_fill('flood'::text, '{10000}'))$$) AS outcome \gset
RESET statement_timeout;
SELECT is(:'outcome'::text, 'cancelled', 'a send into a loop can be cancelled');
SELECT is(whereabouts('flood'), '', 'and leaves nothing');

-- Destinations that refuse
SELECT sb.create_queue('moody', max_size_bytes => 1500);
SELECT sb.create_queue('feeder', forward_to => 'moody');
SELECT sb.alter_entity('moody', status => 'disabled'), sb.send('feeder', 'disabled');
SELECT sb.alter_entity('moody', status => 'send_disabled'), sb.send('feeder', 'send_disabled');
SELECT sb.alter_entity('moody', status => 'receive_disabled'), sb.send('feeder', 'receive_disabled');
SELECT is(whereabouts('receive_disabled'), 'moody', 'a receive_disabled destination accepts forwards');
SELECT sb.alter_entity('moody', status => 'active'), sb.send('feeder', 'full', envelope => repeat('x', 1500)::bytea);
SELECT sb.drop_entity('moody'), sb.send('feeder', 'gone');
SELECT sb.create_topic('moody'), sb.create_subscription('moody', 's'), sb.send('feeder', 'recreated');
SELECT is(whereabouts('recreated'), 'moody/subscriptions/s', 'a destination made again gets forwards again');
SELECT results_eq($$SELECT body, dead_letter_reason, dead_letter_description LIKE '%moody%'
                    FROM sb.receive('feeder/$deadletterqueue', 10)$$,
    $$VALUES ('disabled', 'MessagingEntityDisabled', true), ('send_disabled', 'MessagingEntityDisabled', true),
             ('full', 'QuotaExceeded', true), ('gone', 'MessagingEntityNotFound', true)$$,
    'a refused message is dead-lettered at the source, and not retried');

SELECT sb.alter_entity('q4', status => 'disabled'), sb.send('q2', 'midway');
SELECT is(whereabouts('midway'), 'q3/$deadletterqueue', 'in a chain, the source is the last entity reached');
SELECT throws_ok($$SELECT sb.send('q4', 'x')$$, 'SB003', NULL, 'a disabled source refuses its own senders');

SELECT sb.alter_entity('source', forward_to => 'q6'), sb.send('source', 'redirected');
SELECT is(whereabouts('redirected'), 'q6', 'a forward can be changed');
SELECT sb.alter_entity('source', reset => '{forward_to}'), sb.send('source', 'stays');
SELECT is(take('source'), 'stays', 'and removed');

SELECT is(sb.audit(), 0::bigint, 'no hint needed repair');
SELECT * FROM finish();
