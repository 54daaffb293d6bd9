-- Setting forward_to on an entity that holds messages.

\ir topic_helpers.psql

-- More than the worker moves in one transaction, with sends before, in and after
-- the transaction that sets the forward.
SELECT sb.create_queue('old'), sb.create_queue('new');
SELECT count(sb.send('old', n)) FROM generate_series(1, 2000) n;
BEGIN;
SELECT sb.alter_entity('old', forward_to => 'new');
SELECT sb.send('old', 2001);
COMMIT;
SELECT format($$SELECT sb.send('old', %s)$$, n) FROM generate_series(2002, 2100) n \gexec
CALL eventually($$count_in('new')$$, '2100', 'the worker drains a backlog');
SELECT is(take('new'), numbers(1, 2100), 'and newer messages do not overtake it');
SELECT sb.send('old', 'inline');
CALL eventually($$take('new')$$, 'inline', 'forwarding goes on afterwards');

SELECT sb.create_topic('t');
SELECT sb.create_subscription('t', 's', action => 'SET n = n + 1') AS s \gset
SELECT count(sb.send('t', n, properties => '{"n": 0}')) FROM generate_series(1, 10) n;
SELECT sb.alter_entity(:'s', forward_to => 'new'), sb.send('t', 11, properties => '{"n": 0}');
CALL eventually($$held('new')$$, numbers(1, 11), 'a subscription drains too');
SELECT results_eq($$SELECT DISTINCT properties->>'n' FROM sb.receive('new', 100, mode => 'receive_and_delete')$$,
    ARRAY['1'], 'without running its action again');

-- Messages in every state
SELECT sb.create_queue('mixed', lock_duration => '1 hour');
SELECT count(*) FROM sb.send_batch('mixed', '{completed,abandoned,lapsed,deferred,delayed,dead,ready}'::text[]);
SELECT lock_next('mixed') AS completed, lock_next('mixed') AS abandoned, lock_next('mixed') AS lapsed \gset
SELECT sb.defer(lock_next('mixed')), sb.abandon(lock_next('mixed'), delay => '1 hour'), sb.dead_letter(lock_next('mixed'));
SELECT sb.send('mixed', 'scheduled', delay => '1 hour');
SELECT sb.alter_entity('mixed', forward_to => 'new');
CALL eventually($$held('new')$$, 'deferred delayed ready', 'deferred and delayed messages move, in order');
SELECT is(held('mixed'), 'completed abandoned lapsed scheduled', 'locked and scheduled ones stay');
SELECT is(held('mixed/$deadletterqueue'), 'dead', 'as do dead letters');
SELECT results_eq($$SELECT delivery_count FROM sb.receive('new', 10, mode => 'receive_and_delete')$$, ARRAY[1, 1, 1],
    'they arrive receivable, and their counts start afresh');

SELECT lives_ok(format('SELECT sb.complete(%L)', :'completed'), 'a lock taken earlier can be settled');
SELECT sb.abandon(:'abandoned');
CALL eventually($$held('new')$$, 'abandoned', 'an abandoned message follows');
SELECT sb.renew_lock(:'lapsed', '10 ms');
CALL eventually($$held('new')$$, 'abandoned lapsed', 'so does one whose lock lapses');
SELECT take('new');

SELECT sb.create_queue('late');
SELECT sb.send('late', 'deferred late'), sb.send('late', 'delayed late'), sb.send('late', 'witness');
SELECT lock_next('late') AS deferred, lock_next('late') AS delayed \gset
SELECT sb.alter_entity('late', forward_to => 'new');
CALL eventually($$take('new')$$, 'witness', 'a drain passes locked messages');
SELECT sb.defer(:'deferred'), sb.abandon(:'delayed', delay => '1 hour');
CALL eventually($$count_in('new')$$, '2', 'those set aside after it are not stranded');
SELECT take('new');

-- A scheduled message joins the tail, behind the backlog.
SELECT sb.create_queue('timed');
BEGIN;
SELECT count(sb.send('timed', n)) FROM generate_series(1, 700) n;
SELECT sb.send('timed', 701, delay => '10 ms'), sb.alter_entity('timed', forward_to => 'new'), pg_sleep(0.02);
COMMIT;
CALL eventually($$count_in('new')$$, '701', 'a message falls due during a drain');
SELECT is(take('new'), numbers(1, 701), 'and does not overtake');

-- A destination with room for two
SELECT sb.create_queue('big'), sb.create_queue('small', max_size_bytes => 2500);
SELECT count(sb.send('big', n, envelope => repeat('x', 1000)::bytea)) FROM generate_series(1, 5) n;
SELECT sb.alter_entity('big', forward_to => 'small');
CALL eventually($$held('big/$deadletterqueue')$$, '3 4 5', 'what does not fit is dead-lettered');
SELECT is(held('small'), '1 2', 'and the rest delivered');

-- Backlogs that forward to each other
SELECT sb.create_queue('ping'), sb.create_queue('pong');
SELECT sb.send('ping', 'from ping'), sb.send('pong', 'from pong');
SELECT sb.alter_entity('ping', forward_to => 'pong'), sb.alter_entity('pong', forward_to => 'ping');
CALL eventually($$whereabouts('from ping') || ' ' || whereabouts('from pong')$$,
    'ping/$deadletterqueue pong/$deadletterqueue', 'drained hops count toward the limit');

-- A forward that is withdrawn
SELECT sb.create_queue('undecided');
SELECT count(sb.send('undecided', n)) FROM generate_series(1, 3000) n;
BEGIN;
SELECT sb.alter_entity('undecided', forward_to => 'new');
ROLLBACK;
SELECT is(count_in('undecided'), 3000, 'a rolled-back forward moves nothing');
SELECT sb.alter_entity('undecided', forward_to => 'new');
SELECT sb.alter_entity('undecided', reset => '{forward_to}');
CREATE TABLE received (body integer);
CREATE FUNCTION collect() RETURNS bigint BEGIN ATOMIC
    INSERT INTO received SELECT body::integer FROM unnest('{new,undecided}'::text[]) q, sb.receive(q, 10000, mode => 'receive_and_delete');
    SELECT count(*) FROM received;
END;
CALL eventually('collect()', '3000', 'after an interrupted drain, all can be received from one end or the other');
SELECT bag_eq('TABLE received', 'SELECT generate_series(1, 3000)', 'once each');

-- The worker is woken by each forward, and races with its removal.
SELECT sb.create_queue('fickle');
SELECT unnest(ARRAY[
    $$SELECT sb.alter_entity('fickle', forward_to => 'new')$$,
    $$SELECT sb.alter_entity('fickle', reset => '{forward_to}'), sb.send('fickle', 'stays')$$,
    $$SELECT pg_sleep(0.001)$$,
    $$SELECT take('fickle')$$])
FROM generate_series(1, 300) \gexec
SELECT is(count_in('new'), 0, 'a removed forward never takes a later message');

SELECT is(sb.audit(), 0::bigint, 'no hint needed repair');
SELECT * FROM finish();
