-- sb.redrive.
\ir include/queue.psql
SELECT no_plan();

CREATE PROCEDURE kill(path text, bodies text, reason text DEFAULT 'why') LANGUAGE sql AS $$
    CALL fill(split_part(path, '/', 1), bodies);
    SELECT count(sb.dead_letter(lock_token, reason, 'details')) FROM sb.receive(path, 100);
$$;
CREATE FUNCTION taken(path text) RETURNS text LANGUAGE sql RETURN received(path, mode => 'receive_and_delete');

SELECT sb.create_queue('q', max_delivery_count => 1, duplicate_window => '1 h', retry_delay => '1 h');
SELECT sb.send('q', body_bytes => '\x00ff', message_id => 'id', correlation_id => 'c', subject => 's', reply_to => 'r', ttl => '1 day',
               properties => '{"n": 1}', property_types => '{"n": "double"}', envelope => '\x01');
CREATE TABLE original AS SELECT * FROM sb.peek('q');
SELECT size_bytes AS size FROM sb.stats WHERE entity = 'q' \gset
SELECT sb.abandon(token('q'), error => 'oops');
SELECT sb.send('q', 'newer');
SELECT is(sb.redrive('q/$deadletterqueue'), 1::bigint, 'a dead letter is moved, past duplicate detection');
SELECT is(taken('q/$deadletterqueue') || received('q', 1, 'receive_and_delete'), 'newer:1', 'to the back of its queue');
SELECT is(size_bytes, :size::bigint, 'with the size that it had') FROM sb.stats WHERE entity = 'q';
SELECT unnest(ARRAY[
    is(to_jsonb(m) - changed, to_jsonb(o) - changed, 'it is as it was sent, with no trace of its death and no delivery'),
    is(m.last_error, 'oops', 'but for its last error'),
    ok(m.sequence_number > o.sequence_number AND m.enqueued_at > o.enqueued_at, 'it has a new number and time'),
    is(m.expires_at - m.enqueued_at, '1 day', 'and its whole time to live')])
FROM sb.peek('q') m, original o, CAST('{sequence_number, enqueued_at, expires_at, last_error}' AS text[]) changed;
SELECT is(delivery_count, 1, 'it is receivable at once') FROM sb.receive('q', mode => 'receive_and_delete');
SELECT ok(duplicate, 'its id is still taken') FROM sb.send_batch('q', '{x}'::text[], '{id}');

SELECT sb.create_queue('brief', dead_letter_on_expiry => true, default_ttl => '10 ms'), sb.send('brief', 'm');
SELECT eventually($$dead('brief')$$, 'm:TTLExpiredException', 'a message expires');
SELECT sb.alter_entity('brief', reset => '{default_ttl}');
BEGIN;
SELECT sb.redrive('brief/$deadletterqueue');
SELECT is(expires_at - enqueued_at, '10 ms', 'and starts again with the time that it had') FROM sb.messages WHERE entity = 'brief';
COMMIT;

-- Choosing.
CALL kill('q', 'a b c');
CALL kill('q', 'd e f g', 'other');
SELECT token('q/$deadletterqueue') AS token \gset
SELECT is(sb.redrive('q/$deadletterqueue', with_reason => 'OTHER'), 0::bigint, 'a reason must match exactly');
SELECT is(sb.redrive('q/$deadletterqueue', 1, with_reason => 'other'), 1::bigint, 'max_messages counts what is moved');
SELECT is(sb.redrive('q/$deadletterqueue', sequence_numbers => array_agg(sequence_number ORDER BY body DESC) || '{0, -1, 999999}'),
    2::bigint, 'numbers that are locked or unknown are passed over')
FROM sb.messages, generate_series(1, 2) WHERE body IN ('a', 'c', 'f');
BEGIN;
SELECT sb.redrive('q/$deadletterqueue');
ROLLBACK;
SELECT is(taken('q') || ' / ' || dead('q'), 'd:1 c:1 f:1 / a:why b:why e:other g:other', 'a rollback moves none');
SELECT sb.defer(:'token');
SELECT sb.alter_entity('q', status => 'disabled', max_size_bytes => 1);
SELECT is(sb.redrive('q/$deadletterqueue'), 4::bigint, 'its own queue takes them back though disabled and full');
SELECT sb.alter_entity('q', reset => '{status, max_size_bytes}');
SELECT is(taken('q'), 'a:1 b:1 e:1 g:1', 'in order, a deferred one included');

-- Subscriptions.
SELECT sb.create_topic('t'), sb.create_subscription('t', 'a', action => 'SET n = 1'), sb.create_subscription('t', 'b');
CALL kill('t/subscriptions/a', 'm');
SELECT sb.drop_rule('t/subscriptions/a', '$Default');
SELECT is(sb.redrive('t/subscriptions/a/$deadletterqueue'), 1::bigint, 'a subscription takes its own back, whatever its rules');
SELECT is(properties, '{"n": 1, "RuleName": "$Default"}', 'with what its action did') FROM sb.peek('t/subscriptions/a');
SELECT is(taken('t/subscriptions/b'), 'm:1', 'and the others get no second copy');

-- Destinations.
SELECT sb.create_queue('small', max_size_bytes => 2500), sb.create_queue('off', status => 'send_disabled'),
       sb.create_queue('sessions', requires_session => true), sb.create_topic('deaf'),
       sb.create_queue('broken', forward_to => 'off'), sb.create_queue('tiny', max_message_bytes => 100);
CALL kill('q', repeat('x', 1000) || ' ' || repeat('y', 2000) || ' ' || repeat('z', 1000));
CREATE TABLE before AS SELECT * FROM sb.messages;
SELECT is(sb.redrive('q/$deadletterqueue', destination => path), 0::bigint, path || ' cannot take them')
FROM unnest('{off, sessions, deaf, broken, tiny}'::text[]) path;
SELECT bag_eq($$SELECT m::text FROM sb.messages m WHERE entity NOT LIKE 'brief%'$$,
              $$SELECT m::text FROM before m WHERE entity NOT LIKE 'brief%'$$, 'so they stay as they were');
SELECT is(sb.redrive('q/$deadletterqueue', destination => 'small'), 2::bigint, 'a destination takes those that fit');
SELECT is(sb.redrive('q/$deadletterqueue', destination => 't'), 1::bigint, 'a topic routes by its rules');
SELECT is(left(taken('t/subscriptions/b'), 1), 'y', 'to its subscriptions');
SELECT sb.create_topic('narrow', max_message_bytes => 1500), sb.create_subscription('narrow', 's');
CALL kill('q', repeat('y', 2000) || ' short');
SELECT is(sb.redrive('q/$deadletterqueue', destination => 'narrow'), 1::bigint, 'max_message_bytes is heeded for each message');
SELECT is(taken('narrow/subscriptions/s') || ' ' || left(taken('q/$deadletterqueue'), 1), 'short:1 y', 'and the larger one stays');

-- One that dies again during the call is not taken a second time.
SELECT sb.create_subscription('t', 'failing', filter => '1 / 0 = 1');
CALL fill('t', 'a b');
SELECT taken('t/subscriptions/b');
SELECT is(sb.redrive('t/subscriptions/failing/$deadletterqueue', 100, destination => 't'), 2::bigint, 'a redrive ends');
SELECT is(taken('t/subscriptions/b'), 'a:1 b:1', 'having moved each once');

-- Forwards.
SELECT sb.create_queue('end', duplicate_window => '1 h'), sb.send('end', 'first', message_id => 'id');
SELECT sb.create_queue('hop' || n, forward_to => CASE n WHEN 1 THEN 'end' ELSE 'hop' || n - 1 END) FROM generate_series(1, 5) n;
SELECT sb.send('hop5', 'far', message_id => 'id');
SELECT is(sb.redrive('hop1/$deadletterqueue'), 1::bigint, 'one that ran out of hops has them again');
SELECT is(string_agg(body || ':' || hop_count, ' '), 'first:0 far:1', 'and goes on along the forward') FROM sb.peek('end');
CALL fill('broken', 'm');
SELECT is(sb.redrive('broken/$deadletterqueue'), 0::bigint, 'while a forward is broken, its dead letters stay put');
SELECT sb.send('off', 'passing', via => 'q');
SELECT sb.alter_entity('off', status => 'active');
SELECT is(sb.redrive('broken/$deadletterqueue'), 1::bigint, 'and they move once it is mended');
SELECT is(sb.redrive('q/$transfer/$deadletterqueue', destination => 'off'), 1::bigint, 'as does a failed transfer');
SELECT is(taken('off'), 'm:1 passing:1', 'to the destination');

-- Nothing that is redriven is deleted unreceived.  The time to live of these ends before the redrive commits.
SELECT sb.create_queue('grave'), sb.create_queue('hasty', default_ttl => '10 ms'),
       sb.create_queue('relay', forward_to => 'hasty'), sb.create_topic('fan', default_ttl => '10 ms'),
       sb.create_subscription('fan', 'yes'), sb.create_subscription('fan', 'no', filter => '1 = 0');
CALL kill('grave', 'a b c');
BEGIN;
SELECT sb.redrive('grave/$deadletterqueue', 1, destination => path) FROM unnest('{hasty, relay, fan}'::text[]) path;
SELECT sb.send('hasty', 'ordinary');
SELECT sleep_past(clock_timestamp() + '10 ms');
COMMIT;
SELECT eventually($$concat_ws(' / ', stored('hasty'), dead('hasty'), dead('fan/subscriptions/yes'))$$,
    ' / a:TTLExpiredException b:TTLExpiredException / c:TTLExpiredException',
    'a redriven message that expires is a dead letter again, unlike an ordinary one');
SELECT is(sb.redrive('hasty/$deadletterqueue'), 2::bigint, 'it can be redriven once more');
SELECT eventually($$dead('hasty')$$, 'a:TTLExpiredException b:TTLExpiredException', 'with the same end');

-- The uncommitted backlog keeps the redriven message in the source, for the worker to drain.
SELECT sb.create_queue('to-' || name) FROM unnest('{hasty, deaf, end}'::text[]) name;
SELECT sb.send('to-' || name, name, message_id => 'id'), sb.dead_letter(token('to-' || name))
FROM unnest('{hasty, deaf, end}'::text[]) name;
SELECT sb.purge('hasty/$deadletterqueue'), sb.purge('end');
BEGIN;
SELECT sb.send('to-' || name, 'backlog', message_id => 'id'), sb.alter_entity('to-' || name, forward_to => name),
       sb.redrive('to-' || name || '/$deadletterqueue')
FROM unnest('{hasty, deaf, end}'::text[]) name;
COMMIT;
SELECT eventually($$dead('hasty')$$, 'hasty:TTLExpiredException', 'the same after a drain');
SELECT eventually($$dead('to-deaf')$$, 'deaf:NoMatchingSubscription', 'which loses none in a topic');
SELECT eventually($$stored('end')$$, 'end:active', 'nor as a duplicate');

-- Sessions.
SELECT sb.send('sessions', body, session_id => 'a') FROM unnest('{a1, a2}'::text[]) body;
SELECT session_token AS session FROM sb.accept_session('sessions') \gset
SELECT sb.dead_letter(lock_token) FROM sb.receive('sessions', 2, session_token => :'session');
SELECT sb.close_session(:'session');
SELECT sb.redrive('sessions/$deadletterqueue');
SELECT session_token AS session FROM sb.accept_session('sessions', wait => '30 s') \gset
SELECT is(string_agg(body, ' '), 'a1 a2', 'a session comes back to life, in order') FROM sb.receive('sessions', 9, session_token => :'session');

-- A large body stays shared, and outlives the other copies.
SELECT sb.create_topic('big'), sb.create_subscription('big', 'a'), sb.create_subscription('big', 'b');
SELECT string_agg(md5(n::text), '') AS large FROM generate_series(1, 2000) n \gset
CALL kill('big/subscriptions/a', :'large');
SELECT sb.purge('big/subscriptions/b'), sb.redrive('big/subscriptions/a/$deadletterqueue');
SELECT sb.create_topic('later'), sb.create_subscription('later', 'a'), sb.create_subscription('later', 'b');
SELECT sb.send('later', repeat('m', 1000)), sb.drop_entity('later');
SELECT eventually($$count(*) FROM sb.shared_body WHERE body LIKE 'm%'$$, '0', 'the worker checks the body, on its way to a later one');
SELECT ok(taken('big/subscriptions/a') = :'large' || ':1', 'and keeps it');

SELECT is(sb.audit(), 0::bigint, 'the audit repaired nothing');
SELECT * FROM finish();
