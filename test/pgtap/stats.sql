-- sb.stats after every kind of operation.
\ir include/queue.psql
\ir include/stats.psql
SELECT no_plan();

SELECT sb.create_queue('q', lock_duration => '1 h', duplicate_window => '1 h'),
       sb.create_queue('slow', retry_delay => '1 h'), sb.create_queue('off', status => 'send_disabled'),
       sb.create_queue('source', forward_to => 'slow'), sb.create_queue('s', requires_session => true, lock_duration => '1 h'),
       sb.create_topic('t'), sb.create_subscription('t', 'a', filter => 'n = 1'), sb.create_subscription('t', 'b', filter => '2 / n = 2');
SELECT results_eq($$SELECT kind, is_exact, waiters, oldest_age, last_received_at, sent_total FROM sb.stats WHERE entity = 'q'$$,
    $$VALUES ('queue', true, 0, NULL::interval, NULL::timestamptz, 0::bigint)$$, 'a new queue');

-- Each step is tried and undone, and then committed.
CREATE TABLE steps (place serial, step text);
INSERT INTO steps (step) VALUES
    ($$sb.send('q', body, message_id => body) FROM unnest('{a, b, c, d, e, f, g, h, a}'::text[]) body$$),
    ($$sb.complete(token('q'))$$),
    ($$sb.receive('q', mode => 'receive_and_delete')$$),
    ($$sb.renew_lock(token('q'))$$),
    ($$sb.defer(token('q'), properties => '{"grown": true}')$$),
    ($$sb.dead_letter(token('q'), 'why')$$),
    ($$sb.abandon(token('q'), delay => '1 h')$$),
    ($$sb.release(token('q'))$$),
    ($$sb.receive_deferred('q', ARRAY(SELECT sequence_number FROM sb.messages WHERE state = 'deferred'))$$),
    ($$sb.defer(token('q/$deadletterqueue'))$$),
    ($$sb.redrive('q/$deadletterqueue')$$),
    ($$sb.send(path, 'later', delay => '1 h') FROM unnest('{q, t, source}'::text[]) path$$),
    ($$sb.cancel_scheduled(entity, sequence_number) FROM sb.messages WHERE entity = 'source'$$),
    ($$sb.send('off', 'm', via => 'q')$$),
    ($$sb.send('source', 'm') FROM generate_series(1, 2)$$),
    ($$sb.receive('slow', lock_duration => '1 h')$$),
    ($$sb.send('t', 'm', properties => jsonb_build_object('n', n)) FROM unnest('{1, 5, 0}'::integer[]) n$$),
    ($$sb.send('s', 'm', session_id => id) FROM unnest('{x, x, y}'::text[]) id$$),
    ($$set_config('test.session', session_token::text, false) FROM sb.accept_session('s', 'x')$$),
    ($$sb.set_session_state(current_setting('test.session')::uuid, 'state')$$),
    ($$sb.receive('s', session_token => current_setting('test.session')::uuid)$$),
    ($$sb.renew_session(current_setting('test.session')::uuid)$$),
    ($$sb.close_session(current_setting('test.session')::uuid)$$),
    ($$sb.edit(entity, sequence_number, 'much longer') FROM sb.messages WHERE entity = 'q' AND body = 'later'$$),
    ($$sb.reschedule('q', ARRAY(SELECT sequence_number FROM sb.messages), now() + '2 h')$$),
    ($$sb.unlock('q')$$),
    ($$sb.move('t/subscriptions/a', 't/subscriptions/a/$deadletterqueue')$$),
    ($$sb.purge('q', states => '{scheduled}')$$),
    ($$sb.drop_entity('t/subscriptions/a')$$),
    ($$sb.reset_hints()$$);

CREATE TABLE outcomes (place serial, description text, difference text);
DO $$
DECLARE
    step text;
    within text;
BEGIN
    FOR step IN SELECT s.step FROM steps s ORDER BY place LOOP
        BEGIN
            EXECUTE 'SELECT ' || step;
            within := disagreement();
            RAISE 'undo';
        EXCEPTION WHEN raise_exception THEN
            INSERT INTO outcomes VALUES (DEFAULT, 'within ' || step, within), (DEFAULT, 'undone ' || step, disagreement());
        END;
        COMMIT;
        PERFORM disagreement();
        EXECUTE 'SELECT ' || step;
        COMMIT;
        INSERT INTO outcomes VALUES (DEFAULT, 'after ' || step, disagreement()), (DEFAULT, 'again after ' || step, disagreement());
    END LOOP;
END
$$;
SELECT is(difference, '', description) FROM outcomes ORDER BY place;
SELECT ok(bool_and(is_exact), 'small entities are exact') FROM sb.stats;

-- Lists the totals that are not zero.
CREATE FUNCTION totals(path text) RETURNS text LANGUAGE sql AS $$
    SELECT coalesce(string_agg(left(key, -6) || ':' || value, ' ' ORDER BY key), '')
    FROM sb.stats s, jsonb_each_text(to_jsonb(s)) WHERE entity = path AND key LIKE '%total' AND value <> '0';
$$;
SELECT is(totals(path), expected, 'the totals of ' || path || ' count what was committed, and deliveries that were undone') FROM (VALUES
    ('q', 'abandoned:1 completed:2 dead_lettered:2 duplicate:1 received:8 rolled_back:8 sent:9'),
    ('source', 'forwarded:2 sent:3'),
    ('slow', 'received:1 rolled_back:1 sent:2'),
    ('t', 'sent:4 unrouted:1'),
    ('t/subscriptions/b', 'dead_lettered:1 sent:1'),
    ('off', '')) cases (path, expected);

-- What time alone changes.
SELECT sb.create_queue('timed'), sb.create_queue('mourned', dead_letter_on_expiry => true);
CREATE FUNCTION gauges(path text) RETURNS text LANGUAGE sql
RETURN (SELECT concat_ws(' ', active, locked, scheduled, dead_lettered) FROM sb.stats WHERE entity = path);
SELECT sb.send('timed', 'm');
SELECT locked_until FROM sb.receive('timed', lock_duration => '200 ms') \gset
SELECT gauges('timed'), sleep_past(:'locked_until');
SELECT is(gauges('timed'), '1 0 0 0', 'a lock lapses');
SELECT sb.abandon(lock_token, delay => '200 ms') FROM sb.receive('timed', wait => '30 s');
SELECT gauges('timed'), sleep_past(available_at) FROM sb.messages WHERE entity = 'timed';
SELECT is(gauges('timed'), '1 0 0 0', 'a delay ends');
SELECT sb.send(path, 'm', ttl => '10 ms') FROM unnest('{timed, mourned}'::text[]) path;
SELECT eventually($$totals('mourned')$$, 'dead_lettered:1 expired:1 sent:1', 'an expiry counts when it dead-letters');
SELECT eventually($$totals('timed')$$, 'abandoned:1 expired:1 lapsed:1 received:2 sent:2', 'and when it drops');

-- A session's messages are locked for as long as it is.
BEGIN;
SELECT session_token AS session, locked_until FROM sb.accept_session('s', 'y', lock_duration => '10 ms') \gset
SELECT count(*) FROM sb.receive('s', session_token => :'session');
SELECT sb.renew_session(:'session', '1 h');
COMMIT;
SELECT sleep_past(:'locked_until');
SELECT is(gauges('s'), '2 1 0 0', 'a session is renewed');
SELECT sb.renew_session(:'session', '200 ms') AS locked_until \gset
SELECT gauges('s'), sleep_past(:'locked_until');
SELECT is(gauges('s'), '3 0 0 0', 'and lapses');

SELECT sb.create_queue('aged'), sb.send('aged', 'deferred');
SELECT sb.defer(token('aged')), pg_sleep(0.02), sb.send('aged', 'later', delay => '1 h');
SELECT sb.send('aged', 'oldest');
SELECT clock_timestamp() AS start \gset
SELECT token('aged'), sb.send('aged', 'newest');
SELECT oldest_age, last_received_at FROM sb.stats WHERE entity = 'aged' \gset
SELECT ok(:'oldest_age' BETWEEN :'start' - enqueued_at AND clock_timestamp() - enqueued_at,
    'oldest_age is of a locked message too, but not of a deferred or scheduled one') FROM sb.messages WHERE body = 'oldest';
SELECT ok(:'last_received_at' BETWEEN :'start'::timestamptz AND clock_timestamp(), 'last_received_at is of the last delivery');
SELECT token('aged');
SELECT last_received_at FROM sb.stats WHERE entity = 'aged' \gset
SELECT token('aged');
SELECT is(last_received_at, :'last_received_at', 'and not of an empty receive') FROM sb.stats WHERE entity = 'aged';

SELECT sb.drop_entity('q'), sb.create_queue('q');
SELECT is(totals('q') || gauges('q'), '0 0 0 0', 'a queue that is made again starts from nothing');
SELECT * FROM finish();
