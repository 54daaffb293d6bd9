-- The settings paused and max_rate, on a clock that moves by hand.

\ir include/queue.psql

CREATE FUNCTION set_clock(timestamptz) RETURNS void LANGUAGE c AS 'sbmsg', 'sbmsg_test_set_clock';
CREATE PROCEDURE elapse(span interval) LANGUAGE sql AS $$ SELECT set_clock(sb._now() + span) $$;

CREATE FUNCTION taken(path text, max_messages integer DEFAULT 10000) RETURNS integer
RETURN (SELECT count(*) FROM sb.receive(path, max_messages, mode => 'receive_and_delete'));

CREATE FUNCTION accepted(path text, session_id text DEFAULT NULL) RETURNS text
RETURN (SELECT a.session_id FROM sb.accept_session(path, session_id) a);

CREATE FUNCTION undeferred(path text, numbers bigint[]) RETURNS text
RETURN (SELECT coalesce(string_agg(body, ' '), '') FROM sb.receive_deferred(path, numbers));

CREATE PROCEDURE new_backlog(queue text, rate float8) LANGUAGE sql AS $$
    SELECT sb.create_queue(queue, max_rate => rate);
    SELECT count(*) FROM sb.send_batch(queue, array_fill('m'::text, '{300}'));
$$;

SELECT no_plan();

-- The worker goes by the real clock, and to it nothing here is ever due.
SELECT set_clock(now() + interval '1 year');

-- A pause
SELECT sb.create_queue('q');
CALL fill('q', 'deferred done dead abandoned renewed waiting');
SELECT sb.defer(token('q')) AS deferred \gset
SELECT token('q') AS done, token('q') AS dead, token('q') AS abandoned, token('q') AS renewed \gset
SELECT sb.alter_entity('q', paused => true);
SELECT is(received('q'), '', 'a paused queue gives nothing');
SELECT is(taken('q'), 0, 'in either mode');
SELECT is(undeferred('q', ARRAY[:deferred]), '', 'nor a deferred message');
SELECT refuses($$undeferred('q', '{0}')$$, 'SB007', 'though a wrong number is still an error');
SELECT lives_ok(format('SELECT sb.complete(%L), sb.dead_letter(%L), sb.abandon(%L), sb.renew_lock(%L)', :'done', :'dead', :'abandoned', :'renewed'),
    'the work in hand can be settled');
SELECT sb.send('q', 'sent');
SELECT is(string_agg(body, ' '), 'deferred abandoned renewed waiting sent', 'sending and peeking work') FROM sb.peek('q', 10);
SELECT is(received('q/$deadletterqueue'), 'dead:1', 'and so does the dead-letter queue');
SELECT sb.create_queue('q', metadata => 'deployed', or_replace => true);
SELECT is(received('q'), '', 'or_replace leaves it paused');
SELECT sb.alter_entity('q', reset => '{paused}');
SELECT is(received('q'), 'abandoned:2 waiting:1 sent:1', 'afterwards all is there, in order, with no delivery used up');
SELECT is(undeferred('q', ARRAY[:deferred]), 'deferred', 'the deferred message too');

SELECT sb.create_topic('t'), sb.create_subscription('t', 'stopped', paused => true), sb.create_subscription('t', 'going');
CALL fill('t', 'a');
SELECT is(ARRAY[received('t/subscriptions/stopped'), received('t/subscriptions/going')], '{"", a:1}', 'a subscription is paused alone');
SELECT sb.create_subscription('t', 'stopped', paused => false, or_replace => true);
SELECT is(received('t/subscriptions/stopped'), 'a:1', 'or_replace ends a pause if it says so');
SELECT refuses(format($$sb.alter_entity('t', %s)$$, setting), 'SB010', 'a topic refuses ' || setting)
FROM unnest(ARRAY['paused => true', 'max_rate => 1']) setting;

SELECT sb.create_queue('sessions', requires_session => true, lock_duration => '1 day');
SELECT count(sb.send('sessions', id || n, session_id => id)) FROM unnest('{a, b, c}'::text[]) id, generate_series(1, 3) n;
SELECT session_token AS a FROM sb.accept_session('sessions', 'a') \gset
SELECT sb.alter_entity('sessions', paused => true);
SELECT is(ARRAY[accepted('sessions'), accepted('sessions', 'b'), accepted('sessions', 'empty')], '{NULL, NULL, NULL}',
    'no session is accepted, next or named');
SELECT is(count(*), 0::bigint, 'a held session gives nothing') FROM sb.receive('sessions', session_token => :'a');
SELECT lives_ok(format($$SELECT sb.renew_session(%1$L), sb.set_session_state(%1$L, 'x')$$, :'a'), 'but its holder keeps it');

-- A rate
SELECT sb.alter_entity('sessions', paused => false, max_rate => 2);
SELECT is(count(*), 2::bigint, 'a session is held to the rate') FROM sb.receive('sessions', 10, session_token => :'a');
SELECT is(accepted('sessions'), NULL, 'the next session is not offered while nothing could be received');
SELECT session_token AS b FROM sb.accept_session('sessions', 'b') \gset
SELECT is(count(*), 0::bigint, 'a named one is, and shares the rate') FROM sb.receive('sessions', session_token => :'b');
CALL elapse('500 ms');
SELECT is(accepted('sessions'), 'c', 'the next is offered once a delivery is allowed');
SELECT is(count(*), 1::bigint, 'which the accept did not use up') FROM sb.receive('sessions', 10, session_token => :'b');

CALL new_backlog('ten', 10);
SELECT is(ARRAY[taken('ten', 4), taken('ten'), taken('ten')], '{4, 6, 0}', 'the burst is one second''s worth');
CALL elapse('99999 us');
SELECT is(taken('ten'), 0, 'the next is not allowed early');
CALL elapse('1 us');
SELECT is(taken('ten'), 1, 'nor late');
CALL elapse('350 ms');
SELECT is(taken('ten'), 3, 'only whole messages are delivered');
CALL elapse('50 ms');
SELECT is(taken('ten'), 1, 'and the fraction is kept');
CALL elapse('1 hour');
SELECT is(taken('ten'), 10, 'a rest earns no more than the burst');
CALL elapse('-30 min');
SELECT is(taken('ten'), 0, 'a clock that is set back gives nothing extra');
CALL elapse('200 ms');
SELECT is(taken('ten'), 2, 'and does not stop deliveries');
CALL elapse('1 hour');
BEGIN;
SELECT taken('ten', 7);
ROLLBACK;
SELECT is(sum(taken('ten')), 3::bigint, 'deliveries that are rolled back count, as do their repeats') FROM generate_series(1, 10);

CREATE FUNCTION taken_over(path text, steps integer, step interval) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    total integer := taken(path);
BEGIN
    FOR i IN 1 .. steps LOOP
        CALL elapse(step);
        total := total + taken(path);
    END LOOP;
    RETURN total;
END
$$;

CALL new_backlog('odd', 2.5);
SELECT is(taken_over('odd', 600, '100 ms'), 152, 'over a minute it is the rate and the burst');
CALL new_backlog('slow', 0.1);
SELECT is(taken_over('slow', 100, '1 s'), 11, 'a rate below one a second has a burst of one');
CALL new_backlog('slowest', 0.000001);
SELECT is(taken_over('slowest', 1, '999999 s'), 1, 'the lowest rate holds to the second');
SELECT is(taken_over('slowest', 1, '1 s'), 1, 'and then allows the next');
CALL new_backlog('fastest', 1e9);
SELECT is(taken('fastest'), 300, 'the highest holds nothing back');
SELECT refuses(format($$sb.alter_entity('q', max_rate => %L)$$, rate), '22023', 'max_rate cannot be ' || rate)
FROM unnest('{0, -1, 1e-7, 2e9, NaN, Infinity}'::text[]) rate;

CALL new_backlog('changing', 100);
SELECT taken('changing'), sb.alter_entity('changing', max_rate => 0.1);
SELECT is(taken('changing'), 0, 'a change of rate gives no new burst');
SELECT is(taken_over('changing', 1, '1 s'), 1, 'the burst of a higher rate is forgotten in a second');
SELECT is(taken_over('changing', 9, '1 s'), 0, 'and then the lower one holds');
SELECT sb.alter_entity('changing', max_rate => 20);
SELECT is(taken_over('changing', 1, '1 s'), 40, 'a higher rate applies at once');
SELECT sb.alter_entity('changing', reset => '{max_rate}');
SELECT is(taken('changing'), 159, 'and so does none');

SELECT sb.create_queue('mixed');
CALL fill('mixed', 'a b c d e f');
SELECT array_agg(sb.defer(lock_token)) AS numbers FROM sb.receive('mixed', 3) \gset
SELECT count(sb.dead_letter(lock_token)) FROM sb.receive('mixed', 3);
SELECT sb.alter_entity('mixed', max_rate => 2);
SELECT is(ARRAY[taken('mixed'), taken('mixed/$deadletterqueue')], '{0, 3}', 'dead letters are not limited');
SELECT is(undeferred('mixed', :'numbers'), 'a b', 'neither they nor an empty receive count, but deferred messages do');
SELECT is(stored('mixed'), 'a:locked b:locked c:deferred', 'and the rest stay deferred');

SELECT set_clock(NULL);
SELECT is(sb.audit(), 0::bigint, 'the audit repaired nothing');
SELECT * FROM finish();
