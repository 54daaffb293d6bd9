-- max_bytes: a call stops after the message that reaches it.
\ir include/queue.psql
SELECT no_plan();

-- Each message has 1,000 bytes: its id, its body and its envelope.
CREATE PROCEDURE fill_sized(path text, session_id text DEFAULT NULL) LANGUAGE sql AS $$
    SELECT count(sb.send(path, repeat('x', 499 - coalesce(length(session_id), 0)), message_id => i::text,
                         session_id => session_id, envelope => repeat('e', 500)::bytea))
    FROM generate_series(1, 9) i;
$$;
SELECT sb.create_queue('q') AS a, sb.create_queue('s', requires_session => true) AS b \gset
CALL fill_sized('q');
CALL fill_sized('s', 'a');

SELECT is((SELECT count(*) FROM sb.peek('q', max_bytes => max_bytes)), expected::bigint, format('a peek of %L bytes', max_bytes))
FROM (VALUES (1, 1), (1000, 1), (1001, 2), (3000, 3), (9223372036854775807, 9), (NULL, 9)) cases (max_bytes, expected);
SELECT is((SELECT count(*) FROM sb.peek('q', 2, max_bytes => 5000)), 2::bigint, 'max_messages still applies');

SELECT is(string_agg(message_id, ' '), '1', 'a receive returns at least one') FROM sb.receive('q', 9, max_bytes => 1);
SELECT is(string_agg(message_id, ' '), '2 3', 'it stops at the limit') FROM sb.receive('q', 9, max_bytes => 2000);
SELECT is(string_agg(message_id, ' '), '4 5 6', 'or just past it')
FROM sb.receive('q', 9, wait => '1min', mode => 'receive_and_delete', max_bytes => 2001);
SELECT is(string_agg(message_id || ':' || delivery_count, ' '), '7:1 8:1 9:1', 'and leaves the rest untouched') FROM sb.receive('q', 9);
SELECT is(string_agg(message_id, ' '), '1 2', 'in a session too')
FROM sb.accept_session('s') hold, sb.receive('s', 9, session_token => hold.session_token, max_bytes => 2000);

SELECT sb.create_topic('t') AS a, sb.create_subscription('t', 'a') AS b, sb.create_subscription('t', 'b') AS c \gset
SELECT count(*) FROM sb.send_batch('t', array_fill(repeat('x', 10000), '{5}')) \gset
SELECT is(count(*), 2::bigint, 'a shared body counts in full') FROM sb.receive('t/subscriptions/a', 9, max_bytes => 20000);

SELECT refuses(format($$sb.%s('q', max_bytes => %s)$$, name, max_bytes), '22023', format('%s refuses %s bytes', name, max_bytes))
FROM unnest('{receive, peek}'::text[]) name, unnest('{0, -1}'::integer[]) max_bytes;
SELECT * FROM finish();
