-- sb.unlock, and what the views say of locks and failed deliveries.
\ir include/mend.psql
SELECT no_plan();

SELECT sb.create_queue('q', lock_duration => '1 h', retry_delay => '1 h', max_delivery_count => 2);
CALL fill('q', 'dead deferred a b c');
SET application_name = 'shipping';
SELECT sb.dead_letter(token('q')), sb.defer(token('q')), token('q') AS a, token('q/$deadletterqueue') AS dead \gset
SET sbmsg.consumer = 'billing';
SELECT count(*) FROM sb.receive_deferred('q', numbers('q', 'deferred'));
RESET sbmsg.consumer;
SET application_name = '';
SELECT token('q'), sb.renew_lock(:'a');
SELECT is(string_agg(concat(body, ':', consumer), ' ' ORDER BY sequence_number), 'dead:shipping deferred:billing a:shipping b: c:',
    'a lock shows who took it') FROM sb.messages;
SELECT is(string_agg(body, ' '), 'dead', 'only a dead letter has dead_lettered_at') FROM sb.messages WHERE dead_lettered_at BETWEEN enqueued_at AND now();

SELECT is(sb.unlock('q', '{}'), 0::bigint, 'an empty list is nothing');
SELECT is(sb.unlock('q', numbers('q', 'a c')), 1::bigint, 'only locks are counted');
SELECT lock_is_lost(:'a', 'unlocked');
SELECT sb.alter_entity('q', status => 'disabled');
SELECT is(sb.unlock('q'), 2::bigint, 'the rest go at once, even in a disabled queue');
SELECT sb.alter_entity('q', status => 'active');
SELECT is(stored('q'), 'deferred:deferred a:active b:active c:active', 'with no retry delay, and a last delivery is given back too');
SELECT is(received('q'), 'a:1 b:1 c:1', 'the deliveries did not count');
SELECT is(sb.unlock('q/$deadletterqueue'), 1::bigint, 'a dead-letter queue is unlocked apart');
SELECT is(delivery_count, 1, 'and has no count to take back') FROM sb.peek('q/$deadletterqueue');

SELECT sb.create_queue('old', dead_letter_on_expiry => true, lock_duration => '1 h');
BEGIN;
SELECT sb.send('old', 'expired', ttl => '1 s');
SELECT sleep_past(expires_at) FROM sb.receive('old');
COMMIT;
SELECT sb.unlock('old');
SELECT is(dead('old'), 'expired:TTLExpiredException', 'a message that expired under its lock is retired');

-- Sessions.
SELECT new_queue('s');
CALL put('s', 'a1 a2 b1 c1');
SET application_name = 'carts';
SELECT accept('s', 'a') AS a, accept('s', 'b'), accept('s', 'c') \gset
SELECT lease('s', :'a') AS a1, sb.set_session_state(:'a', 'step 2') \gset
SELECT results_eq($$SELECT session_id, state, consumer FROM sb.sessions ORDER BY 1$$,
    $$VALUES ('a', 'step 2'::bytea, 'carts'), ('b', NULL, 'carts'), ('c', NULL, 'carts')$$, 'a session shows its state and its holder');
SELECT is(sb.unlock('s', session_id => 'none'), 0::bigint, 'a session that is not held has no lock to break');
SELECT is(sb.unlock('s', session_id => 'a'), 1::bigint, 'one that is held has one');
SELECT session_is_lost('s', :'a', 'unlocked');
SELECT lease_is_lost(:'a1', 'unlocked');
SELECT is(listed('s'), 'a:2 b:1* c:1*', 'the others stay held');
SELECT accept('s') AS a \gset
SELECT is(taken('s', :'a') || ' ' || encode(sb.get_session_state(:'a'), 'escape'), 'a1:1 a2:1 step 2', 'the next holder finds all as it was');
SELECT is(sb.unlock('s'), 3::bigint, 'all sessions can be unlocked at once');
SELECT is(count(consumer), 0::bigint, 'and then have no consumer') FROM sb.sessions;

-- The totals of failed deliveries.
CREATE FUNCTION failures(path text) RETURNS text LANGUAGE sql AS $$
    SELECT lapsed_total || ' ' || rolled_back_total FROM sb.stats WHERE entity = path;
$$;
SELECT is(failures('q') || ', ' || failures('s'), '0 0, 0 0', 'settling, renewing and unlocking are no failures');
SELECT sb.create_queue('loop', max_delivery_count => 4);
CALL fill('loop', 'a b c');
CALL lapse('loop', 3);
SELECT is(count(consumer) + sb.unlock('loop'), 0::bigint, 'a lapsed lock has no consumer, and cannot be broken') FROM sb.messages WHERE entity = 'loop';
CALL roll_back('loop', 2);
SELECT is(failures('loop'), '0 2', 'a rollback counts at once, for each message');
BEGIN;
SELECT token('loop');
ROLLBACK;
SELECT sb.purge('loop', sequence_numbers => numbers('loop', 'b c'));
SELECT is(failures('loop'), '2 3', 'a lapse counts when its lease is done away with');
CALL lapse('loop');
SELECT eventually($$failures('loop') || ' ' || dead('loop')$$, '4 3 a:MaxDeliveryCountExceeded', 'once each, the last included');
SELECT accept('s', 'a') AS a \gset
SELECT taken('s', :'a');
CALL lapse_session(:'a');
SELECT eventually($$failures('s')$$, '2 0', 'a session''s lapse counts for each message under its lock');

SELECT is(sb.audit(), 0::bigint, 'the audit repaired nothing');
SELECT * FROM finish();
