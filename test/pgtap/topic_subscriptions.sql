-- A subscription does all that a queue does, without regard to its neighbours.

\ir topic_helpers.psql

SELECT sb.create_topic('t');
SELECT sb.create_subscription('t', 'a', max_delivery_count => 2) AS a, sb.create_subscription('t', 'b') AS b \gset
\set dead :a '/$deadletterqueue'

SELECT array_agg(sb.send('t', n)) AS sent FROM generate_series(1, 5) n \gset
SELECT is(array_agg(enqueued_sequence_number), :'sent', 'copies carry the topic''s numbers') FROM sb.peek(:'a');
SELECT is(count(DISTINCT message_id), 5::bigint, 'and share a generated message id') FROM sb.messages;

SELECT lock_next(:'a') AS token \gset
SELECT cmp_ok(sb.renew_lock(:'token', '1 hour'), '>', now() + '59 min', 'renew_lock');
SELECT sb.complete(:'token');
SELECT is(held(:'a'), '2 3 4 5', 'complete');
SELECT throws_ok(format('SELECT sb.complete(%L)', :'token'), 'SB004', NULL, 'a token settles once');

SELECT sb.release(lock_next(:'a'));
SELECT sb.abandon(lock_next(:'a'), properties => '{"tried": true}');
SELECT lock_token AS token, delivery_count, properties FROM sb.receive(:'a') \gset
SELECT is(:delivery_count, 2, 'abandon counts a delivery, and release does not');
SELECT is(:'properties'::jsonb, '{"tried": true}', 'abandon changes properties');
SELECT sb.abandon(:'token', error => 'no luck');
SELECT sb.dead_letter(lock_next(:'a'), 'Unwanted');
SELECT results_eq(format('SELECT body, dead_letter_reason, last_error FROM sb.receive(%L, 10)', :'dead'),
    $$VALUES ('2', 'MaxDeliveryCountExceeded', 'no luck'), ('3', 'Unwanted', NULL)$$, 'dead letters');

SELECT sb.defer(lock_next(:'a')) AS deferred \gset
SELECT is(take(:'a'), '5', 'receive_and_delete passes a deferred message');
SELECT is((SELECT body FROM sb.receive_deferred(:'a', ARRAY[:deferred::bigint], 'receive_and_delete')), '4', 'receive_deferred');

SELECT results_eq(format('SELECT body, delivery_count, properties FROM sb.receive(%L, 10, mode => %L)', :'b', 'receive_and_delete'),
    $$SELECT n::text, 1, '{}'::jsonb FROM generate_series(1, 5) n$$, 'none of this touched the other subscription');

SELECT sb.send('t', 'again');
CALL sb.wait(ARRAY[:'a', 't/subscriptions/b/$deadletterqueue'], '30 s') \gset
SELECT is(:'ready'::text[], ARRAY[:'a'], 'wait');
SELECT count(*) FROM sb.receive(:'a', lock_duration => '10 ms');
SELECT is((SELECT delivery_count FROM sb.receive('/T/Subscriptions/A', wait => '30 s', mode => 'receive_and_delete')), 2,
    'a lapsed lock gives the message back');
BEGIN;
SELECT sb.complete(lock_next(:'b'));
ROLLBACK;
SELECT is((SELECT delivery_count FROM sb.receive(:'b', wait => '30 s', mode => 'receive_and_delete')), 2,
    'a rolled-back delivery counts');

SELECT sb.alter_entity(:'a', retry_delay => '1 hour');
SELECT sb.send('t', 'retried');
SELECT sb.abandon(lock_next(:'a')), sb.abandon(lock_next(:'b'));
SELECT is(ARRAY[take(:'a'), take(:'b')], ARRAY['', 'retried'], 'a retry delay is the subscription''s own');

-- Status
SELECT sb.create_topic('gate');
SELECT sb.create_subscription('gate', 's') AS s \gset
SELECT sb.alter_entity(:'s', status => 'disabled');
SELECT sb.send('gate', 'one');
SELECT throws_ok(format('SELECT sb.receive(%L)', :'s'), 'SB003', NULL, 'a disabled subscription refuses a receive');
SELECT sb.alter_entity(:'s', status => 'receive_disabled');
SELECT sb.send('gate', 'two');
SELECT throws_ok(format('SELECT sb.receive(%L)', :'s'), 'SB003', NULL, 'so does a receive_disabled one');
SELECT sb.alter_entity(:'s', status => 'active'), sb.alter_entity('gate', status => 'send_disabled');
SELECT throws_ok($$SELECT sb.send('gate', 'three')$$, 'SB003', NULL, 'a send_disabled topic refuses a send');
SELECT sb.alter_entity('gate', status => 'disabled');
SELECT throws_ok($$SELECT sb.send('gate', 'three', delay => '1 hour')$$, 'SB003', NULL, 'a disabled one, a scheduled send too');
SELECT lives_ok(format('SELECT sb.create_rule(%L, %L, action => %L)', :'s', 'r', 'SET a = 1'), 'its rules can still change');
SELECT is(take(:'s'), 'one two', 'a disabled subscription collects, and that of a disabled topic can be drained');

-- Time to live
SELECT sb.create_topic('ttl', default_ttl => '2 hours');
SELECT sb.create_subscription('ttl', 'none'),
       sb.create_subscription('ttl', 'short', default_ttl => '1 hour'),
       sb.create_subscription('ttl', 'long', default_ttl => '3 hours'),
       sb.create_subscription('ttl', 'stretched', action => $$SET sys.TimeToLive = '1.00:00:00'$$);
SELECT sb.send('ttl', 'unlimited'), sb.send('ttl', 'day', ttl => '1 day'), sb.send('ttl', 'brief', ttl => '30 min');
SELECT is(array_agg(expires_at - enqueued_at ORDER BY sequence_number), expected::interval[], 'the shortest TTL wins in ' || name)
FROM (VALUES ('none', '{2h,2h,30min}'), ('short', '{1h,1h,30min}'), ('long', '{2h,2h,30min}'),
             ('stretched', '{2h,2h,2h}')) e (name, expected)
LEFT JOIN sb.messages ON entity = 'ttl/subscriptions/' || name
GROUP BY name, expected;

SELECT sb.create_topic('expiry');
SELECT sb.create_subscription('expiry', 'drops', default_ttl => '20 ms'),
       sb.create_subscription('expiry', 'buries', default_ttl => '20 ms', dead_letter_on_expiry => true),
       sb.create_subscription('expiry', 'keeps');
SELECT sb.send('expiry', 'perishable');
CALL eventually($$whereabouts('perishable')$$, 'expiry/subscriptions/buries/$deadletterqueue expiry/subscriptions/keeps',
    'copies expire separately');

SELECT is(sb.audit(), 0::bigint, 'no hint needed repair');
SELECT * FROM finish();
