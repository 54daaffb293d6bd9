-- Temporary entities and the four kinds of subscription, one connection at a time.
\ir include/queue.psql
SELECT no_plan();

CREATE FUNCTION is_gone(path text, description text) RETURNS text LANGUAGE sql AS $$
    SELECT refuses(format('sb.alter_entity(%L)', path), 'SB001', description);
$$;
CREATE FUNCTION copies(topic text, body text) RETURNS integer LANGUAGE sql AS $$
    SELECT copies FROM sb.send_batch(topic, ARRAY[body]);
$$;

SELECT sb.create_queue(temporary => true) AS queue, sb.create_topic(temporary => true) AS topic \gset
SELECT matches(path, '^temporary/[0-9a-f-]{36}$', 'a name is generated') FROM unnest(ARRAY[:'queue', :'topic']) path;
SELECT isnt(:'queue'::text, sb.create_queue(temporary => true), 'a new one each time');
SELECT is(sb.create_queue('Named', temporary => true), 'named', 'or can be given');
SELECT is(sb.create_queue('named', temporary => true, max_delivery_count => 1, or_replace => true), 'named', 'and redefined');
SELECT results_eq(format('SELECT kind, temporary FROM sb.entities WHERE entity IN (%L, %L) ORDER BY 1', :'queue', :'topic'),
    $$VALUES ('queue', true), ('topic', true)$$, 'the view shows what is temporary');

CALL fill('named', 'a b');
SELECT sb.abandon(token('named'));
SELECT is(received('named') || ' ' || received('named/$deadletterqueue'), 'b:1 a:1', 'a temporary queue works like any other');
SELECT sb.create_subscription(:'topic', 'red', filter => $$colour = 'red'$$) AS red \gset
SELECT sb.send(:'topic', colour, properties => jsonb_build_object('colour', colour)) FROM unnest('{red, blue}'::text[]) colour;
SELECT is(received(:'red'), 'red:1', 'and so does a temporary topic');

BEGIN;
SELECT sb.create_queue('undone', temporary => true);
ROLLBACK;
SELECT is_gone('undone', 'a rollback undoes the creation');
BEGIN;
SELECT sb.drop_entity('named');
ROLLBACK;
SELECT lives_ok($$SELECT sb.receive('named')$$, 'a rolled-back drop leaves the queue with its owner');
SELECT sb.drop_entity('named');
SELECT is_gone('named', 'a temporary queue can be dropped early');

-- More than a connection keeps track of before it forgets the dropped ones.
SELECT count(sb.drop_entity(sb.create_queue(temporary => true))) FROM generate_series(1, 100);
BEGIN;
SELECT count(sb.create_queue(temporary => true)) FROM generate_series(1, 100);
ROLLBACK;
SELECT count(sb.create_queue('many/' || n, temporary => true)) FROM generate_series(1, 200) n;
SELECT lives_ok($$SELECT sb.receive(entity) FROM sb.entities WHERE temporary AND kind = 'queue'$$, 'a connection can own many');

SELECT sb.reset_hints();
VACUUM FULL sb.stored_entity, sb.stored_message;
GRANT CONNECT ON DATABASE :"DBNAME" TO PUBLIC;
SELECT lives_ok(format('SELECT sb.receive(%L)', :'queue'), 'maintenance leaves them with their owner');

SELECT sb.create_topic('t');
SELECT sb.create_subscription('t', name, shared => shared, durable => durable)
FROM (VALUES ('shared-durable', NULL, NULL), ('unshared-durable', false, true),
             ('shared-passing', true, false), ('unshared-passing', false, false)) kinds (name, shared, durable);
CREATE VIEW kinds AS
SELECT entity, shared, durable, temporary FROM sb.entities WHERE entity LIKE 't/%' ORDER BY shared, durable;
SELECT results_eq('SELECT shared, durable, temporary FROM kinds',
    'VALUES (false, false, NULL::boolean), (false, true, NULL), (true, false, NULL), (true, true, NULL)',
    'a subscription is shared and durable by default');
SELECT is(copies('t', 'a'), 4, 'all four kinds collect while their creator is there');
SELECT is(received(entity, mode => 'receive_and_delete'), 'a:1', entity || ' delivers') FROM kinds;

SELECT copies('t', 'b');
SELECT token('t/subscriptions/shared-passing') AS token \gset
SELECT sb.detach(entity) FROM kinds;
SELECT is(copies('t', 'c'), 2, 'only the durable ones collect with no consumer');
SELECT is_gone('t/subscriptions/' || name, name || ' ends with its last consumer')
FROM unnest('{shared-passing, unshared-passing}'::text[]) name;
SELECT lock_is_lost(:'token', 'a lock ends with its subscription');
SELECT lives_ok($$SELECT sb.detach('t/subscriptions/unshared-durable')$$, 'a detach by no consumer does nothing');
SELECT is(received('t/subscriptions/' || name), 'b:1 c:1', name || ' has kept its messages')
FROM unnest('{shared-durable, unshared-durable}'::text[]) name;

SELECT sb.create_subscription('t', 'shared-passing', filter => 'n = 1');
SELECT is(stored('t/subscriptions/shared-passing'), '', 'the name is free at once, for any kind, and inherits no message');
SELECT results_eq($$SELECT filter FROM sb.rules WHERE entity LIKE '%/shared-passing'$$, $$VALUES ('n = 1')$$, 'nor a rule');

SELECT sb.create_topic('small', max_size_bytes => 3000), sb.create_subscription('small', 's', durable => false);
SELECT copies('small', repeat('x', 2000));
SELECT refuses($$copies('small', repeat('x', 2000))$$, 'SB009', 'a subscription that is not durable fills its topic');
SELECT sb.detach('small/subscriptions/s');
SELECT sb.create_subscription('small', 's', durable => false);
SELECT is(copies('small', repeat('x', 2000)), 1, 'until it ends');

-- A forwarding source has no idle time.
SELECT sb.create_queue('target'), sb.create_queue('source', auto_delete_on_idle => '1 h');
CREATE FUNCTION idle_time(path text) RETURNS interval LANGUAGE sql RETURN (SELECT auto_delete_on_idle FROM sb.entities WHERE entity = path);
SELECT sb.alter_entity('source', forward_dead_letters_to => 'target');
SELECT is(idle_time('source'), '1 h', 'forwarding dead letters leaves the idle time alone');
SELECT sb.alter_entity('source', forward_to => 'target');
SELECT is(idle_time('source'), NULL, 'forward_to clears it');
SELECT sb.alter_entity('source', auto_delete_on_idle => '1 h');
SELECT is(idle_time('source'), NULL, 'and keeps it clear');
SELECT sb.alter_entity('source', reset => '{forward_to}');
SELECT is(idle_time('source'), NULL, 'it does not return when the forward goes');
SELECT sb.create_subscription('t', 'source', auto_delete_on_idle => '1 h', forward_to => 'target');
SELECT is(idle_time('t/subscriptions/source'), NULL, 'the same at creation, and for a subscription');

SELECT sb.alter_entity('source', forward_to => :'queue');
SELECT sb.send('source', 'in time');
SELECT is(received(:'queue'), 'in time:1', 'a temporary queue can be a destination');

SELECT is(sb.audit(), 0::bigint, 'the audit repaired nothing');
SELECT * FROM finish();
