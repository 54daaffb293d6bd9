-- Exporting, and applying documents in the export's format.

\ir include/topology.psql

SELECT is(sb.export_topology(), '{"entities": []}', 'an empty namespace is exported');
SELECT is(applied(sb.export_topology()::text), '', 'and that can be applied');

-- Every setting and rule argument goes through an export.
SELECT sb.create_queue('plain'), sb.create_topic('fast', express => true, status => 'send_disabled'),
       sb.create_queue('full', lock_duration => '1.5 s', max_delivery_count => 3, retry_delay => '0', retry_delay_max => '36 h',
           default_ttl => '50000 years 1 mon -1 day', dead_letter_on_expiry => true, duplicate_window => '10 ms',
           forward_to => 'plain', forward_dead_letters_to => 'fast', max_size_bytes => 9007199254740993,
           max_message_bytes => 10, status => 'receive_disabled', metadata => E'"quoted" \'text\' // \\ /* ,]\n'),
       sb.create_queue('blank', metadata => ''),
       sb.create_subscription('fast', 'none', dead_letter_on_filter_error => false),
       sb.drop_rule('fast/subscriptions/none', '$Default'),
       sb.create_subscription('fast', 'many'),
       sb.create_rule('fast/subscriptions/many', 'Typed', filter => 'a = @whole AND b = @real AND c > @since',
           correlation => '{"subject": "", "properties": {"n": 0.10}}', body_filter => '$.total > 1.50 && $.x like_regex "^a"',
           action => 'SET half = @real / 2', parameters => '{"whole": 1, "real": 1.0, "since": "2030-01-01T00:00:00Z"}',
           property_types => '{"since": "timestamp"}') \g /dev/null

CREATE VIEW definitions AS
SELECT (to_jsonb(e) - '{created_at, updated_at}'::text[])::text FROM sb.entities e UNION ALL SELECT r::text FROM sb.rules r;
CREATE TABLE originals AS TABLE definitions;
SELECT sb.export_topology() AS export, row_versions() AS versions \gset

SELECT is(applied(:'export'), '', 'an export does not differ from its source');
SELECT is(row_versions(), :'versions', 'so applying it writes nothing');
SELECT is(:'export'::jsonb #> '{entities, -1}' ->> 'lock_duration', 'PT1M', 'durations are exported in ISO 8601');

CALL drop_everything();
SET intervalstyle = sql_standard;
SELECT is((SELECT count(*) FROM sb.apply_topology(:'export'::jsonb) WHERE change = 'created'), 6::bigint, 'jsonb is a document');
SELECT is(sb.export_topology()::text, :'export', 'the new export is the same, whatever the interval style');
RESET intervalstyle;
SELECT bag_eq('TABLE definitions', 'TABLE originals', 'and so are the views');
SELECT is_empty(format('SELECT * FROM sb.apply_topology(%L::%s)', :'export', type), type || ' is a document')
FROM unnest('{json, varchar}'::text[]) type;
SELECT is_empty(format($$SELECT * FROM sb.apply_topology(convert_to(%L, 'UTF8'))$$, :'export'), 'bytea is a document');

SELECT is(applied(replace(:'export', '"real": 1.0', '"real": 1')), 'fast/subscriptions/many altered: rule Typed replaced',
    'a parameter that changes only its type is a change');
CALL drop_everything();

-- Settings
SELECT is(applied(listing('{"Entity": "/Q", "KIND": "Queue", "max_delivery_count": "3", "default_ttl": "1 day", "metadata": null}')),
    'q created', 'keys and words have any case');
SELECT sb.send('q', 'kept'), sb.alter_entity('q', status => 'disabled') \g /dev/null
SELECT is(applied(listing('{"entity": "q", "kind": "queue", "max_delivery_count": 3, "default_ttl": "PT24H", "lock_duration": "60s"}')),
    '', 'other spellings of the same values are no change');
SELECT is(applied(listing('{"entity": "q", "kind": "queue", "lock_duration": "PT5S"}')),
    'q altered: lock_duration PT1M -> PT5S, max_delivery_count 3 -> 10, default_ttl P1D -> none', 'what is left out is reset');
SELECT results_eq('SELECT lock_duration, max_delivery_count, default_ttl, status, body FROM sb.entities JOIN sb.messages USING (entity)',
    $$VALUES ('5 s'::interval, 10, NULL::interval, 'disabled', 'kept')$$, 'but the status and the messages stay');
SELECT is(applied(listing('{"entity": "q", "kind": "queue", "status": "Active"}')),
    'q altered: lock_duration PT5S -> PT1M, status disabled -> active', 'a status that is given is set');
SELECT sb.export_topology() AS export, sb.alter_entity('q', status => 'disabled') \gset
SELECT is(applied(:'export'), '', 'an export does not enable what was disabled after it');
CALL drop_everything();

-- Rules
CREATE FUNCTION with_rules(rules text) RETURNS text
RETURN applied(listing('{"entity": "t/subscriptions/s", "kind": "subscription", "rules": ' || rules || '}, {"entity": "t", "kind": "topic"}'));

SELECT is(with_rules('[{"name": "a", "filter": "x = 1"}, {"name": "b", "body_filter": "$.x==2"}]'),
    't created; t/subscriptions/s created', 'a subscription may come before its topic');
SELECT is(rule_names('t/subscriptions/s'), 'a b', 'it has only the listed rules');
SELECT is(with_rules('[{"name": "b", "body_filter": "$.x == 2", "action": null}, {"name": "a", "filter": "x = 1"}]'), '', 'in any order');
SELECT is(with_rules('[{"name": "B", "body_filter": "$.x == 2"}, {"name": "c"}]'),
    't/subscriptions/s altered: rule a dropped, rule B replaced, rule c added', 'rules are brought to the list');
SELECT is(rule_names('t/subscriptions/s'), 'B c', 'with their spelling');
SELECT with_rules('[]') \g /dev/null
SELECT is(rule_names('t/subscriptions/s'), '', 'an empty list is no rules');
SELECT is(with_rules('null'), 't/subscriptions/s altered: rule $Default added', 'no list is $Default');
SELECT with_rules('[{"name": "$Default", "filter": "x = 1"}]') \g /dev/null
SELECT is(applied(listing('{"entity": "t/subscriptions/s", "kind": "subscription", "max_delivery_count": 2,
                            "rules": [{"name": "$Default", "filter": "x = 1"}]}')),
    't/subscriptions/s altered: max_delivery_count 10 -> 2', 'a subscription can be listed without its topic');
SELECT is((SELECT filter FROM sb.rules), 'x = 1', 'and a change of its settings keeps its $Default filter');
CALL drop_everything();

-- Forwards
CREATE FUNCTION with_forwards(VARIADIC pairs text[]) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM applied(listing(string_agg(format('{"entity": "%s", "kind": "queue", "forward_to": "%s"}', left(pair, 1), substr(pair, 2)), ',')))
    FROM unnest(pairs) pair;
    RETURN (SELECT string_agg(concat(entity, forward_to), ' ' ORDER BY entity) FROM sb.entities);
END
$$;

SELECT is(with_forwards('aB', 'b'), 'ab b', 'a destination may come later');
SELECT is(with_forwards('ba', 'a'), 'a ba', 'a forward can be turned round');
SELECT is(with_forwards('ac', 'cd', 'de', 'ec'), 'ac ba cd de ec', 'new entities can form a cycle');
SELECT sb.drop_entity('d') \g /dev/null
SELECT is(applied(sb.export_topology()::text), '', 'a broken forward does not fail a deploy that leaves it alone');
CALL drop_everything();

-- Dry runs and failures
SELECT sb.create_queue('old'), sb.create_queue('q'), sb.create_topic('t'), sb.create_subscription('t', 's') \g /dev/null
SELECT row_versions() AS versions, $${"entity": "new", "kind": "queue"}, {"entity": "q", "kind": "queue", "forward_to": "new"},
    {"entity": "t/subscriptions/s", "kind": "subscription", "rules": []}$$ AS entities \gset

SELECT throws_ok(format($$SELECT applied(%L, '', %L)$$, listing(:'entities' || ', {"entity": "z", "kind": "queue", "forward_to": "nowhere"}'), dry_run),
    'SB001', '$.entities[3]: entity "nowhere" does not exist', 'a late mistake fails, with dry_run ' || dry_run)
FROM unnest('{true, false}'::boolean[]) dry_run;
SELECT applied(listing(:'entities'), '', dry_run => true) AS foreseen \gset
SELECT is(row_versions(), :'versions', 'neither that nor a dry run changes anything');
SELECT is(:'foreseen'::text, 'new created; old dropped; q altered: forward_to none -> new; t/subscriptions/s altered: rule $Default dropped',
    'a dry run reports the changes');
SELECT is(applied(listing(:'entities'), ''), :'foreseen', 'as the real run does');
CALL drop_everything();

-- Many entities, in one transaction and on default settings
SELECT is(count(*), 2001::bigint, 'thousands of entities are created')
FROM sb.apply_topology(listing('{"entity": "t", "kind": "topic"}' || (
    SELECT string_agg(format(', {"entity": "t/subscriptions/s%s", "kind": "subscription", "forward_to": "q%1$s",
                                 "rules": [{"name": "r", "filter": "n = %1$s"}]}, {"entity": "q%1$s", "kind": "queue"}', n), '')
    FROM generate_series(1, 1000) n)));
SELECT sb.send('t', 'm', properties => '{"n": 777}') \g /dev/null
SELECT is((SELECT entity FROM sb.messages), 'q777', 'and they route');
SELECT cmp_ok((SELECT max(ctid) FROM sb.stored_entity), '<', '(100,0)'::tid, 'without a version of the topic for each');

SELECT * FROM finish();
