-- What queues, subscriptions and topics retain, and for how long.

\ir topic_helpers.psql

CREATE FUNCTION kept(path text) RETURNS text
RETURN (SELECT coalesce(string_agg(body || ':' || outcome, ' ' ORDER BY sequence_number), '')
        FROM sb.history WHERE entity = path);

CREATE FUNCTION rows_of(pattern text) RETURNS bigint
RETURN (SELECT count(*) FROM sb.finished_message WHERE body LIKE pattern);

-- Text that does not compress.
CREATE FUNCTION noise(bytes integer) RETURNS text
RETURN (SELECT left(string_agg(md5(n::text), ''), bytes) FROM generate_series(0, bytes / 32) n);

SELECT is(ARRAY(SELECT (attname, atttypid)::text FROM pg_attribute WHERE attrelid = 'sb.history'::regclass ORDER BY attnum),
          ARRAY(SELECT (attname, atttypid)::text FROM pg_attribute WHERE attrelid = 'sb.message'::regclass ORDER BY attnum)
          || '{"(outcome,25)", "(finished_at,1184)", "(finished_by,25)"}'::text[],
          'the view has the columns of a message, and three more');

SELECT sb.create_queue('plain'), sb.send('plain', 'forgotten'), take('plain');
SELECT is((SELECT count(*) FROM sb.finished_message), 0::bigint, 'with no retain, nothing is kept');

-- Each way of finishing.
SELECT sb.create_queue('q', retain => '1 day');
SELECT sb.send('q', body) FROM unnest('{completed, batched, deleted, deferred, moved, purged}'::text[]) body;
SELECT sb.abandon(lock_next('q'), error => 'not yet');
SELECT sb.complete(lock_next('q'));
SELECT sb.complete_batch(ARRAY[lock_next('q')]);
SELECT sb.receive('q', mode => 'receive_and_delete');
SELECT sb.defer(lock_next('q')) AS deferred \gset
SELECT sb.receive_deferred('q', ARRAY[:deferred::bigint], 'receive_and_delete');
SELECT sb.move('q', 'plain', max_messages => 1);
SELECT sb.send('q', 'scheduled', delay => '1 h');
SELECT sb.purge('q');
SELECT sb.send('q', 'expired', ttl => '1 ms');
CALL eventually($$kept('q')$$,
    'completed:completed batched:completed deleted:completed deferred:completed moved:moved purged:purged scheduled:purged expired:expired',
    'whatever removes a message for good leaves its outcome');
SELECT results_eq($$SELECT delivery_count, last_error, finished_by FROM sb.history
                    WHERE body IN ('completed', 'deleted', 'purged', 'expired') ORDER BY sequence_number$$,
    $$VALUES (2, 'not yet', current_user::text COLLATE "default"), (1, NULL, current_user), (0, NULL, current_user), (0, NULL, NULL)$$,
    'with its deliveries, its last error and the role that removed it');
SELECT ok(bool_and(finished_at BETWEEN enqueued_at AND clock_timestamp()), 'and the time') FROM sb.history;

-- What lives on is not finished.
SELECT sb.create_queue('d', retain => '1 day'), sb.send('d', 'letter'), sb.dead_letter(lock_next('d'), 'why');
SELECT sb.redrive('d/$deadletterqueue'), sb.dead_letter(lock_next('d'), 'again');
SELECT sb.cancel_scheduled('d', sb.send('d', 'withdrawn', delay => '1 h'));
SELECT sb.create_queue('relay', retain => '1 day', forward_to => 'plain'), sb.send('relay', 'passing');
SELECT is((SELECT count(*) FROM sb.history WHERE entity <> 'q'), 0::bigint,
    'dead-lettering, a redrive, a forward and a cancellation leave no row');
SELECT take('d/$deadletterqueue');
SELECT results_eq($$SELECT entity, dead_letter_reason, outcome FROM sb.history WHERE body = 'letter'$$,
    $$VALUES ('d/$deadletterqueue', 'again', 'completed')$$, 'a dead letter finishes under its own path');

SELECT sb.create_queue('tx', retain => '1 day'), sb.send('tx', 'm');
BEGIN;
SAVEPOINT before;
SELECT take('tx') AS taken \gset
SELECT kept('tx') AS seen \gset
ROLLBACK TO before;
COMMIT;
SELECT is(:'seen'::text, 'm:completed', 'a transaction sees what it has finished');
SELECT is(kept('tx') || held('tx'), 'm', 'and a rollback takes that back');

SELECT sb.send('tx', 'n');
BEGIN;
SELECT sb.receive('tx', 2);
SELECT sb.receive('tx', 2);
ROLLBACK;
SELECT sb.send('tx', 'last');
CALL eventually($$sb.move('tx', 'plain', ARRAY[(stored('m')).sequence_number])$$, '1', 'one that was rolled back is moved');
CALL eventually($$sb.purge('tx', before => (stored('last')).enqueued_at)$$, '1', 'and one is purged');
SELECT bag_eq($$SELECT outcome, delivery_count FROM sb.history WHERE entity = 'tx'$$, $$VALUES ('moved', 2), ('purged', 1)$$,
    'with the deliveries that only shared memory had counted');

-- Every column, at each size at which content is stored in another way.
SELECT sb.create_queue('sizes', retain => '1 day'), sb.create_topic('wide', retain => '1 day');
SELECT sb.create_subscription('wide', name, retain => '1 day') FROM unnest('{a, b}'::text[]) name;
SELECT sb.create_rule('wide/subscriptions/b', '$Default', action => 'SET seen = TRUE', or_replace => true);
SELECT count(sb.send(entity, CASE WHEN NOT is_binary THEN noise(bytes) END,
                     body_bytes => CASE WHEN is_binary THEN noise(bytes)::bytea END,
                     correlation_id => noise(least(bytes, 30000)), session_id => 's', subject => 'subject',
                     content_type => 'type', to_address => 'to', reply_to => 'reply', reply_to_session_id => 'rs',
                     partition_key => 's', properties => '{"n": 1}', property_types => '{"n": "double"}',
                     envelope => '\x00ff', ttl => '1 day'))
FROM unnest('{sizes, wide}'::text[]) entity, unnest('{0, 300, 1024, 1025, 3000, 100000}'::integer[]) bytes,
     unnest('{f, t}'::boolean[]) is_binary;
CREATE TABLE received AS
SELECT m.* FROM unnest('{sizes, wide/subscriptions/a, wide/subscriptions/b}'::text[]) path,
                sb.receive(path, 100, mode => 'receive_and_delete') m;
CREATE VIEW differences AS
SELECT to_jsonb(r) - 'state' FROM received r
EXCEPT SELECT to_jsonb(h) - '{state, outcome, finished_at, finished_by}'::text[] FROM sb.history h;
SELECT is((SELECT count(*) FROM received), 36::bigint, 'messages of all sizes are received');
SELECT is_empty('TABLE differences', 'and the history has each as it was delivered');
SELECT bag_eq($$SELECT message_id, body, body_bytes, properties, property_types, envelope, correlation_id, enqueued_sequence_number
                FROM sb.history WHERE entity = 'wide' AND outcome = 'published'$$,
              $$SELECT message_id, body, body_bytes, properties, property_types, envelope, correlation_id, enqueued_sequence_number
                FROM received WHERE entity = 'wide/subscriptions/a'$$,
    'the topic has each once, as it was sent');
SELECT is((SELECT count(*) FROM sb.history WHERE correlation_id = noise(bytes)), 8::bigint,
          format('a correlation id of %s bytes is found', bytes))
FROM unnest('{1024, 1025, 30000}'::integer[]) bytes;

SELECT sb.alter_entity(path, reset => '{retain}') FROM unnest('{wide, wide/subscriptions/a}'::text[]) path;
DELETE FROM received WHERE entity = 'wide/subscriptions/a';
CALL eventually($$SELECT count(*) FROM sb.published_message$$, '0', 'the topic lets go of its messages');
SELECT is_empty('TABLE differences', 'which stay whole in the history of a subscription');
SELECT sb.drop_entity('wide'), sb.alter_entity('sizes', retain => '1 ms');
CALL eventually($$SELECT count(*) FROM sb.shared_body$$, '0', 'content is freed with the last row that has it');

-- Topics.
SELECT sb.create_topic('t', retain => '1 day', duplicate_window => '1 h'), sb.create_queue('into', forward_to => 't');
SELECT sb.send('t', 'unrouted', 'id'), sb.send('t', 'duplicate', 'id'), sb.send('into', 'forwarded');
SELECT sb.send('t', 'purged', delay => '1 h'), sb.purge('t'), sb.send('t', 'due', delay => '1 ms');
CALL eventually($$kept('t')$$, 'unrouted:published forwarded:published due:published',
    'a topic retains what is published, whoever subscribes');

SELECT sb.create_queue('limited', retain => '1 day', max_size_bytes => 1000);
SELECT is(count(take('limited')), 20::bigint, 'history does not count toward a quota')
FROM (SELECT sb.send('limited', repeat('x', 300)) FROM generate_series(1, 20)) sent;

-- Trimming, of more rows than the worker deletes in one transaction.
SELECT sb.create_queue(name, retain => CASE name WHEN 'brief' THEN interval '50 ms' ELSE '100000 years' END,
                       duplicate_window => '1 day')
FROM unnest('{brief, lasting, shortened, reset, dropped}'::text[]) name;
SELECT count(sb.send(name, name, message_id => n::text))
FROM unnest('{brief, lasting, shortened, reset, dropped}'::text[]) name, generate_series(1, 1000) n;
SELECT sb.dead_letter(lock_next(name)), sb.purge(name), sb.purge(name || '/$deadletterqueue')
FROM unnest('{brief, lasting, shortened, reset, dropped}'::text[]) name;
CALL eventually($$rows_of('brief')$$, '0', 'the worker trims what is older than retain');
SELECT sb.send('brief', 'brief'), take('brief');
CALL eventually($$rows_of('brief')$$, '0', 'and comes back for more');
BEGIN;
SELECT sb.alter_entity('shortened', retain => '1 ms'), sb.alter_entity('reset', reset => '{retain}'), sb.drop_entity('dropped');
SELECT results_eq($$SELECT rows_of(name), (SELECT count(*) FROM sb.history WHERE body = name)
                    FROM unnest('{shortened, reset, dropped}'::text[]) name$$,
    $$SELECT 1000::bigint, 0::bigint FROM generate_series(1, 3)$$, 'the view hides what is yet to be trimmed');
COMMIT;
CALL eventually($$rows_of('shortened')$$, '0', 'shortening retain trims');
CALL eventually($$rows_of('reset')$$, '0', 'so does removing it');
CALL eventually($$rows_of('dropped')$$, '0', 'and a drop');
SELECT is((SELECT count(*) FROM sb.history WHERE body = 'lasting'), 1000::bigint, 'what is retained is left alone');

-- The highest number is not that of the message which finished last.
SELECT sb.create_queue('numbers', retain => '1 day'), sb.send('numbers', 'low'), sb.send('numbers', 'high') AS high \gset
SELECT lock_next('numbers') AS low_lock \gset
SELECT take('numbers');
SELECT sb.complete(:'low_lock');
SELECT setval('sb.sequence_number_seq', 1);
SELECT cmp_ok(sb.send('numbers'), '>', :high::bigint, 'a number in the history is not issued again');

SELECT is(sb.audit(), 0::bigint, 'the audit finds nothing');
SELECT * FROM finish();
