-- Making and dropping handlers, by hand and by a document.  The tests in t/ run them.

\ir include/topology.psql

CREATE ROLE regress_runner;
CREATE ROLE regress_stranger;
CREATE ROLE regress_manager IN ROLE regress_runner;

CREATE FUNCTION ship(sb.message) RETURNS integer RETURN 1;
CREATE PROCEDURE "Bill"(sb.message) LANGUAGE sql AS '';
CREATE FUNCTION many(sb.message) RETURNS SETOF integer LANGUAGE sql AS 'SELECT 1';
CREATE FUNCTION two(sb.message, integer DEFAULT 1) RETURNS integer RETURN 1;
CREATE FUNCTION pg_temp.brief(sb.message) RETURNS integer RETURN 1;

CREATE FUNCTION handlers() RETURNS text
RETURN (SELECT coalesce(string_agg(concat_ws(':', entity, routine, replace(role, 'regress_', ''), concurrency, timeout), ' '
                                   ORDER BY entity COLLATE "C"), '') FROM sb.handlers);

SELECT sb.create_queue('q'), sb.create_topic('t'), sb.create_queue('onward', forward_to => 'q'),
       sb.create_queue('replies', temporary => true), sb.create_subscription('t', 'mine', shared => false),
       sb.grant('listen', 'regress_runner'), sb.grant('manage', 'regress_manager', 'q') \g /dev/null

SELECT throws_ok('SELECT sb.create_handler(' || arguments || ')', sqlstate, NULL, arguments) FROM (VALUES
    ($$'missing', 'ship'$$, 'SB001'),
    ($$'t', 'ship'$$, 'SB010'),
    ($$'onward', 'ship'$$, 'SB010'),
    ($$'replies', 'ship'$$, 'SB010'),
    ($$'t/subscriptions/mine', 'ship'$$, 'SB010'),
    ($$'q', 'many'$$, '42P13'),
    ($$'q', 'two'$$, '42P13'),
    ($$'q', 'now'$$, '42P13'),
    ($$'q', 'pg_temp.brief'$$, '42P13'),
    ($$'q', 1::regproc$$, '42883'),
    ($$'q', NULL$$, '22023'),
    ($$'q', 'ship', concurrency => 0$$, '22023'),
    ($$'q', 'ship', concurrency => 1001$$, '22023'),
    ($$'q', 'ship', timeout => '0'$$, '22023'),
    ($$'q', 'ship', role => 'regress_nobody'$$, '42704'),
    ($$'q', 'ship', role => 'regress_stranger'$$, '42501')) refusals (arguments, sqlstate);
SELECT throws_ok($$SELECT sb.drop_handler('q')$$, 'SB001', NULL, 'there is no handler to drop');
SELECT lives_ok($$SELECT sb.drop_handler('q', if_exists => true), sb.drop_handler('missing', if_exists => true)$$, 'unless that is allowed');
SELECT is(sb.handler_session_token(), NULL, 'there is no session outside a routine');

SELECT user AS superuser \gset
SET ROLE regress_manager;
SELECT throws_like(format($$SELECT sb.create_handler('q', 'ship', role => %L)$$, :'superuser'),
                   'permission denied to create a handler that runs as role%', 'a manager cannot choose any role');
SELECT lives_ok($$SELECT sb.create_handler('q', 'ship', role => 'regress_runner'), sb.create_handler('q/$deadletterqueue', '"Bill"')$$,
                'but one that it can become, or its own');
SELECT throws_ok($$SELECT sb.create_handler('q', 'ship')$$, 'SB002', NULL, 'a mailbox has one handler');
SELECT sb.create_handler('q', 'ship', 3, 'regress_runner', '5 s', or_replace => true) \g /dev/null
RESET ROLE;
SELECT is(handlers(), 'q:ship:runner:3:00:00:05 q/$deadletterqueue:"Bill":manager:1', 'which can be replaced');

SELECT sb.export_topology() AS exported \gset
SELECT is(:'exported'::jsonb -> 'handlers',
          '[{"entity": "q", "routine": "public.ship", "role": "regress_runner", "concurrency": 3, "timeout": "PT5S"},
            {"entity": "q/$deadletterqueue", "routine": "public.\"Bill\"", "role": "regress_manager", "concurrency": 1}]',
          'an export lists the handlers');
SELECT is_empty(format('SELECT * FROM sb.apply_topology(%L::jsonb, %L)', :'exported', ''), 'and changes nothing');
SELECT sb.drop_entity('onward'), sb.drop_entity('q') \g /dev/null
SELECT is(handlers(), '', 'handlers go with their entity');
SELECT count(*) FROM sb.apply_topology(:'exported'::jsonb) \g /dev/null
SELECT is(sb.export_topology(), :'exported'::jsonb, 'and the export brings them back, after the grants that they need');

CREATE FUNCTION changes(handlers text, prune_prefix text DEFAULT NULL, dry_run boolean DEFAULT false) RETURNS text
RETURN (SELECT coalesce(string_agg(entity || ' ' || change, '; '), '')
        FROM sb.apply_topology(format('{"entities": [{"entity": "q", "kind": "queue"}], "handlers": %s}', handlers), prune_prefix, dry_run));

\set listed '[{"entity": "Q", "routine": "Public.Ship", "role": "regress_runner"}]'
SELECT is(changes(:'listed', 'q', dry_run => true),
          'q handler replaced: concurrency 3 -> 1, timeout PT5S -> none; q/$deadletterqueue handler dropped', 'a dry run lists the changes');
SELECT is(handlers(), 'q:ship:runner:3:00:00:05 q/$deadletterqueue:"Bill":manager:1', 'and makes none');
SELECT is(changes('null', 'q'), '', 'a document without handlers leaves them alone');
SELECT is(changes('[{"entity": "q", "routine": "public.ship", "concurrency": 3, "timeout": "5 s"}]', dry_run => true),
          'q handler replaced: role regress_runner -> ' || current_user, 'a role that is left out is the caller, and the deploy says so');
SELECT is(changes(:'listed'), 'q handler replaced: concurrency 3 -> 1, timeout PT5S -> none', 'one that does not prune leaves the unlisted alone');
SELECT is(changes(:'listed', 'q'), 'q/$deadletterqueue handler dropped', 'pruning drops those that are not listed');
SELECT is(handlers(), 'q:ship:runner:1', 'the rest are as listed');

SELECT throws_like(format('SELECT changes(%L, %L)', handlers, 'onward'), message, message) FROM (VALUES
    ('[{"entity": "q", "routine": "ship"}]', '$.handlers[0].routine: "ship" is not the qualified name%'),
    ('[{"entity": "q", "routine": "public.ship("}]', '$.handlers[0].routine: %'),
    ('[{"entity": "q", "routine": "public.missing"}]', '$.handlers[0]: function "public.missing(sb.message)" does not exist'),
    ('[{"entity": "q"}]', '$.handlers[0]: "routine" is missing%'),
    ('[{"entity": "q", "routine": "public.ship", "concurrency": 0}]', '$.handlers[0]: concurrency is out of range%'),
    ('[{"entity": "q", "routine": "a.b"}, {"entity": "Q", "routine": "a.b"}]', '$.handlers[1]: the handler of "q" is listed twice'),
    ('[{"entity": "onward/$deadletterqueue", "routine": "public.ship"}]', '%has a handler, but would be pruned')) refusals (handlers, message);

SELECT sb.create_subscription('t', 'stream', stream => true) \g /dev/null
SELECT throws_ok($$SELECT sb.create_handler('t/subscriptions/stream', 'ship', 2)$$, 'SB010', NULL, 'a stream has one worker');
SELECT throws_ok($$SELECT changes('[{"entity": "t/subscriptions/stream", "routine": "public.ship", "concurrency": 2}]')$$,
                 'SB010', NULL, 'in a document too');
SELECT lives_ok($$SELECT sb.create_handler('t/subscriptions/stream/$deadletterqueue', 'ship', 2)$$, 'but its dead letters may have more');

SELECT * FROM finish();
DROP ROLE regress_manager, regress_stranger, regress_runner;
