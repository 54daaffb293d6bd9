-- A send or receive of no messages is refused as a real one would be, and otherwise does nothing.
\ir include/queue.psql
SELECT no_plan();

CREATE ROLE empty_calls_stranger;
SELECT sb.create_queue('q') AS a, sb.create_queue('other') AS b, sb.create_queue('forwards', forward_to => 'other') AS c,
       sb.create_queue('sessions', requires_session => true) AS d, sb.create_topic('t') AS e, sb.create_subscription('t', 's') AS f,
       sb.create_queue('no-sends', status => 'send_disabled') AS g, sb.create_queue('no-receives', status => 'receive_disabled') AS h,
       sb.create_topic('off', status => 'disabled') AS i, sb.grant('send, listen', 'empty_calls_stranger', 'other') AS j \gset
CALL fill('q', 'deferred active');
SELECT sb.defer(token('q')) \gset

-- Makes a call and undoes it.
CREATE FUNCTION outcome(call text, path text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT FROM sb.' || call, path);
    RAISE EXCEPTION 'undo';
EXCEPTION WHEN OTHERS THEN
    RETURN replace(SQLSTATE, 'P0001', 'ok');
END
$$;

CREATE FUNCTION is_answered(path text, to_sender text, to_receiver text) RETURNS text LANGUAGE sql AS $$
    SELECT is(ARRAY[outcome('send_batch(%L, NULL::text[])', path), outcome($q$send(%L, session_id => 'a')$q$, path),
                    outcome($q$receive_deferred(%L, '{}')$q$, path), outcome('receive(%L)', path)],
              ARRAY[to_sender, to_sender, to_receiver, to_receiver], format('%s: %s and %s', path, to_sender, to_receiver));
$$;

SELECT is_answered(path, to_sender, to_receiver) FROM (VALUES
    ('other', 'ok', 'ok'),
    ('missing', 'SB001', 'SB001'),
    ('no-sends', 'SB003', 'ok'),
    ('no-receives', 'ok', 'SB003'),
    ('off', 'SB003', 'SB010'),
    ('t', 'ok', 'SB010'),
    ('t/subscriptions/s', 'SB010', 'ok'),
    ('q/$deadletterqueue', 'SB010', 'ok'),
    ('forwards', 'ok', 'SB010'),
    ('sessions', 'ok', 'SB010'),
    ('sessions/$deadletterqueue', 'SB010', 'ok')) cases (path, to_sender, to_receiver);
SELECT is(outcome($$send_batch(%L, NULL::text[], via => 'q')$$, 'no-sends'), 'ok', 'a disabled entity does not refuse a send via a queue');
SET ROLE empty_calls_stranger;
SELECT is_answered('q', '42501', '42501');
RESET ROLE;

BEGIN;
SELECT (SELECT count(*) FROM sb.send_batch('q', NULL::text[])) + (SELECT count(*) FROM sb.receive_deferred('q', '{}')) AS rows \gset
SELECT pg_current_xact_id_if_assigned() IS NULL AS wrote_nothing \gset
COMMIT;
SELECT ok(:rows = 0 AND :'wrote_nothing', 'they return and write nothing');
SELECT is(stored('q'), 'deferred:deferred active:active', 'and the messages stay as they were');

DROP ROLE empty_calls_stranger;
SELECT * FROM finish();
