-- Every session call belongs to its transaction, however that ends.
\ir include/session.psql
SELECT no_plan();

-- Each way to undo a statement is tried on each call.
CREATE TABLE undoing (name text, script text[]);
INSERT INTO undoing VALUES
    ('rollback', '{BEGIN, %s, ROLLBACK}'),
    ('savepoint', '{BEGIN, SAVEPOINT s, %s, ROLLBACK TO s, COMMIT}'),
    ('prepared', $${BEGIN, %s, PREPARE TRANSACTION 'session', ROLLBACK PREPARED 'session'}$$);

CREATE TABLE held AS SELECT name, new_queue(name), NULL::uuid AS session, NULL::uuid AS lease FROM undoing;
CREATE FUNCTION undone(call text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT format(line, format(call, name, session, lease))
    FROM undoing JOIN held USING (name), unnest(script) WITH ORDINALITY s (line, n) ORDER BY name, n;
$$;

SELECT undone($$CALL put(%L, 'z1')$$) \gexec
SELECT is(row_count(name), '0', name || ': a send leaves nothing') FROM held;
SELECT format($$CALL put(%L, 'a1 a2 a3')$$, name) FROM held \gexec
SELECT undone('SELECT accept(%L)') \gexec
SELECT undone($$SELECT accept(%L, 'a')$$) \gexec
UPDATE held SET session = accept(name);
SELECT is(listed(name), 'a:3*', name || ': an accept leaves the session on offer') FROM held;

SELECT undone('SELECT taken(%L, %L, 2)') \gexec
SELECT is(taken(name, session), 'a1:2', name || ': a receive is counted, and its messages come back one by one') FROM held;
UPDATE held SET lease = lease(name, session);
SELECT undone('SELECT sb.complete(%3$L)') \gexec
SELECT undone($$SELECT sb.abandon(%3$L, delay => '1h')$$) \gexec
SELECT undone('SELECT sb.close_session(%2$L)') \gexec
SELECT undone($$SELECT sb.renew_session(%2$L, '10ms'), pg_sleep(0.01)$$) \gexec
SELECT is(stored(name) || accept_all(name), 'a1:locked a2:locked a3:active', name || ': settling, closing and renewing change nothing')
FROM held;
SELECT sb.abandon(lease) FROM held;
SELECT undone($$SELECT taken(%L, %L, 1, 'receive_and_delete')$$) \gexec
SELECT is(taken(name, session) || ' ' || taken(name, session), 'a2:4 a3:1', name || ': a deleted message is back in its place') FROM held;

SELECT undone($$SELECT sb.set_session_state(%2$L, 'undone')$$) \gexec
SELECT is(sb.get_session_state(session), NULL, name || ': a first state') FROM held;
SELECT sb.set_session_state(session, 'kept') FROM held;
SELECT undone($$SELECT sb.set_session_state(%2$L, 'undone')$$) \gexec
SELECT undone('SELECT sb.set_session_state(%2$L, NULL)') \gexec
SELECT undone($$SELECT sb.close_session(%2$L), sb.close_session(accept(%1$L, 'a')), accept(%1$L)$$) \gexec
SELECT is(sb.get_session_state(session), 'kept', name || ': a later state, and a change of holder') FROM held;

-- A whole life in one transaction
SELECT new_queue('q');
BEGIN;
CALL put('q', 'a1 a2 a3');
SELECT accept('q') AS a \gset
SELECT sb.abandon(lease('q', :'a'));
SELECT sb.complete(lease('q', :'a')), lease('q', :'a'), sb.set_session_state(:'a', 'one'), sb.set_session_state(:'a', 'two');
SELECT sb.renew_session(:'a'), sb.close_session(:'a');
SELECT session_is_lost('q', :'a', 'closed in this transaction');
SELECT accept('q') AS a \gset
SELECT refuses($$accept('q', 'a')$$, 'SB006', 'a transaction is refused what it holds');
SELECT is(taken('q', :'a', mode => 'receive_and_delete'), 'a2:1 a3:1', 'it sees its own sends, settlements and close');
SELECT is(sb.get_session_state(:'a'), 'two', 'and its own state');
SELECT sb.set_session_state(:'a', NULL), sb.close_session(:'a');
COMMIT;
SELECT is(row_count('q'), '0', 'and leaves no row');

BEGIN;
SELECT accept('q', 'a') AS a \gset
SELECT sb.close_session(:'a');
CALL put('q', 'a1 a2 a3');
SELECT accept('q') AS a \gset
SELECT lease('q', :'a') AS a1 \gset
SAVEPOINT s;
SELECT sb.complete(:'a1'), lease('q', :'a'), sb.close_session(:'a');
ROLLBACK TO s;
SELECT is(taken('q', :'a', 1), 'a2:2', 'after a rollback to a savepoint, the transaction carries on in order');
SELECT sb.complete(:'a1'), sb.close_session(:'a');
COMMIT;
SELECT is(taken('q', accept('q')), 'a2:2 a3:1', 'and so does the next holder');

-- An open transaction keeps its session.
SELECT new_queue('slow');
CALL put('slow', 'a1 a2');
BEGIN;
SELECT session_token AS a, locked_until AS until FROM sb.accept_session('slow', lock_duration => '10ms') \gset
SELECT sleep_past(:'until');
SELECT is(accept_all('slow') || listed('slow'), 'a:2*', 'a lock does not lapse for the transaction that took it');
SELECT sb.complete(lease('slow', :'a')), sb.renew_session(:'a', '1s') AS until \gset
COMMIT;
BEGIN;
SELECT lease('slow', :'a') AS a2 \gset
SELECT sleep_past(:'until');
SELECT is(accept_all('slow'), '', 'nor for one that has received under it');
SELECT refuses($$accept('slow', 'a')$$, 'SB006', 'which cannot take it from itself');
SELECT lives_ok(format('SELECT sb.complete(%L), sb.set_session_state(%2$L, ''x''), sb.close_session(%2$L)', :'a2', :'a'),
    'and can finish its work');
COMMIT;

-- Poison
SELECT sb.create_queue('poison', requires_session => true, max_delivery_count => 2);
CALL put('poison', 'a1 a2');
SELECT unnest(ARRAY['BEGIN', $$SELECT taken('poison', accept('poison'))$$, 'ROLLBACK']) FROM generate_series(1, 2) \gexec
SELECT is(taken('poison', accept('poison'), wait => '30s'), 'a2:2', 'a message that is rolled back too often lets its session go on');
SELECT eventually($$dead('poison')$$, 'a1:MaxDeliveryCountExceeded', 'and is dead-lettered');

-- A prepared transaction commits
SELECT new_queue('twice');
CALL put('twice', 'a1 a2');
BEGIN;
SELECT accept('twice') AS a \gset
SELECT sb.complete(lease('twice', :'a')), sb.set_session_state(:'a', 'done'), sb.close_session(:'a');
PREPARE TRANSACTION 'session';
CALL put('twice', 'a3');
SELECT is(accept_all('twice'), '', 'a prepared consumer still has its session');
SELECT refuses($$accept('twice', 'a')$$, 'SB006', 'against an accept by id too');
COMMIT PREPARED 'session';
SELECT accept('twice') AS a \gset
SELECT is(taken('twice', :'a') || ' ' || encode(sb.get_session_state(:'a'), 'escape'), 'a2:1 a3:1 done', 'until it commits');

SELECT is(sb.audit(), 0::bigint, 'the audit repaired nothing');
SELECT finish();
