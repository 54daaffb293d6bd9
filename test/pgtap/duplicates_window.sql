-- How long an id is remembered, and how the worker frees the history.

\ir topic_helpers.psql

CREATE FUNCTION remembered(pattern text) RETURNS bigint
RETURN (SELECT count(*) FROM sb.accepted_id WHERE message_id LIKE pattern);

-- Inside a transaction, so that the worker cannot trim the id.
SELECT sb.create_queue('brief', duplicate_window => '10 ms');
BEGIN;
SELECT sb.send('brief', 'first', 'a'), pg_sleep(0.011);
SELECT sb.send('brief', 'second', 'a') AS second \gset
SELECT is(take('brief'), 'first second', 'an id is free after the window, trimmed or not');
SELECT sb.alter_entity('brief', duplicate_window => '1 hour');
SELECT is(sb.send('brief', 'third', 'a'), :second::bigint, 'and then belongs to the new message');
COMMIT;

SELECT sb.create_queue('q', duplicate_window => '1 hour');
SELECT sb.send('q', 'first', 'b');
SELECT accepted_at FROM sb.accepted_id WHERE message_id = 'b' \gset
SELECT sb.send('q', 'second', 'b');
SELECT is((SELECT accepted_at FROM sb.accepted_id WHERE message_id = 'b'), :'accepted_at',
    'a duplicate does not extend the window');
SELECT sb.alter_entity('q', duplicate_window => '10 ms'), pg_sleep(0.011);
SELECT sb.send('q', 'third', 'b');
SELECT is(take('q'), 'first third', 'a shorter window applies to ids already taken');

SELECT sb.create_queue('switched');
SELECT sb.send('switched', 'before', 'c');
SELECT sb.alter_entity('switched', duplicate_window => '1 hour');
SELECT sb.send('switched', 'on', 'c'), sb.send('switched', 'repeated', 'c');
SELECT sb.alter_entity('switched', reset => '{duplicate_window}');
SELECT sb.send('switched', 'off', 'c');
SELECT is(take('switched'), 'before on off', 'detection covers only the sends made while it is on');
CALL eventually($$remembered('c')$$, '0', 'turning it off frees the history');

-- One transaction, so that the worker cannot delete the history in between.
SELECT sb.create_queue('resumed', duplicate_window => '1 hour');
SELECT sb.send('resumed', 'committed', 'r1');
BEGIN;
SELECT sb.send('resumed', 'own', 'r2');
SELECT sb.alter_entity('resumed', reset => '{duplicate_window}');
SELECT sb.alter_entity('resumed', duplicate_window => '1 hour');
SELECT sb.send('resumed', 'first', 'r1'), sb.send('resumed', 'second', 'r2'), sb.send('resumed', 'repeat', 'r2');
COMMIT;
SELECT is(take('resumed'), 'committed own first second', 'turning it on again starts with no history');

-- More ids than the worker deletes in one transaction.
SELECT sb.create_topic('kept', duplicate_window => '1 hour'), sb.create_topic('trimmed', duplicate_window => '100 ms'),
       sb.create_topic('shortened', duplicate_window => '1 hour'), sb.create_queue('dropped', duplicate_window => '1 hour');
SELECT count(sb.send(entity, n, entity || n))
FROM unnest('{kept, trimmed, shortened, dropped}'::text[]) entity, generate_series(1, 2500) n;
SELECT sb.send('q', 'x', 'queued');
CALL eventually($$remembered('trimmed%')$$, '0', 'the worker trims a topic''s history');
CALL eventually($$remembered('queued')$$, '0', 'and a queue''s');
SELECT sb.send('trimmed', 'x', 'trimmed again');
CALL eventually($$remembered('trimmed%')$$, '0', 'and comes back for later ids');
SELECT sb.alter_entity('shortened', duplicate_window => '10 ms');
CALL eventually($$remembered('shortened%')$$, '0', 'or when the window is shortened');

SELECT sb.drop_entity('dropped'), sb.create_queue('dropped', duplicate_window => '1 hour');
SELECT sb.send('dropped', 'new', 'dropped1');
SELECT is(held('dropped'), 'new', 'a new queue of the same name starts afresh');
CALL eventually($$remembered('dropped%')$$, '1', 'the worker purges the old one''s history');
SELECT is(remembered('kept%'), 2500::bigint, 'ids inside their window are left alone');

SELECT * FROM finish();
