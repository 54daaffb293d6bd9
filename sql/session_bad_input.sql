-- Bad session calls are refused, and change nothing.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/refusal.psql

SELECT sb.create_queue('s', requires_session => true, lock_duration => '1h', max_message_bytes => 100, max_size_bytes => 150);
SELECT sb.create_queue('other', requires_session => true), sb.create_queue('plain'), sb.create_topic('t');
SELECT count(*) FROM sb.send_batch('s', '{locked, active}'::text[], session_id => 'a');
SELECT session_token AS closed, sb.close_session(session_token) AS done FROM sb.accept_session('s') \gset
SELECT session_token AS held FROM sb.accept_session('s') \gset
SELECT lock_token AS lease FROM sb.receive('s', session_token => :'held') \gset
SELECT sb.set_session_state(:'held', 'kept');
SELECT pg_temp.fingerprint() AS before \gset

-- Tokens differ from run to run, so the calls name them.
CREATE TEMPORARY TABLE tokens AS
SELECT :'closed'::uuid AS closed, :'held'::uuid AS held, :'lease'::uuid AS lease,
       overlay(:'held' PLACING translate(left(:'held', 1), '0123456789abcdef', '123456789abcdef0') FROM 1)::uuid AS wrong,
       '00000000-0000-0000-0000-000000000000'::uuid AS zeros, 'ffffffff-ffff-ffff-ffff-ffffffffffff'::uuid AS ones;
CREATE FUNCTION pg_temp.refusals(state text, VARIADIC calls text[]) RETURNS TABLE (call text, refusal text) LANGUAGE sql AS $$
    SELECT call, pg_temp.refusal(state, call || ' FROM tokens') FROM unnest(calls) call
$$;

SELECT * FROM pg_temp.refusals('22023',
    $$sb.accept_session(NULL)$$, $$sb.accept_session('')$$, $$sb.accept_session('s', repeat('x', 129))$$,
    $$sb.accept_session('s', wait => NULL)$$, $$sb.accept_session('s', wait => '-1s')$$,
    $$sb.accept_session('s', 'b', lock_duration => '9ms')$$, $$sb.accept_session('s', 'b', lock_duration => '25h')$$,
    $$sb.renew_session(NULL)$$, $$sb.renew_session(held, '0')$$, $$sb.renew_session(held, '25h')$$,
    $$sb.close_session(NULL)$$, $$sb.get_session_state(NULL)$$, $$sb.set_session_state(NULL, 'x')$$,
    $$sb.receive('s', session_token => held, lock_duration => '1min')$$,
    $$sb.receive('other', session_token => held)$$, $$sb.receive_deferred('other', '{1}', session_token => held)$$,
    $$sb.send('s', 'm', session_id => repeat('x', 129))$$,
    $$sb.alter_entity('s', requires_session => false)$$, $$sb.alter_entity('plain', requires_session => true)$$,
    $$sb.alter_entity('s', reset => '{requires_session}')$$, $$sb.create_queue('s', or_replace => true)$$,
    $$sb.alter_entity('s', forward_to => 'plain')$$, $$sb.create_queue('new', requires_session => true, forward_to => 'plain')$$);
SELECT * FROM pg_temp.refusals('SB001', $$sb.accept_session('missing')$$, $$sb.accept_session('t/subscriptions/missing', 'a')$$);
SELECT * FROM pg_temp.refusals('SB010',
    $$sb.send('s', 'm')$$, $$sb.send_batch('s', '{m}'::text[])$$,
    $$sb.receive('s')$$, $$sb.receive('s', wait => '1h')$$, $$sb.receive_deferred('s', '{1}')$$,
    $$sb.accept_session('plain')$$, $$sb.accept_session('plain', 'a')$$, $$sb.accept_session('t')$$,
    $$sb.accept_session('s/$deadletterqueue')$$,
    $$sb.receive('plain', session_token => held)$$, $$sb.receive('s/$deadletterqueue', session_token => held)$$,
    $$sb.renew_lock(lease)$$);
SELECT * FROM pg_temp.refusals('SB006', $$sb.accept_session('s', 'a')$$);
SELECT * FROM pg_temp.refusals('SB005',
    $$sb.receive('s', session_token => closed)$$, $$sb.receive('s', session_token => lease)$$,
    $$sb.renew_session(closed)$$, $$sb.close_session(wrong)$$, $$sb.close_session(lease)$$,
    $$sb.get_session_state(zeros)$$, $$sb.set_session_state(ones, 'x')$$);
SELECT * FROM pg_temp.refusals('SB004', $$sb.complete(held)$$, $$sb.abandon(held)$$, $$sb.renew_lock(held)$$);
SELECT * FROM pg_temp.refusals('SB008', $$sb.set_session_state(held, repeat('x', 101)::bytea)$$);
SELECT * FROM pg_temp.refusals('SB009', $$sb.set_session_state(held, repeat('x', 100)::bytea)$$);

BEGIN READ ONLY;
SELECT * FROM pg_temp.refusals('25006',
    $$sb.accept_session('s', 'b')$$, $$sb.renew_session(held)$$, $$sb.set_session_state(held, 'x')$$, $$sb.close_session(held)$$);
COMMIT;
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT * FROM pg_temp.refusals('25000', $$sb.accept_session('s', wait => '1h')$$);
COMMIT;

CALL sb.wait('{}', '1h', '{}');
CALL sb.wait('{}', '1h', '{NULL}');
CALL sb.wait('{s}', '1h', '{00000000-0000-0000-0000-000000000000}');

SELECT pg_temp.fingerprint() = :'before' AS unchanged;
SELECT entity, session_id, locked_until IS NOT NULL, message_count, state_size FROM sb.sessions;
SELECT sb.get_session_state(:'held'), sb.complete(:'lease');
SELECT sb.drop_entity(name) FROM unnest('{s, other, plain, t}'::text[]) name;
