-- A role exports, draws and changes only what it manages.

\ir include/topology.psql

-- It may read the counts of every entity.
CREATE ROLE regress_sbmsg_team IN ROLE pg_read_all_stats;
GRANT ALL ON ALL TABLES IN SCHEMA public TO regress_sbmsg_team;
SELECT sb.create_queue('secret'), sb.create_queue('readable'), sb.create_topic('news'),
       sb.create_subscription('news', 'theirs', filter => 'secret = 1'), sb.create_subscription('news', 'ours'),
       sb.grant('create', 'regress_sbmsg_team'), sb.grant('listen', 'regress_sbmsg_team', 'readable'),
       sb.grant('listen', 'regress_sbmsg_team', 'news'), sb.grant('manage', 'regress_sbmsg_team', 'news/subscriptions/ours'),
       sb.send('readable'), sb.send('secret') \g /dev/null
SET ROLE regress_sbmsg_team;

SELECT is(applied(listing('{"entity": "a", "kind": "queue", "forward_to": "b"}, {"entity": "b", "kind": "topic"},
                           {"entity": "b/subscriptions/s", "kind": "subscription", "rules": [{"name": "r"}]}')),
    'a created; b created; b/subscriptions/s created', 'the right to create is enough for new entities');
SELECT is(jsonb_path_query_array(sb.export_topology(), '$.entities.entity'), '["a", "b", "b/subscriptions/s", "news/subscriptions/ours"]',
    'the export has what the role manages');
SELECT is(applied(sb.export_topology()::text, ''), '', 'pruning passes over the rest');
SELECT unalike(sb.topology_diagram(), '%' || hidden || '%', 'the diagram does not show ' || hidden)
FROM unnest('{secret, readable, theirs}'::text[]) hidden;
SELECT alike(sb.topology_diagram(), '%>"news<br>not shown"]%', 'of a subscription''s topic it shows only the name, even if it may read it');

SELECT throws_ok(format('SELECT applied(%L, NULL, %L)', listing(entry), dry_run), '42501', NULL, format('%s is refused, with dry_run %s', what, dry_run))
FROM (VALUES ('listing another''s queue, even as it is', '{"entity": "secret", "kind": "queue"}'),
             ('changing a queue that it only reads', '{"entity": "readable", "kind": "queue", "metadata": "x"}'),
             ('a forward to another''s queue', '{"entity": "a", "kind": "queue", "forward_to": "secret"}'),
             ('a subscription to another''s topic', '{"entity": "news/subscriptions/new", "kind": "subscription"}')) cases (what, entry),
     unnest('{false, true}'::boolean[]) dry_run;

SELECT is(applied(listing(''), ''), 'a dropped; b dropped; b/subscriptions/s dropped; news/subscriptions/ours dropped', 'it prunes its own');
RESET ROLE;
SELECT is(paths(), 'news news/subscriptions/theirs readable secret', 'and nothing else');

-- Nothing is looked up on the caller's search_path.
CREATE SCHEMA decoys;
CREATE FUNCTION decoys.trap(text, text) RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN RAISE 'decoy called'; END $$;
CREATE OPERATOR decoys.= (FUNCTION = decoys.trap, LEFTARG = text, RIGHTARG = text);
CREATE FUNCTION decoys.lower(text) RETURNS boolean RETURN decoys.trap('', '');
SELECT lives_ok($$SET LOCAL search_path = decoys, pg_catalog;
                  SELECT sb.apply_topology(sb.export_topology()), sb.topology_diagram();
                  RESET search_path$$, 'the search_path plays no part');

SELECT * FROM finish();
DROP OWNED BY regress_sbmsg_team;
DROP ROLE regress_sbmsg_team;
