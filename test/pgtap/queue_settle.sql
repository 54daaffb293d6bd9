-- Receiving in both modes, and every settlement.
\ir include/queue.psql
SELECT no_plan();

SELECT sb.create_queue('modes'), sb.create_queue('other');
SELECT is(received('modes'), '', 'an empty queue gives no rows');
CALL fill('modes', 'a b c d e');
SELECT is(received('other'), '', 'a queue does not give the messages of another');
SELECT clock_timestamp() AS before \gset
CREATE TABLE first AS SELECT * FROM sb.receive('modes');
SELECT results_eq('SELECT entity, body, state, delivery_count FROM first', $$VALUES ('modes', 'a', 'locked', 1)$$,
    'by default a receive locks the oldest message');
SELECT ok(locked_until - interval '1min' BETWEEN :'before' AND clock_timestamp(), 'for lock_duration') FROM first;
SELECT is((m.locked_until, locked_by), (f.locked_until, pg_backend_pid()), 'the view shows the lock and its holder')
FROM sb.messages m JOIN first f USING (sequence_number);
SELECT is(received('modes', 2, 'receive_and_delete'), 'b:1 c:1', 'receive_and_delete passes over a locked message');
SELECT is(stored('modes'), 'a:locked d:active e:active', 'and removes what it returns');
SELECT is(received('modes'), 'd:1 e:1', 'a receive returns fewer than asked rather than wait');
SELECT is(received('modes'), '', 'locked messages are hidden');

SELECT sb.complete(lock_token) FROM first;
SELECT is(stored('modes'), 'd:locked e:locked', 'complete removes its message alone');
SELECT lock_is_lost(lock_token, 'completed') FROM first;

SELECT sb.create_queue('batch');
CALL fill('batch', 'a b c');
CALL fill('other', 'x');
SELECT token('batch') AS a, token('batch') AS b, token('batch') AS c, token('other') AS x \gset
SELECT sb.abandon(:'b');
SELECT is(sb.complete_batch(ARRAY[:'c', :'b', :'x', :'a']::uuid[]), ARRAY[:'b'::uuid], 'complete_batch returns lost tokens');
SELECT is(stored('batch') || stored('other'), 'b:active', 'and completes the others, in any queue');
SELECT is(sb.complete_batch('{}'), '{}', 'an empty batch loses nothing');
SELECT token('batch') AS b \gset
SELECT sb.complete_batch(ARRAY[:'b', :'b']::uuid[]);
SELECT is(stored('batch'), '', 'a token may be repeated');

SELECT sb.create_queue('abandon');
SELECT sb.send('abandon', 'a', properties => '{"kept": 1, "changed": 2}',
               property_types => '{"kept": "int8", "changed": "int8"}') AS number \gset
CALL fill('abandon', 'b');
SELECT token('abandon') AS a \gset
SELECT sb.abandon(:'a', error => 'timeout', properties => '{"changed": "two", "added": 3}',
                  property_types => '{"added": "double"}');
SELECT lock_is_lost(:'a', 'abandoned');
CREATE TABLE second AS SELECT * FROM sb.receive('abandon');
SELECT is((sequence_number, delivery_count, last_error), (:number::bigint, 2, 'timeout'::text),
    'an abandoned message keeps its number and place, and is counted') FROM second;
SELECT is(properties, '{"kept": 1, "changed": "two", "added": 3}', 'abandon adds and overwrites properties') FROM second;
SELECT is(property_types, '{"kept": "int8", "added": "double"}', 'an overwritten property loses its type') FROM second;
SELECT isnt(lock_token, :'a', 'each delivery has a new token') FROM second;
SELECT lock_is_lost(:'a', 'received again');
SELECT sb.release(lock_token) FROM second;
SELECT lock_is_lost(lock_token, 'released') FROM second;
SELECT is(received('abandon'), 'a:2 b:1', 'a released message keeps its place, and is not counted');

SELECT sb.create_queue('growing');
SELECT sb.send('growing', 'a', properties => jsonb_build_object('a', x, 'b', x)) FROM repeat('x', 30000) x;
SELECT refuses($$sb.abandon(token('growing'), properties => jsonb_build_object('c', repeat('x', 30000)))$$,
    'SB008', 'a settlement cannot take the properties past their limit');

SELECT sb.create_queue('renew');
CALL fill('renew', 'a');
SELECT token('renew', '1h') AS a, clock_timestamp() AS before \gset
SELECT sb.renew_lock(:'a') AS until \gset
SELECT ok(:'until'::timestamptz - interval '1h' BETWEEN :'before' AND clock_timestamp(),
    'renewal runs from now, for as long as the lock was taken');
SELECT is((locked_until, delivery_count), (:'until'::timestamptz, 1), 'and is not a delivery') FROM sb.peek('renew');
SELECT ok(sb.renew_lock(:'a', '5h') > clock_timestamp() + interval '4h', 'renewal takes a duration');
SELECT ok(sb.renew_lock(:'a') < clock_timestamp() + interval '2h', 'which does not become the default');
SELECT sleep_past(sb.renew_lock(:'a', '10ms'));
SELECT lock_is_lost(:'a', 'lapsed, though nobody has taken the message');
SELECT is(sb.complete_batch(ARRAY[:'a'::uuid]), ARRAY[:'a'::uuid], 'complete_batch reports a lapsed lock');
SELECT is(stored('renew'), 'a:active', 'a lapsed lock shows as active');
SELECT results_eq($$SELECT delivery_count, sb.renew_lock(lock_token, '1h') > locked_until
                    FROM sb.receive('renew', lock_duration => '10ms')$$, 'VALUES (2, true)',
    'a lapsed lock counts as a delivery');
SELECT pg_sleep(0.02);
SELECT is(received('renew'), '', 'a renewed lock outlasts its first end');

SELECT sb.create_queue('altered', lock_duration => '1h');
CALL fill('altered', 'a b');
SELECT token('altered') AS a \gset
SELECT sb.alter_entity('altered', lock_duration => '10ms');
SELECT sleep_past(locked_until) FROM sb.receive('altered');
SELECT is(stored('altered'), 'a:locked b:active', 'a new lock_duration applies to later locks only');

SELECT sb.alter_entity('altered', status => 'send_disabled');
SELECT refuses($$sb.send('altered')$$, 'SB003', 'send_disabled refuses a send');
SELECT refuses($$sb.send_batch('altered', '{a}'::text[])$$, 'SB003', 'and a batch');
SELECT is(received('altered', mode => 'receive_and_delete'), 'b:2', 'but allows a receive');
SELECT sb.alter_entity('altered', status => 'receive_disabled');
SELECT lives_ok($$SELECT sb.send('altered', 'c')$$, 'receive_disabled allows a send');
SELECT refuses(call, 'SB003', 'receive_disabled refuses ' || split_part(call, '(', 1))
FROM unnest(ARRAY[$$sb.receive('altered')$$, $$sb.receive_deferred('altered', '{1}')$$,
                  $$sb.peek('altered')$$, format('sb.complete(%L)', :'a')]) call;
SELECT sb.alter_entity('altered', status => 'disabled');
SELECT refuses(format($$sb.%s('altered')$$, name), 'SB003', 'disabled refuses ' || name)
FROM unnest('{send, receive}'::text[]) name;
SELECT sb.alter_entity('altered', status => 'active');
SELECT is(received('altered'), 'c:1', 'messages outlast a change of status');

SELECT is(sb.audit(), 0::bigint, 'the audit repairs nothing');
SELECT * FROM finish();
