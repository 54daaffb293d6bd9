-- Session state, and what sessions add to an entity's size.
\ir include/session.psql
SELECT no_plan();

SELECT new_queue('q'), new_queue('other');
CALL put('q', 'a1');
SELECT accept('q') AS a \gset
SELECT is(sb.get_session_state(:'a'), NULL, 'the state is null until it is set');
SELECT sb.set_session_state(:'a', '\x00ff');
SELECT is(sb.get_session_state(:'a'), '\x00ff', 'it is any bytes');
SELECT is(sb.get_session_state(accept('q', 'A')), NULL, 'and belongs to one session');
SELECT is(sb.get_session_state(accept('other', 'a')), NULL, 'of one entity');
SELECT updated_at AS before FROM sb.sessions WHERE entity = 'q' AND session_id = 'a' \gset
SELECT sb.set_session_state(:'a', '');
SELECT is(sb.get_session_state(:'a'), '', 'empty is not null');
SELECT results_eq(format($$SELECT state_size, updated_at > %L FROM sb.sessions WHERE entity = 'q' AND session_id = 'a'$$, :'before'),
    'VALUES (0, true)', 'the view has its size and time');

SELECT sb.set_session_state(:'a', 'kept'), sb.complete(lease('q', :'a')), sb.close_session(:'a');
SELECT is(listed('q'), 'A:0* a:0', 'a state keeps its session in being');
SELECT is(accept_all('q') || stored('q') || (SELECT count(*) FROM sb.peek('q')), '0', 'but is not a message');
CALL lapse_session(accept('q', 'a'));
SELECT accept('q', 'a') AS a \gset
SELECT is(sb.get_session_state(:'a'), 'kept', 'it outlives the messages, a close and a lapse');
SELECT sb.set_session_state(:'a', NULL), sb.set_session_state(:'a', NULL);
SELECT is(sb.get_session_state(:'a'), NULL, 'null clears it');
SELECT sb.close_session(:'a');
SELECT is(listed('q'), 'A:0*', 'and ends the session');

CREATE TABLE large AS SELECT string_agg(sha256(int4send(n)), '') AS state FROM generate_series(1, 20000) n;
SELECT accept('q', 'l') AS l \gset
SELECT sb.set_session_state(:'l', state) FROM large;
TRUNCATE large;
SELECT is(md5(sb.get_session_state(:'l')), md5(string_agg(sha256(int4send(n)), '')), 'a toasted state is copied whole')
FROM generate_series(1, 20000) n;

SELECT sb.create_queue('ttl', requires_session => true, default_ttl => '10ms');
SELECT accept('ttl', 'a') AS a \gset
SELECT sb.set_session_state(:'a', 'kept');
CALL put('ttl', 'a1');
SELECT eventually($$stored('ttl')$$, '', 'a message expires');
SELECT is(sb.get_session_state(:'a'), 'kept', 'while the lock and the state do not');

-- Limits
SELECT sb.create_queue('small', requires_session => true, max_message_bytes => 1000, max_size_bytes => 2000);
CREATE FUNCTION bytes(count integer) RETURNS bytea LANGUAGE sql RETURN repeat('x', count)::bytea;
SELECT accept('small', 'a') AS a, accept('small', 'b') AS b, accept('small', 'c') AS c \gset
SELECT sb.set_session_state(:'a', bytes(1000));
SELECT refuses(format('sb.set_session_state(%L, bytes(1001))', :'a'), 'SB008', 'a state is at most one message in size');
SELECT is(sb.get_session_state(:'a'), bytes(1000), 'a refused state leaves the old one');
SELECT lives_ok(format('SELECT sb.set_session_state(%L, bytes(1000))', :'b'), 'locks take no room');
SELECT refuses(format('sb.set_session_state(%L, bytes(1))', :'c'), 'SB009', 'states count towards max_size_bytes');
SELECT refuses($$sb.send('small', 'm', session_id => 'a')$$, 'SB009', 'for a send too');
SELECT lives_ok(format('SELECT sb.set_session_state(%L, bytes(1000))', :'b'), 'a full queue lets a state be replaced');
SELECT lives_ok(format('SELECT sb.close_session(%L), accept(''small'', ''c'')', :'c'), 'and sessions be closed and accepted');
SELECT sb.reset_hints();
SELECT refuses($$sb.send('small', 'm', session_id => 'a')$$, 'SB009', 'a recount includes the states');
SELECT sb.set_session_state(:'b', NULL);
SELECT lives_ok($$SELECT sb.send('small', bytes(900), session_id => 'a')$$, 'clearing one makes room');

SELECT sb.create_topic('t', max_message_bytes => 1000, max_size_bytes => 1500);
SELECT sb.create_subscription('t', name, requires_session => true) FROM unnest('{x, y}'::text[]) name;
SELECT accept('t/subscriptions/x', 'a') AS x, accept('t/subscriptions/y', 'a') AS y \gset
SELECT sb.set_session_state(:'x', bytes(1000));
SELECT is(sb.get_session_state(:'y'), NULL, 'each subscription has its own states');
SELECT refuses(format('sb.set_session_state(%L, bytes(1001))', :'y'), 'SB008', 'under its topic''s limit for a message');
SELECT refuses(format('sb.set_session_state(%L, bytes(600))', :'y'), 'SB009', 'and its topic''s quota');
SELECT sb.drop_entity('t/subscriptions/x');
SELECT lives_ok(format('SELECT sb.set_session_state(%L, bytes(600))', :'y'), 'which a dropped subscription''s states leave');

SELECT is(sb.audit(), 0::bigint, 'the audit repaired nothing');
SELECT finish();
