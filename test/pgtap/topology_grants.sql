-- Grants in a document, and the settings that an operator or a stream makes special.

\ir include/topology.psql

CREATE ROLE regress_shop;
CREATE ROLE "regress_Desk";
CREATE ROLE regress_team;
CREATE ROLE regress_deployer IN ROLE regress_team;

CREATE FUNCTION granting(grants text, entities text DEFAULT '{"entity": "shop/q", "kind": "queue"}') RETURNS text
RETURN format('{"grants": [%s], "entities": [%s]}', grants, entities);

CREATE FUNCTION grants() RETURNS text
RETURN (SELECT coalesce(string_agg(concat_ws(':', entity, replace(role, 'regress_', ''), rights), ' '
                                   ORDER BY entity COLLATE "C" NULLS FIRST, role COLLATE "C", rights), '') FROM sb.grants);

CREATE FUNCTION changes(document text, prune_prefix text DEFAULT NULL, dry_run boolean DEFAULT false) RETURNS text
RETURN (SELECT coalesce(string_agg(concat_ws(' ', entity, replace(change, 'regress_', '')), '; '), '')
        FROM sb.apply_topology(document, prune_prefix, dry_run));

CREATE PROCEDURE start_over() LANGUAGE sql AS $$
    SELECT sb.revoke(rights, role, entity) FROM sb.grants;
    CALL drop_everything();
$$;

SELECT granting('{"entity": "Shop~Q", "role": "regress_shop", "rights": "Send, listen"},
                 {"entity": "shop/q", "role": "regress_shop", "rights": "send"},
                 {"entity": null, "role": "regress_Desk", "rights": "peek"}') AS document \gset
\set expected 'granted peek to Desk; shop/q created; shop/q granted listen to shop; shop/q granted send to shop'
SELECT is(changes(:'document', dry_run => true), :'expected', 'a dry run lists each right');
SELECT is(grants() || paths(), '', 'and grants none');
SELECT is(changes(:'document'), :'expected', 'a real run lists the same');
SELECT is(grants(), 'Desk:peek shop/q:shop:listen shop/q:shop:send', 'and grants them');
SELECT is(changes(:'document', ''), '', 'a second changes nothing');

SELECT sb.create_queue('brief', temporary => true), sb.grant('send', 'public', 'brief'), sb.export_topology() AS export \gset
SELECT is(sb.export_topology() -> 'grants',
    '[{"entity": null, "role": "regress_Desk", "rights": "peek"}, {"entity": "shop/q", "role": "regress_shop", "rights": "listen"},
      {"entity": "shop/q", "role": "regress_shop", "rights": "send"}]', 'the export has the grants on what lasts');
CALL start_over();
SELECT is(sb.export_topology(), '{"entities": []}', 'and no such key if there are none');
SELECT changes(:'export');
SELECT is(sb.export_topology(), :'export', 'an export applies to an empty database');

-- Pruning
SELECT sb.create_queue('other'), sb.create_queue('shop/old');
SELECT count(sb.grant('send', 'public', entity)) FROM sb.entities;
SELECT is(changes(granting('')), '', 'without a prefix nothing is revoked');
SELECT throws_ok(format($$SELECT changes(%L, 'shop/')$$, granting('{"entity": "shop/old", "role": "public", "rights": "send"}')),
    '22023', '$.grants[0]: "shop/old" has a grant, but would be pruned', 'a listed grant needs its entity');
SELECT is(changes(listing('{"entity": "shop/q", "kind": "queue"}'), 'shop/', true), 'shop/old dropped', 'a document without grants revokes none');
SELECT is(changes(:'document', 'shop/', true), 'shop/old dropped; shop/q revoked send from public', 'one with grants revokes the unlisted');
SELECT ok(sb.has_right('send', 'shop/q', 'public'), 'though not in a dry run');
SELECT changes(granting(''), 'shop/');
SELECT is(grants(), 'Desk:peek other:public:send', 'and only under the prefix');
SELECT is(changes(granting(''), ''), 'revoked peek from Desk; other dropped', 'the empty prefix covers the namespace');

-- Mistakes
SELECT throws_ok(format('SELECT changes(%L, NULL, %L)', granting('{"role": "public", "rights": "peek"}, ' || entry), dry_run),
                 state::char(5), '$.grants[1]' || message, entry)
FROM (VALUES
    ('"send"', '22023', ': expected an object, found string'),
    ('{"role": "public"}', '22023', ': "rights" is missing or empty'),
    ('{"rights": "send"}', '22023', ': "role" is missing or empty'),
    ('{"queue": "shop/q", "role": "public", "rights": "send"}', '22023', ': unknown key "queue"'),
    ('{"entity": "", "role": "public", "rights": "send"}', '22023', '.entity: the path is empty'),
    ('{"role": "public", "rights": ["send"]}', '22023', '.rights: expected a single value, found array'),
    ('{"role": "public", "rights": "send, read"}', '22023', '.rights: unknown right "read"'),
    ('{"role": "regress_desk", "rights": "send"}', '42704', ': role "regress_desk" does not exist'),
    ('{"entity": "absent", "role": "public", "rights": "send"}', 'SB001', ': entity "absent" does not exist'),
    ('{"entity": "shop/q", "role": "public", "rights": "create"}', '22023', ': the right "create" applies only to the namespace'),
    ('{"entity": "shop/q/$deadletterqueue", "role": "public", "rights": "peek"}', 'SB010', ': a dead-letter queue has no rights of its own')
) cases (entry, state, message), unnest('{false, true}'::boolean[]) dry_run;
SELECT is(grants(), '', 'none of them has granted anything');

-- A deployer who is no administrator
CALL start_over();
SELECT sb.create_queue('theirs'), sb.create_queue('shared'), sb.create_topic('open'), sb.create_subscription('open', 's');
SELECT sb.grant('create', 'regress_team'), sb.grant('listen', 'regress_deployer', 'theirs'), sb.grant('send', 'regress_shop', 'theirs'),
       sb.grant('manage', 'regress_team', 'shared'), sb.grant('manage', 'regress_shop', 'shared'),
       sb.grant('manage', 'public', 'open'), sb.grant('peek', 'regress_shop', 'open'), sb.grant('peek', 'regress_shop', 'open/subscriptions/s');
SET ROLE regress_deployer;
SELECT throws_ok(format('SELECT changes(%L)', granting(entry)), '42501', NULL, 'it cannot list ' || entry)
FROM unnest(ARRAY['{"role": "regress_deployer", "rights": "manage"}',
                  '{"role": "regress_shop", "rights": "create"}',
                  '{"entity": "theirs", "role": "regress_deployer", "rights": "manage"}',
                  '{"entity": "theirs", "role": "public", "rights": "listen"}',
                  '{"entity": "theirs", "role": "regress_shop", "rights": "send"}']) entry;
SELECT is(jsonb_path_query_array(sb.export_topology(), '$.grants.entity'), '["open", "open", "open/subscriptions/s", "shared", "shared"]',
    'it exports the grants on what it manages');
SELECT granting('{"entity": "shop/q", "role": "regress_shop", "rights": "send"}',
                '{"entity": "shop/q", "kind": "queue"}, {"entity": "shared", "kind": "queue"}') AS document \gset
SELECT is(changes(:'document'), 'shop/q created; shop/q granted send to shop', 'it grants rights on what it makes');
SELECT is(changes(:'document', 'sh'), 'shared revoked manage from shop', 'pruning spares the rights by which it deploys');
SELECT is(changes(granting('', '{"entity": "open/subscriptions/s", "kind": "subscription"}'), 'open'),
    'open revoked manage from public; open revoked peek from shop; open/subscriptions/s revoked peek from shop', 'but not those of public');
RESET ROLE;
SELECT is(grants(), 'team:create shared:team:manage shop/q:deployer:manage shop/q:shop:send theirs:deployer:listen theirs:shop:send',
    'the rest is as it was');
CALL start_over();

-- Settings
SELECT listing('{"entity": "q", "kind": "queue", "max_rate": 0.000001, "retain": "P7D"}, {"entity": "t", "kind": "topic", "retain": "1 hour"},
                {"entity": "t/subscriptions/a", "kind": "subscription", "stream": true, "max_rate": "1e9"},
                {"entity": "t/subscriptions/b", "kind": "subscription", "paused": true, "max_rate": 0.30000000000000004}') AS document \gset
SET extra_float_digits = 0;
SELECT changes(:'document');
SELECT is(changes(:'document'), '', 'a rate is the same however it is written or printed');
SELECT sb.export_topology() AS export \gset
SELECT is(changes(:'export'), '', 'in an export too');
CALL drop_everything();
SELECT changes(:'export');
SELECT results_eq('SELECT paused, max_rate, retain, stream FROM sb.entities ORDER BY entity',
    $$VALUES (false, 1e-6::float8, interval '7 days', NULL), (NULL, NULL, '1 hour', NULL), (false, 1e9, NULL, true), (true, 0.30000000000000004, NULL, false)$$,
    'which carries all four settings');
SELECT sb.alter_entity('q', paused => true);
SELECT is(changes(:'export'), '', 'an earlier export does not end a pause');
SELECT alike(sb.topology_diagram(), '%"q<br>paused<br>%', 'which the diagram shows');
SELECT is(changes(listing('{"entity": "q", "kind": "queue", "max_rate": 5}')), 'q altered: max_rate 0.000001 -> 5, retain P7D -> none',
    'the other settings follow the document');
SELECT ok((entity('q')).paused, 'and the pause outlasts their change');
SELECT is(changes(listing('{"entity": "q", "kind": "queue", "paused": false}')), 'q altered: paused true -> false, max_rate 5 -> none',
    'a document that says so ends it');
SELECT is(changes(listing('{"entity": "t/subscriptions/a", "kind": "subscription", "stream": true}')),
    't/subscriptions/a altered: max_rate 1000000000 -> none', 'a stream can be altered');
SELECT throws_like(format('SELECT changes(%L)', listing('{"entity": "t/subscriptions/a", "kind": "subscription"}')),
    '$.entities[0]: cannot change stream of %', 'but stays a stream');

SELECT * FROM finish();
DROP ROLE regress_shop, "regress_Desk", regress_deployer, regress_team;
