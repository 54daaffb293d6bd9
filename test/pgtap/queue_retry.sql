-- Delivery counts, back-off and the dead-letter queue.
\ir include/queue.psql
SELECT no_plan();

SELECT sb.create_queue('thrice', max_delivery_count => 3);
SELECT sb.send('thrice', 'a', properties => '{"n": 1}') AS number \gset
CALL fill('thrice', 'b');
SELECT count(sb.release(token('thrice'))) FROM generate_series(1, 5);
SELECT sb.abandon(token('thrice'));
CALL lapse('thrice');
SELECT is(dead('thrice'), '', 'releases do not use up deliveries');
SELECT sb.abandon(token('thrice'), error => 'no stock');
SELECT results_eq($$SELECT sequence_number, body, properties -> 'n', delivery_count, last_error, dead_letter_reason,
                           dead_letter_description, dead_letter_source FROM sb.peek('thrice/$deadletterqueue')$$,
    format($$VALUES (%s::bigint, 'a', '1'::jsonb, 3, 'no stock', 'MaxDeliveryCountExceeded',
                     'Message could not be consumed after 3 delivery attempts.', NULL)$$, :number),
    'abandoning the last delivery dead-letters the message');
SELECT sb.abandon(token('thrice')), sb.abandon(token('thrice')), sb.complete(token('thrice'));
SELECT is(stored('thrice') || dead('thrice'), 'a:MaxDeliveryCountExceeded', 'the last delivery can be completed');

SELECT sb.create_queue('once', max_delivery_count => 1, retry_delay => '1h');
CALL fill('once', 'lapsed deferred delayed fresh');
CALL lapse('once');
SELECT sb.defer(token('once')), sb.abandon(token('once'), delay => '1h');
SELECT is(received('once'), 'fresh:1', 'a spent message is not delivered');
SELECT eventually($$dead('once')$$,
    'lapsed:MaxDeliveryCountExceeded deferred:MaxDeliveryCountExceeded delayed:MaxDeliveryCountExceeded',
    'a lapse, a defer and a delayed abandon dead-letter it too, with no back-off');

SELECT sb.create_queue('unwatched', max_delivery_count => 1);
CALL fill('unwatched', 'a');
CALL lapse('unwatched');
SELECT eventually($$dead('unwatched')$$, 'a:MaxDeliveryCountExceeded', 'even if nobody receives again');

SELECT sb.create_queue('lowered');
CALL fill('lowered', 'a');
SELECT count(sb.abandon(token('lowered'))) FROM generate_series(1, 3);
SELECT sb.alter_entity('lowered', max_delivery_count => 2);
SELECT is(received('lowered'), '', 'a lowered limit applies to stored messages');
SELECT eventually($$dead('lowered')$$, 'a:MaxDeliveryCountExceeded', 'which are dead-lettered');

-- The dead-letter queue
SELECT sb.create_queue('q', max_delivery_count => 1, retry_delay => '1h');
CALL fill('q', 'a b c');
SELECT token('q') AS a, token('q') AS b, token('q') AS c \gset
SELECT sb.dead_letter(:'c');
SELECT is(received('q/$deadletterqueue', mode => 'receive_and_delete'), 'c:1', 'dead letters can be received and deleted');
SELECT sb.dead_letter(:'b', repeat('é', 4096), repeat('é', 4096));
SELECT sb.dead_letter(:'a', 'Invalid', 'No such item.', properties => '{"line": 7}');
SELECT lock_is_lost(:'a', 'dead-lettered');
SELECT results_eq($$SELECT entity, body, dead_letter_reason, dead_letter_description, properties ->> 'line'
                    FROM sb.peek('q/$deadletterqueue')$$,
    $$VALUES ('q/$deadletterqueue', 'a', 'Invalid', 'No such item.', '7'),
             ('q/$deadletterqueue', 'b', repeat('é', 4096), repeat('é', 4096), NULL)$$,
    'dead letters keep their order, with the reason and properties given');
SELECT is(received('q') || received('q/$transfer/$deadletterqueue'), '', 'and are nowhere else');
SELECT sb.abandon(token('q/$deadletterqueue')), sb.release(token('q/$deadletterqueue'));
CALL lapse('q/$deadletterqueue');
BEGIN;
SELECT token('q/$deadletterqueue');
ROLLBACK;
SELECT results_eq($$SELECT body, delivery_count, dead_letter_reason, sb.defer(lock_token) = sequence_number
                    FROM sb.receive('q/$deadletterqueue')$$, $$VALUES ('a', 1, 'Invalid', true)$$,
    'a dead letter has a frozen count, no limit and no back-off');
SELECT is(stored('q/$deadletterqueue'), 'a:deferred b:active', 'it can be deferred');
SELECT sb.renew_lock(lock_token), sb.complete(lock_token)
FROM sb.receive_deferred('q/$deadletterqueue', ARRAY(SELECT sequence_number FROM sb.peek('q/$deadletterqueue', 1)));
SELECT is(stored('q/$deadletterqueue'), 'b:active', 'renewed and completed');

-- The hours that a message waits after its nth delivery is abandoned
SELECT sb.create_queue('backoff', retry_delay => '1h', retry_delay_max => '6h', max_delivery_count => 1000);
CREATE FUNCTION hours_after(deliveries integer) RETURNS numeric LANGUAGE sql AS $$
    SELECT sb.send('backoff', 'a');
    SELECT count(sb.abandon(token('backoff'), delay => '0')) FROM generate_series(2, deliveries);
    SELECT sb.abandon(token('backoff'));
    SELECT extract(epoch FROM available_at - clock_timestamp()) / 3600
    FROM sb.messages WHERE entity = 'backoff' ORDER BY sequence_number DESC LIMIT 1;
$$;
SELECT ok(hours BETWEEN 0.75 * expected AND least(1.25 * expected, 6), format('delivery %s waits about %s h', n, expected))
FROM (VALUES (1, 1), (2, 2), (3, 4), (4, 6), (200, 6)) delays (n, expected), hours_after(n) hours;
SELECT ok(max(hours) - min(hours) > 0.02, 'delays have jitter')
FROM (SELECT hours_after(1) FROM generate_series(1, 30)) delays (hours);
SELECT is(received('backoff'), '', 'a message is not delivered during its delay');
SELECT is(array_agg(DISTINCT state), '{scheduled}', 'and shows as scheduled') FROM sb.peek('backoff', 100);
SELECT refuses(format($$sb.cancel_scheduled('backoff', %s)$$, sequence_number), 'SB007', 'but cannot be cancelled')
FROM sb.peek('backoff', 1);

SELECT sb.create_queue('slow', retry_delay => '1h');
CALL fill('slow', 'lapsed rolled_back released');
CALL lapse('slow');
BEGIN;
SELECT token('slow');
ROLLBACK;
SELECT sb.release(token('slow'));
SELECT is(received('slow'), 'released:1', 'a lapse and a rollback back off, and a release does not');
SELECT is(state, 'scheduled', 'the view shows the delay after a lapse') FROM sb.messages WHERE entity = 'slow' AND body = 'lapsed';

SELECT sb.create_queue('quick', retry_delay => '20ms');
CALL fill('quick', 'a');
SELECT sb.abandon(token('quick'));
BEGIN;
SELECT delivery_count AS after_abandon FROM sb.receive('quick', wait => '30s') \gset
ROLLBACK;
SELECT delivery_count AS after_rollback FROM sb.receive('quick', wait => '30s', lock_duration => '10ms') \gset
SELECT delivery_count AS after_lapse FROM sb.receive('quick', wait => '30s') \gset
SELECT is(ARRAY[:after_abandon, :after_rollback, :after_lapse], '{2, 3, 4}', 'each kind of delay ends');
CALL fill('quick', 'b');
SELECT locked_until AS lapsed_at FROM sb.receive('quick', lock_duration => '10ms') \gset
SELECT is((body, clock_timestamp() > :'lapsed_at'::timestamptz + '15ms'), ('b'::text, true), 'so does that after a first lapse')
FROM sb.receive('quick', wait => '30s');

SELECT is(sb.audit(), 0::bigint, 'the audit repairs nothing');
SELECT * FROM finish();
