-- The rows of a batch are inserted together.  Whatever reads the table on the
-- way, and wherever a group of rows ends, the outcome is that of single sends.

\ir topic_helpers.psql

SELECT sb.create_queue('q'), sb.create_queue('far', max_size_bytes => 100000000), sb.create_topic('t');
SELECT sb.create_subscription('t', 'a'),
       sb.create_subscription('t', 'b', requires_session => true),
       sb.create_subscription('t', 'c', forward_to => 'far'),
       sb.create_subscription('t', 'd');

-- Every fiftieth is too large to be gathered.
CREATE FUNCTION bodies(total integer) RETURNS text[]
RETURN ARRAY(SELECT rpad(n::text, CASE WHEN n % 50 = 0 THEN 5000 ELSE 10 END) FROM generate_series(1, total) n);

CREATE FUNCTION drained(path text, session uuid DEFAULT NULL) RETURNS text[]
RETURN ARRAY(SELECT body FROM sb.receive(path, 10000, mode => 'receive_and_delete', session_token => session));

CREATE FUNCTION try_batch(total integer) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    session uuid;
    path text;
BEGIN
    PERFORM sb.send_batch('q', bodies(total));
    PERFORM sb.send_batch('t', bodies(total), session_id => 's');
    FOREACH path IN ARRAY '{q, t/subscriptions/a, far, t/subscriptions/d}'::text[] LOOP
        RETURN NEXT ok(drained(path) = bodies(total), format('%s has a batch of %s, in order', path, total));
    END LOOP;
    SELECT session_token INTO STRICT session FROM sb.accept_session('t/subscriptions/b');
    RETURN NEXT ok(drained('t/subscriptions/b', session) = bodies(total), 'and so has the session');
    PERFORM sb.close_session(session);
END $$;

SELECT try_batch(total) FROM unnest('{2, 31, 32, 33, 64, 500}'::integer[]) total;

SELECT sb.create_topic('wide');
SELECT count(sb.create_subscription('wide', 's' || n)) FROM generate_series(1, 70) n;
SELECT sb.send('wide', 'x');
SELECT is(count(*), 70::bigint, 'each of many subscriptions can receive its copy')
FROM generate_series(1, 70) n, sb.receive('wide/subscriptions/s' || n, 10);

SELECT sb.create_queue('small', max_size_bytes => 40000);
SELECT throws_ok($$SELECT sb.send_batch('small', array_fill(repeat('x', 1000), '{40}'))$$, 'SB009', NULL,
                 'a recount sees the rows of the batch so far');

SELECT sb.create_queue('picky', max_message_bytes => 1000);
SELECT throws_ok($$SELECT sb.send_batch('picky', bodies(50))$$, 'SB008', NULL, 'a batch fails with some rows written and some not');
SELECT count(*) FROM sb.send_batch('picky', bodies(3));
SELECT is(drained('picky'), bodies(3), 'and leaves nothing behind for the next');

SELECT is(sb.audit(), 0::bigint, 'no hint needed repair');
SELECT * FROM finish();
