-- The copies of one message share the room at their destination.

\ir topic_helpers.psql

SELECT sb.create_topic('t'), sb.create_queue('small', max_size_bytes => 2900);
SELECT count(sb.create_subscription('t', 's' || n, forward_to => 'small')) FROM generate_series(1, 10) n;
SELECT sb.send('t', repeat('x', 1000));
SELECT is(count_in('small'), 2, 'a queue takes only the copies that fit');
SELECT is(count(*), 8::bigint, 'the others are dead-lettered') FROM sb.messages WHERE dead_letter_reason = 'QuotaExceeded';

SELECT is(sb.audit(), 0::bigint, 'no hint needed repair');
SELECT * FROM finish();
