-- Every call belongs to its transaction, but a rolled-back delivery still counts.
\ir include/queue.psql
SELECT no_plan();

SELECT sb.create_queue('q');
BEGIN;
CALL fill('q', 'lost');
ROLLBACK;
BEGIN;
CALL fill('q', 'a');
SAVEPOINT s;
CALL fill('q', 'lost');
ROLLBACK TO s;
CALL fill('q', 'b');
RELEASE s;
COMMIT;
SELECT is(stored('q'), 'a:active b:active', 'only committed sends are stored');
SELECT results_eq($$SELECT body, sb.complete(lock_token)::text FROM sb.receive('q', 100)$$, $$VALUES ('a', ''), ('b', '')$$,
    'one statement can receive and complete');

BEGIN;
CALL fill('q', 'a b');
SELECT sb.abandon(token('q'));
SELECT is(received('q', 1), 'a:2', 'a transaction receives what it has sent and abandoned');
SELECT sb.complete(token('q'));
COMMIT;
SELECT is(stored('q'), 'a:locked', 'and completes it');

SELECT sb.create_queue('statement');
SELECT results_eq($$SELECT body, sb.complete(lock_token)::text
                    FROM generate_series(1, 3) i, sb.send('statement', i) number,
                         sb.receive('statement', least(number, 1)::integer)$$,
    $$VALUES ('1', ''), ('2', ''), ('3', '')$$, 'one statement can send, receive and complete');
CALL fill('statement', 'a b');
SELECT count(sb.send('statement', body || body)) FROM sb.receive('statement', 100, mode => 'receive_and_delete');
SELECT is(stored('statement'), 'aa:active bb:active', 'a statement can feed the queue that it reads');

-- The lease shape
SELECT sb.create_queue('lease');
CALL fill('lease', 'a');
SELECT token('lease') AS a \gset
BEGIN;
SELECT format('SAVEPOINT s; SELECT sb.%s(%L); ROLLBACK TO s', settlement, :'a')
FROM unnest('{abandon, release, dead_letter, defer}'::text[]) settlement \gexec
SELECT sb.complete(:'a');
ROLLBACK;
SELECT is(received('lease') || stored('lease'), 'a:locked', 'a rolled-back settlement leaves the lock');
SELECT sb.abandon(:'a');
SELECT is(received('lease'), 'a:2', 'under the same token, and is not counted');

-- The one-transaction shape
SELECT sb.create_queue('atomic', max_delivery_count => 4);
CALL fill('atomic', 'a');
BEGIN;
SELECT token('atomic', '10ms') AS a \gset
SELECT pg_sleep(0.02);
SELECT is(received('atomic') || stored('atomic'), 'a:locked', 'a lock does not lapse while its transaction is open');
SELECT lives_ok(format('SELECT sb.complete(%L)', :'a'), 'so it can still be settled');
COMMIT;

CALL fill('atomic', 'poison');
BEGIN;
SELECT token('atomic') AS a \gset
SELECT sb.complete(:'a');
ROLLBACK;
SELECT lock_is_lost(:'a', 'rolled back');
SELECT is(delivery_count, 1, 'peek shows a rolled-back delivery') FROM sb.peek('atomic');
SELECT is(delivery_count, 1, 'and so does the view') FROM sb.messages WHERE entity = 'atomic';
BEGIN;
SAVEPOINT s;
SELECT received('atomic') AS second \gset
ROLLBACK TO s;
SAVEPOINT inner_s;
SELECT received('atomic', mode => 'receive_and_delete') AS third \gset
RELEASE inner_s;
ROLLBACK TO s;
SELECT received('atomic') AS fourth \gset
ROLLBACK;
SELECT is(ARRAY[:'second', :'third', :'fourth'], '{poison:2, poison:3, poison:4}',
    'a rollback counts, to a savepoint too, and in either mode');
SELECT is(received('atomic'), '', 'a message whose every delivery rolled back is not delivered again');
SELECT eventually($$dead('atomic')$$, 'poison:MaxDeliveryCountExceeded', 'but dead-lettered');
SELECT is(received('atomic/$deadletterqueue'), 'poison:4', 'with its count');

SELECT sb.create_queue('mixed');
CALL fill('mixed', 'a');
BEGIN;
SAVEPOINT s;
SELECT token('mixed');
ROLLBACK TO s;
COMMIT;
SELECT sb.abandon(token('mixed'));
BEGIN;
SELECT sb.abandon(token('mixed')), token('mixed');
ROLLBACK;
SELECT is(received('mixed'), 'a:5', 'committed and rolled-back deliveries add up');

-- A consumer that takes batches, and rolls back whenever it meets the poison
SELECT sb.create_queue('batches', max_delivery_count => 3);
CREATE TABLE effects (body integer CHECK (body <> 7));
SELECT count(sb.send('batches', i)) FROM generate_series(1, 25) i;
DO $$
DECLARE
    message sb.message;
BEGIN
    FOR attempt IN 1..50 LOOP
        BEGIN
            FOR message IN SELECT * FROM sb.receive('batches', 10) LOOP
                INSERT INTO effects VALUES (message.body::integer);
                PERFORM sb.complete(message.lock_token);
            END LOOP;
        EXCEPTION WHEN check_violation THEN
            NULL;
        END;
        COMMIT;
    END LOOP;
END
$$;
SELECT bag_eq('TABLE effects', 'SELECT i FROM generate_series(1, 25) i WHERE i <> 7',
    'the neighbours of a poison message take effect exactly once');
SELECT eventually($$stored('batches') || dead('batches')$$, '7:MaxDeliveryCountExceeded', 'and it alone is dead-lettered');

CALL fill('batches', 'a b c d e');
BEGIN;
SELECT received('batches', 3);
ROLLBACK;
SELECT results_eq($$SELECT received('batches') FROM generate_series(1, 4)$$, ARRAY['a:2', 'b:2', 'c:2', 'd:1 e:1'],
    'a rolled-back batch comes back one message a call');

SELECT sb.create_queue('isolated');
CALL fill('isolated', 'a b');
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT sb.complete(token('isolated')), sb.send('isolated', 'c');
COMMIT;
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT sb.complete(token('isolated')), sb.send('isolated', 'd');
SELECT is(received('isolated'), 'c:1 d:1', 'the stricter isolation levels work too');
COMMIT;

SELECT is(sb.audit(), 0::bigint, 'the audit repairs nothing');
SELECT * FROM finish();
