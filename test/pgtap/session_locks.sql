-- Accepting, renewing, closing and losing a session.
\ir include/session.psql
SELECT no_plan();

-- Accepting
SELECT new_queue('q');
SELECT is(accept_all('q'), '', 'an empty queue has no session to accept');
CALL put('q', 'b1 a1 b2 A1 c1');
SELECT is(listed('q'), 'A:1 a:1 b:2 c:1', 'a session exists by having messages, and case matters');
SELECT accept('q', 'a') AS a \gset
SELECT refuses($$sb.accept_session('q', 'a')$$, 'SB006', 'a held session is refused, even to its own connection');
SELECT refuses($$sb.accept_session('q', 'a', wait => '1h')$$, 'SB006', 'at once, whatever the wait');
SELECT is(accept_all('q'), 'b A c', 'the others are accepted once each, longest waiting first');
SELECT is((SELECT locked_by FROM sb.sessions WHERE session_id = 'a'), pg_backend_pid(), 'the view names the holder');

SELECT accept('q', 'z') AS z \gset
SELECT is(listed('q'), 'A:1* a:1* b:2* c:1* z:0*', 'a session without messages can be accepted by id');
CALL put('q', 'z1');
SELECT is(accept_all('q'), '', 'and its lock covers what is sent later');
SELECT is(taken('q', :'z'), 'z1:1', 'which goes to the holder');

SELECT new_queue('ids');
CREATE TABLE ids AS SELECT unnest(ARRAY['', ' ', 'a', 'a ', 'é', U&'e\0301', repeat('😀', 128), repeat('😀', 127)]) AS id;
SELECT count(sb.send('ids', id, session_id => id)) FROM ids;
SELECT is(taken('ids', accept('ids', id)), id || ':1', format('an id of %s bytes is a session of its own', octet_length(id)))
FROM ids;

SELECT new_queue('fair');
CALL put('fair', 'a1 a2 b1');
SELECT sb.close_session(accept('fair'));
SELECT is(accept_all('fair'), 'b a', 'a closed session goes to the back of the line');

-- The length of the lock
SELECT sb.create_queue('timed', requires_session => true, lock_duration => '2h');
CALL put('timed', 'a1 a2');
SELECT session_token AS a, locked_until AS until FROM sb.accept_session('timed') \gset
SELECT ok(:'until' - now() BETWEEN '119 min' AND '120 min', 'the lock lasts the entity''s lock_duration');
SELECT lock_token AS a1, locked_until AS message_until FROM sb.receive('timed', session_token => :'a') \gset
SELECT is(:'message_until'::timestamptz, :'until', 'a message is locked for as long as its session');
SELECT sb.complete(lease('timed', :'a')), sb.set_session_state(:'a', 'x');
SELECT is((SELECT locked_until FROM sb.sessions WHERE entity = 'timed'), :'until', 'using a session does not extend it');
SELECT refuses(format('sb.renew_lock(%L)', :'a1'), 'SB010', 'a message cannot be renewed alone');
SELECT sb.renew_session(:'a', '5h') AS until \gset
SELECT ok(:'until' - now() BETWEEN '299 min' AND '300 min', 'a renewal counts from now');
SELECT is((SELECT locked_until FROM sb.peek('timed', session_id => 'a')), :'until', 'and covers the messages, in sb.peek');
SELECT is((SELECT locked_until FROM sb.peek('timed')), :'until', 'with no session id too');
SELECT is((SELECT locked_until FROM sb.messages WHERE entity = 'timed'), :'until', 'and in sb.messages');
SELECT session_token AS b FROM sb.accept_session('timed', 'b', lock_duration => '3h') \gset
SELECT ok(sb.renew_session(:'b') - now() BETWEEN '180 min' AND '181 min', 'by default for as long as it was accepted');

SELECT new_queue('outlived');
CALL put('outlived', 'a1');
BEGIN;
SELECT session_token AS a FROM sb.accept_session('outlived', lock_duration => '10ms') \gset
SELECT lock_token AS a1, locked_until AS until FROM sb.receive('outlived', session_token => :'a') \gset
SELECT sb.renew_session(:'a', '1h');
COMMIT;
SELECT sleep_past(:'until');
SELECT lives_ok(format('SELECT sb.complete(%L)', :'a1'), 'a message outlives the time that it was received with');

-- Closing
SELECT new_queue('closed');
CALL put('closed', 'a1 a2 a3');
SELECT accept('closed') AS first \gset
SELECT lease('closed', :'first') AS a1, lease('closed', :'first') AS a2 \gset
SELECT sb.close_session(:'first');
SELECT session_is_lost('closed', :'first', 'closed');
SELECT lease_is_lost(:'a1', 'closed');
SELECT is(sb.complete_batch(ARRAY[:'a2'::uuid]), ARRAY[:'a2'::uuid], 'complete_batch returns such a token');
SELECT is(stored('closed'), 'a1:active a2:active a3:active', 'closing frees what was unsettled');
SELECT accept('closed') AS second \gset
SELECT is(taken('closed', :'second'), 'a1:1 a2:1 a3:1', 'in order and uncounted');
SELECT session_is_lost('closed', :'first', 'accepted again');
SELECT lease_is_lost(:'a1', 'received again');

-- Lapsing
CALL put('closed', 'a4');
SELECT lease('closed', :'second') AS a4 \gset
CALL put('closed', 'a5');
CALL lapse_session(:'second');
SELECT session_is_lost('closed', :'second', 'lapsed');
SELECT lease_is_lost(:'a4', 'lapsed');
SELECT is(listed('closed'), 'a:5', 'a lapsed lock is not shown');
SELECT is(stored('closed'), 'a1:active a2:active a3:active a4:active a5:active', 'nor are its messages locked');
SELECT accept('closed') AS third \gset
SELECT is(taken('closed', :'third'), 'a1:2 a2:2 a3:2 a4:2 a5:1', 'a lapse counts the unsettled deliveries');
CALL lapse_session(:'third');
SELECT is(taken('closed', accept('closed', 'a'), 1), 'a1:3', 'a lapsed session can be accepted by id');

-- A holder that dies on the last delivery
SELECT sb.create_queue('last', requires_session => true, max_delivery_count => 1);
CALL put('last', 'a1 a2 b1');
SELECT accept('last', 'a') AS a, accept('last', 'b') AS b \gset
SELECT lease('last', :'a'), lease('last', :'b'), sb.close_session(:'a');
SELECT accept('last', 'a') AS a \gset
SELECT is(taken('last', :'a', 1), 'a1:1', 'a close does not use up the last delivery');
CALL lapse_session(:'a');
CALL lapse_session(:'b');
SELECT is(taken('last', accept('last')), 'a2:1', 'a lapse does, and the session goes on');
SELECT eventually($$dead('last')$$, 'a1:MaxDeliveryCountExceeded b1:MaxDeliveryCountExceeded', 'with dead letters');
SELECT is(accept_all('last'), '', 'a session that is left empty is not offered');

-- An empty session leaves no row
SELECT new_queue('tidy'), sb.alter_entity('tidy', default_ttl => '1h');
CALL put('tidy', 'a1 a2 b1');
SELECT accept('tidy') AS a, accept('tidy', 'b') AS b, accept('tidy', 'c') AS c \gset
CALL put('tidy', 'a3 c1');
SELECT sb.set_session_state(:'a', 'x'), sb.set_session_state(:'a', NULL);
SELECT sb.complete(lock_token) FROM sb.receive('tidy', 10, session_token => :'a');
SELECT taken('tidy', :'b', mode => 'receive_and_delete'), sb.complete(lease('tidy', :'c'));
SELECT sb.close_session(:'a'), sb.close_session(:'b'), sb.close_session(:'c');
SELECT is(row_count('tidy'), '0', 'no row is left after a close');
CALL lapse_session(accept('tidy', 'd'));
SELECT eventually($$row_count('tidy')$$, '0', 'nor after a lapse');
SELECT sb.send('tidy', 'e1', session_id => 'e', ttl => '10ms');
SELECT eventually($$row_count('tidy')$$, '0', 'nor after the only message expires');
CALL put('tidy', 'f1');
SELECT sb.send('tidy', 'g1', session_id => 'g', ttl => '10ms');
SELECT eventually($$listed('tidy')$$, 'f:1', 'a session empties behind one that waits');
SELECT accept('tidy') AS f \gset
SELECT sb.complete(lease('tidy', :'f')), sb.close_session(:'f'), accept_all('tidy');
SELECT eventually($$row_count('tidy')$$, '0', 'and leaves no row once the line has moved');

-- The entity changes
SELECT new_queue('doomed');
CALL put('doomed', 'a1');
SELECT accept('doomed') AS a \gset
SELECT lease('doomed', :'a') AS a1, sb.set_session_state(:'a', 'x') \gset
SELECT sb.alter_entity('doomed', status => 'receive_disabled');
SELECT refuses($$sb.accept_session('doomed', 'b')$$, 'SB003', 'a disabled queue gives no session');
SELECT refuses(format('taken(''doomed'', %L)', :'a'), 'SB003', 'and no message');
SELECT sb.drop_entity('doomed'), new_queue('doomed');
SELECT refuses(format('sb.renew_session(%L)', :'a'), 'SB005', 'a drop ends the lock');
SELECT is(sb.get_session_state(accept('doomed', 'a')), NULL, 'and a new queue of that name inherits no lock or state');

SELECT is(sb.audit(), 0::bigint, 'the audit repaired nothing');
SELECT finish();
