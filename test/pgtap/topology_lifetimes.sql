-- Topologies and the settings that concern sessions, idleness and connections.

\ir include/topology.psql

SELECT sb.create_queue('sessions', requires_session => true, auto_delete_on_idle => '1 day'),
       sb.create_topic('t'), sb.create_subscription('t', 'single', shared => false),
       sb.create_subscription('t', 'passing', durable => false),
       sb.create_queue('scratch', temporary => true),
       sb.create_topic('chat', temporary => true), sb.create_subscription('chat', 's') \g /dev/null
SELECT sb.export_topology() AS export \gset

SELECT is(jsonb_path_query_array(:'export', '$.entities.entity'), '["sessions", "t", "t/subscriptions/single"]',
    'only lasting entities are exported');
SELECT is(applied(:'export', ''), '', 'and only they are pruned');
SELECT throws_like($$SELECT applied(listing('{"entity": "scratch", "kind": "queue"}'))$$,
    '$.entities[0]: cannot change temporary %', 'a document cannot take over a temporary queue');
SELECT throws_like($$SELECT applied(listing('{"entity": "q", "kind": "queue", "temporary": true}'))$$,
    '$.entities[0]: unknown key "temporary"', 'or make one');
SELECT throws_like($$SELECT applied(listing('{"entity": "sessions", "kind": "queue"}'))$$,
    '$.entities[0]: cannot change requires_session %', 'or change what is fixed at creation');

SELECT sb.drop_entity('t/subscriptions/single'), sb.send('t') \g /dev/null
SELECT throws_ok($$SELECT applied(listing(''), 't')$$, 'SB010', 'cannot prune subscription "t/subscriptions/passing" because it holds messages',
    'a topic is not pruned with the messages of a non-durable subscription');

SELECT sb.set_session_state(session_token, 'state') FROM sb.accept_session('sessions', 'a') \g /dev/null
SELECT is(applied(listing(''), 'sessions'), 'sessions dropped', 'a session''s lock and state are not messages');

CALL drop_everything();
SELECT applied(:'export') \g /dev/null
SELECT results_eq('SELECT requires_session, auto_delete_on_idle, shared FROM sb.entities ORDER BY entity',
    $$VALUES (true, '1 day'::interval, NULL::boolean), (NULL, NULL, NULL), (false, NULL, false)$$, 'their settings are carried over');
CALL drop_everything();

SELECT config($$"Queues": [{"Name": "a", "Properties": {"RequiresSession": true, "AutoDeleteOnIdle": "PT5M"}},
                           {"Name": "b", "Properties": {"RequiresSession": false, "AutoDeleteOnIdle": "P10675199DT2H48M5.4775807S"}},
                           {"Name": "c", "Properties": {"ForwardTo": "b", "AutoDeleteOnIdle": "PT5M"}}]$$) AS file \gset
SELECT applied(:'file') \g /dev/null
SELECT results_eq('SELECT requires_session, auto_delete_on_idle FROM sb.entities ORDER BY entity',
    $$VALUES (true, '5 min'::interval), (false, NULL), (false, NULL)$$, 'the emulator''s keys for them are read');
SELECT is(applied(:'file'), '', 'an idle time that a forward cancels is not a change each time');

SELECT * FROM finish();
