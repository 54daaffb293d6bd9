-- Sending through another entity, and its transfer dead-letter queue.

\ir topic_helpers.psql
\set transfer 'inbox/$transfer/$deadletterqueue'

SELECT sb.create_queue('inbox'), sb.create_queue('out'), sb.create_topic('t'), sb.create_subscription('t', 's');

SELECT sb.send('inbox', 'request');
BEGIN;
SELECT sb.complete(lock_next('inbox')), sb.send('out', 'reply', via => 'inbox'), sb.send('t', 'event', via => 'inbox');
COMMIT;
SELECT bag_eq('SELECT entity, body, hop_count FROM sb.messages',
    $$VALUES ('out', 'reply', 1), ('t/subscriptions/s', 'event', 1)$$, 'a send via an entity is one hop, and leaves nothing there');

SELECT sb.create_queue('q5');
SELECT sb.create_queue('q' || n, forward_to => 'q' || n + 1) FROM generate_series(4, 1, -1) n;
SELECT sb.send('q2', 'four', via => 'inbox'), sb.send('q1', 'five', via => 'inbox');
SELECT is(ARRAY[whereabouts('four'), whereabouts('five')], ARRAY['q5', 'q4/$deadletterqueue'],
    'it counts toward the limit, which uses the ordinary dead-letter queue');

SELECT sb.alter_entity('out', status => 'disabled');
SELECT count(*) FROM sb.send_batch('out', '{a,b}'::text[], via => 'inbox', ttl => '10 ms');
SELECT results_eq(format('SELECT entity, body, dead_letter_reason FROM sb.peek(%L)', :'transfer'),
    format($$SELECT %L, unnest('{a,b}'::text[]), 'MessagingEntityDisabled'$$, :'transfer'),
    'a disabled destination puts messages in the transfer dead-letter queue');
SELECT is(take('inbox') || take('inbox/$deadletterqueue'), '', 'and nowhere else');
SELECT pg_sleep(0.02);
SELECT sb.abandon(lock_next(:'transfer'));
SELECT throws_ok(format('SELECT sb.dead_letter(lock_next(%L))', :'transfer'), 'SB010', NULL, 'they cannot be dead-lettered again');
SELECT is(take('Inbox/$Transfer/$DeadLetterQueue'), 'a b', 'they do not expire, and can be received');

SELECT sb.create_queue('feeder', forward_to => 'out'), sb.send('feeder', 'later hop', via => 'inbox');
SELECT is(whereabouts('later hop'), 'feeder/$deadletterqueue', 'a later forward fails at its own source');

SELECT sb.create_queue('tiny', max_size_bytes => 500);
SELECT throws_ok($$SELECT sb.send('tiny', repeat('x', 1000), via => 'inbox')$$, 'SB009', NULL, 'a full destination is an error');
SELECT throws_ok($$SELECT sb.send('missing', 'x', via => 'inbox')$$, 'SB001', NULL, 'so is a missing one');
SELECT throws_ok($$SELECT sb.send('t', 'x', via => 'missing')$$, 'SB001', NULL, 'and a missing via');

SELECT sb.send('t', 'scheduled', via => 'inbox', delay => '10 ms');
CALL eventually($$whereabouts('scheduled')$$, 't/subscriptions/s', 'a scheduled message can go via an entity');

SELECT is(sb.audit(), 0::bigint, 'no hint needed repair');
SELECT * FROM finish();
