-- sb.edit and sb.reschedule.
\ir include/mend.psql
SELECT no_plan();

SELECT sb.create_queue('q', lock_duration => '1 h');
CALL fill('q', 'dead locked deferred delayed undone active');
SELECT sb.dead_letter(token('q'), 'why'), token('q'), sb.defer(token('q')), sb.abandon(token('q'), delay => '1 h');
CALL roll_back('q');
SELECT sb.send('q', 'later', delay => '1 h');
CREATE TABLE before AS SELECT * FROM sb.messages WHERE state <> 'locked';
SELECT sb.edit(entity, sequence_number, upper(body)) FROM before;
SELECT set_eq($$SELECT to_jsonb(m) FROM sb.messages m WHERE state <> 'locked'$$,
              $$SELECT to_jsonb(b) || jsonb_build_object('body', upper(body)) FROM before b$$, 'an edit changes nothing else, in any state');
SELECT is(received('q'), 'UNDONE:2', 'a message that was rolled back keeps its place, and still comes alone');
SELECT refuses(format($$sb.edit('q', %s, 'x')$$, number), 'SB007', description)
FROM (VALUES (number('q', 'locked'), 'a locked message'), (number('q/$deadletterqueue', 'DEAD'), 'one of another path'), (0, 'none')) cases (number, description);

SELECT sb.create_queue('p', max_size_bytes => 3000, max_message_bytes => 2000);
SELECT sb.send('p', 'x', properties => '{"a": 1, "b": 2, "c": 3}', property_types => '{"a": "int", "b": "int", "c": "int"}') AS n \gset
SELECT sb.edit('p', :n, properties => '{"b": "two", "d": 4}', property_types => '{"d": "short"}', remove_properties => '{c, unknown}');
SELECT results_eq($$SELECT body, properties, property_types FROM sb.peek('p')$$,
    $$VALUES ('x', '{"a": 1, "b": "two", "d": 4}'::jsonb, '{"a": "int", "d": "short"}'::jsonb)$$, 'properties are merged and removed, with their types');
SELECT sb.edit('p', :n, body_bytes => '\x00ff');
SELECT ok(body IS NULL AND body_bytes = '\x00ff', 'a text body can become binary') FROM sb.peek('p');
SELECT sb.edit('p', :n, '{"k":1}'::jsonb);
SELECT ok(body = '{"k": 1}' AND body_bytes IS NULL, 'and any type is a body, as in a send') FROM sb.peek('p');
SELECT sb.create_queue('twin');
SELECT sb.send('twin', body, properties => properties, property_types => property_types) FROM sb.peek('p');
SELECT is(count(DISTINCT size_bytes), 1::bigint, 'its size is that of such a send') FROM sb.stats WHERE entity IN ('p', 'twin');
SELECT sb.send('p', repeat('x', 1900));
SELECT refuses(format($$sb.edit('p', %s, repeat('x', 2001))$$, :n), 'SB008', 'it may not grow past max_message_bytes');
SELECT refuses(format($$sb.edit('p', %s, repeat('x', 1500))$$, :n), 'SB009', 'or past the quota');
SELECT refuses(format($$sb.edit('q', %s, properties => jsonb_build_object('p', repeat('x', 40000)))$$, number('q', 'ACTIVE')), 'SB008', 'nor may a property');
SELECT sb.alter_entity('p', max_size_bytes => 1024);
SELECT lives_ok(format($$SELECT sb.edit('p', %s, '')$$, :n), 'but it may shrink in a queue that is over its quota');

-- Shared content.
SELECT sb.create_topic('t'), sb.create_subscription('t', 'a') AS a, sb.create_subscription('t', 'b') AS b, sb.create_subscription('t', 'c') AS c \gset
SELECT string_agg(md5(n::text), '') AS large FROM generate_series(1, 2000) n \gset
SELECT count(*) AS shared FROM sb.shared_body \gset
SELECT sb.send('t', :'large', properties => '{"p": 1}');
SELECT sb.edit(:'a', number(:'a', :'large'), 'small'), sb.edit(:'b', number(:'b', :'large'), remove_properties => '{p}');
SELECT is(string_agg(concat(length(body), properties), ' ' ORDER BY entity), '5{"p": 1} 64000{} 64000{"p": 1}', 'an edit changes only its own copy')
FROM sb.messages WHERE entity LIKE 't/%';
SELECT sb.purge(:'c');
SELECT eventually('count(*) FROM sb.shared_body', :'shared', 'and does not keep the shared content');
SELECT ok(body = :'large', 'having its own') FROM sb.receive(:'b');

-- Rescheduling.
SELECT sb.create_queue('r', lock_duration => '1 h', retry_delay => '1 h');
CALL fill('r', 'locked deferred abandoned undone lapsed');
SELECT token('r'), sb.defer(token('r')), sb.abandon(token('r'));
CALL roll_back('r');
CALL lapse('r');
SELECT sb.send('r', 'later', delay => '1 h', ttl => '1 min'), sb.send('r', 'active'), now() + '2 days' AS time \gset
SELECT array_agg(sequence_number) AS all FROM sb.messages WHERE entity = 'r' \gset
SELECT is(sb.reschedule('r', :'all', :'time'), 4::bigint, 'only messages that wait for a time are rescheduled');
SELECT is(string_agg(body || ':' || delivery_count, ' ' ORDER BY sequence_number), 'abandoned:1 undone:1 lapsed:1 later:0', 'and they keep their counts')
FROM sb.messages WHERE entity = 'r' AND state = 'scheduled' AND available_at = :'time';
SELECT ok(scheduled_at = :'time' AND expires_at = scheduled_at + '1 min', 'a time to live begins at the new time') FROM sb.messages WHERE entity = 'r' AND body = 'later';
SELECT is(sb.reschedule('r', numbers('r', 'abandoned lapsed'), '2000-01-01'), 2::bigint, 'a past time is now');
SELECT is(received('r'), 'abandoned:2 lapsed:2 active:1', 'a retry keeps its place');
SELECT sb.reschedule('r', numbers('r', 'undone'), clock_timestamp() + '20 ms');
SELECT is(body || delivery_count, 'undone2', 'a waiter hears of the new time') FROM sb.receive('r', wait => '30 s');
SELECT sb.reschedule('r', :'all');
SELECT is(body, 'later', 'no time is now') FROM sb.receive('r', wait => '30 s');

SELECT sb.send('t', 'published', delay => '1 h') AS n \gset
SELECT sb.edit('t', :n, 'mended'), sb.reschedule('t', ARRAY[:n]);
SELECT is(body, 'mended', 'both work on what a topic has scheduled') FROM sb.receive(:'c', wait => '30 s');

SELECT new_queue('s');
CALL put('s', 'a1 a2');
SELECT accept('s') AS session \gset
SELECT sb.abandon(lease('s', :'session'), delay => '1 h'), sb.close_session(:'session');
SELECT is(accept_all('s'), '', 'a delayed message holds its session back');
SELECT sb.reschedule('s', numbers('s', 'a1')), sb.edit('s', number('s', 'a1'), 'a0');
SELECT accept('s') AS session \gset
SELECT is(taken('s', :'session', mode => 'receive_and_delete'), 'a0:2 a2:1', 'until it is rescheduled, and an edit keeps the order');
SELECT sb.close_session(:'session');
SELECT eventually($$row_count('s')$$, '0', 'no ticket waits for the old time');

SELECT is(sb.audit(), 0::bigint, 'the audit repaired nothing');
SELECT * FROM finish();
