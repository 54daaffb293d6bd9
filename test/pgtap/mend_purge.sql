-- sb.purge.
\ir include/queue.psql
SELECT no_plan();

SELECT sb.create_queue('q', lock_duration => '1 h'), sb.create_queue('other');
CALL fill('other', 'kept');
CALL fill('q', 'dead locked deferred delayed active');
SELECT sb.dead_letter(token('q'), 'why');
SELECT token('q') AS token \gset
SELECT sb.defer(token('q')), sb.abandon(token('q'), delay => '1 h'), sb.send('q', 'later', delay => '1 h');

-- Tries a purge and undoes it.  Gives the count, and the bodies that were left.
CREATE FUNCTION trial(arguments text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    purged bigint;
BEGIN
    EXECUTE format('SELECT sb.purge(%s)', arguments) INTO purged;
    RAISE '% %', purged, (SELECT string_agg(body, ' ' ORDER BY sequence_number) FROM sb.messages WHERE entity LIKE 'q%');
EXCEPTION WHEN raise_exception THEN
    RETURN SQLERRM;
END
$$;
SELECT is(trial(arguments), expected, arguments) FROM (VALUES
    ($$'/Q'$$, '4 dead locked'),
    ($$'q', states => '{active}'$$, '1 dead locked deferred delayed later'),
    ($$'q', states => '{Scheduled}'$$, '2 dead locked deferred active'),
    ($$'q', states => '{deferred, locked, locked}'$$, '2 dead delayed active later'),
    ($$'q', max_messages => 2$$, '2 dead locked active later'),
    ($$'q', max_messages => 1, states => '{active}'$$, '1 dead locked deferred delayed later'),
    ($$'q', before => 'infinity'$$, '4 dead locked'),
    ($$'q/$deadletterqueue'$$, '1 locked deferred delayed active later'),
    ($$'q/$transfer/$deadletterqueue'$$, '0 dead locked deferred delayed active later')) cases (arguments, expected);
SELECT is(received('q'), 'active:1', 'a purge that is undone leaves the messages receivable, and counts no delivery');

SELECT is(sb.purge('q', states => '{active, locked, scheduled, deferred}'), 5::bigint, 'every state can go');
SELECT lock_is_lost(:'token', 'purged');
SELECT is(stored('other') || ' ' || dead('q'), 'kept:active dead:why', 'other paths are left alone');
SELECT token('q/$deadletterqueue');
SELECT is(sb.purge('q/$deadletterqueue'), 0::bigint, 'and so is a locked dead letter');

SELECT sb.send('q', 'old');
SELECT sb.send('q', 'new');
SELECT is(sb.purge('q', before => enqueued_at), 1::bigint, '"before" is exclusive') FROM sb.messages WHERE body = 'new';
CALL lapse('q');
SELECT is(sb.purge('q'), 1::bigint, 'a lapsed lock protects nothing');

BEGIN;
CALL fill('q', 'a b');
SELECT token('q', '10 ms') AS token \gset
SELECT pg_sleep(0.02);
SELECT is(sb.purge('q'), 1::bigint, 'a purge sees its own sends, and spares a lock of its own transaction');
SELECT lives_ok(format('SELECT sb.complete(%L)', :'token'), 'which cannot lapse');
SELECT sb.send('q', 'after');
COMMIT;
SELECT is(stored('q'), 'after:active', 'a later send stays');
SELECT sb.alter_entity('q', status => 'disabled');
SELECT is(sb.purge('q'), 1::bigint, 'a disabled queue can be purged');

SELECT sb.create_queue('full', max_size_bytes => 3000, duplicate_window => '1 h');
SELECT sb.send('full', repeat('x', 2000), message_id => 'first');
SELECT refuses($$sb.send('full', repeat('x', 2000))$$, 'SB009', 'a full queue');
SELECT sb.purge('full');
SELECT lives_ok($$SELECT sb.send('full', repeat('x', 2000))$$, 'has room after a purge');
SELECT ok(duplicate, 'which frees no message id') FROM sb.send_batch('full', '{x}'::text[], '{first}');

SELECT sb.create_topic('t'), sb.create_subscription('t', 'a'), sb.create_subscription('t', 'b');
SELECT string_agg(md5(n::text), '') AS large FROM generate_series(1, 2000) n \gset
SELECT sb.send('t', :'large'), sb.send('t', 'later', delay => '1 h');
SELECT is(sb.purge('t'), 1::bigint, 'a topic holds only its scheduled messages');
SELECT is(sb.purge('t/subscriptions/a'), 1::bigint, 'a subscription is purged alone');
SELECT ok(body = :'large', 'and another keeps the body that they shared') FROM sb.peek('t/subscriptions/b');
SELECT sb.purge('t/subscriptions/b'), sb.purge('full');
SELECT eventually('count(*) FROM sb.shared_body', '0', 'until it is purged too');

SELECT sb.create_queue('s', requires_session => true, lock_duration => '1 h');
SELECT sb.send(queue, body, session_id => left(body, 1)) FROM unnest('{s, other}'::text[]) queue, unnest('{a1, b1, a2, b2, c1}'::text[]) body;
SELECT is(sb.purge('other', session_id => 'a'), 2::bigint, 'session_id selects in a queue without sessions too');
SELECT sb.send('s', 'a3', session_id => 'a', delay => '1 h');
SELECT session_token AS session FROM sb.accept_session('s', 'a') \gset
SELECT sb.set_session_state(:'session', 'state'), count(*) FROM sb.receive('s', session_token => :'session');
SELECT is(sb.purge('s', session_id => 'a'), 2::bigint, 'a session is purged alone');
SELECT is(stored('s'), 'a1:locked b1:active b2:active c1:active', 'but for what its holder has locked');
SELECT is(sb.purge('s', session_id => 'a', states => '{locked}'), 1::bigint, 'unless that is asked for');
SELECT is(sb.get_session_state(:'session'), 'state', 'its lock and state stay');
SELECT sb.close_session(:'session');

SELECT session_token AS session FROM sb.accept_session('s', 'b') \gset
SELECT sb.abandon(lock_token, delay => '1 h') FROM sb.receive('s', session_token => :'session');
SELECT sb.close_session(:'session'), sb.purge('s', session_id => 'c');
SELECT is_empty($$SELECT * FROM sb.accept_session('s')$$, 'a delayed message holds its session back');
SELECT is(sb.purge('s', states => '{scheduled}'), 1::bigint, 'until it is purged');
SELECT session_token AS session FROM sb.accept_session('s', wait => '30 s') \gset
SELECT is(body, 'b2', 'and the session goes on') FROM sb.receive('s', session_token => :'session');
SELECT sb.close_session(:'session'), sb.purge('s');
SELECT eventually($$count(*) FROM sb.stored_message WHERE mailbox / 8 = (SELECT id FROM sb.stored_entity WHERE path = 's')$$, '1',
    'purged sessions leave no row but the one with a state');

-- A search that has found nothing must not select everything.
SELECT sb.create_queue('kept'), sb.send('kept', 'm');
SELECT throws_ok(format(statement, format(call, entity, nothing)), '22004', NULL, format(statement, format(call, entity, nothing)))
FROM unnest(ARRAY['sb.purge(%s, sequence_numbers => %s)', $$sb.move(%s, 'other', %s)$$, 'sb.unlock(%s, %s)']) call,
     unnest(ARRAY[$$'kept'$$, $$'kept'::varchar$$]) entity,
     (VALUES ('SELECT %s', '(SELECT array_agg(1::bigint) WHERE false)'),
             ('SELECT %s FROM (SELECT array_agg(1::bigint) WHERE false) found (numbers)', 'numbers')) ways (statement, nothing);
SELECT throws_ok(format($$SELECT sb.unlock('s', session_id => %s)$$, nothing), '22004', NULL, 'no session: ' || nothing)
FROM unnest(ARRAY[$$(SELECT 'a' WHERE false)$$, '(SELECT gen_random_uuid() WHERE false)']) nothing;
SELECT throws_ok($$SELECT sb.purge('kept', session_id => 1, sequence_numbers => (SELECT ARRAY[1::bigint] WHERE false))$$, '22004', NULL, 'an overload refuses it too');
SELECT is(sb.purge('kept', session_id => 1), 0::bigint, 'and takes an argument that is left out');
SELECT is(sb.purge('kept', sequence_numbers => ARRAY(SELECT 1::bigint WHERE false)), 0::bigint, 'an empty list selects nothing');
SELECT is(sb.purge('kept', NULL, NULL, NULL, NULL, NULL), 1::bigint, 'a null that is written out is no limit');

SELECT is(sb.audit(), 0::bigint, 'the audit repaired nothing');
SELECT * FROM finish();
