-- Input that would cost far more than its size is refused at a stated limit, on every way in.
\ir include/topology.psql

SELECT sb.create_queue('q') AS a, sb.create_topic('t') AS b, sb.create_subscription('t', 's') AS c, sb.send('q', 'held') AS d \gset
SELECT lock_token FROM sb.receive('q') \gset

CREATE FUNCTION members(count integer, value text) RETURNS jsonb
RETURN (SELECT jsonb_object_agg('p' || n, value::jsonb) FROM generate_series(1, count) n);

-- Returns the error, or "accepted".  Either way the call is undone.
CREATE FUNCTION outcome(call text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    hint text;
BEGIN
    EXECUTE 'SELECT ' || call;
    RAISE 'accepted';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RETURN CASE WHEN SQLERRM = 'accepted' THEN SQLERRM WHEN hint = '' THEN 'no hint: ' || SQLERRM ELSE SQLSTATE || ' ' || SQLERRM END;
END
$$;

CREATE FUNCTION with_rule(members text) RETURNS text
RETURN format('sb.apply_topology(%L)', listing(format(
    '{"entity": "t/subscriptions/s", "kind": "subscription", "rules": [{"name": "r", %s}]}', members)));

-- Numbers
CREATE TABLE ways (state, call) AS VALUES
    ('SB008', $$sb.send('q', properties => '{"n": #}')$$),
    ('SB008', $$sb.send_batch('q', '{a}'::text[], properties => '{"n": #}')$$),
    ('SB008', $$sb.explain_route('t', properties => '{"n": #}')$$),
    ('SB008', format($$sb.abandon(%L, properties => '{"n": #}')$$, :'lock_token')),
    ('SB008', format($$sb.defer(%L, properties => '{"n": #}')$$, :'lock_token')),
    ('SB008', format($$sb.dead_letter(%L, properties => '{"n": #}')$$, :'lock_token')),
    ('22023', $$sb.create_rule('t/subscriptions/s', 'r', action => 'SET a = @n', parameters => '{"n": #}')$$),
    ('22023', $$sb.create_subscription('t', 'new', correlation => '{"properties": {"n": #}}')$$),
    ('22023', with_rule('"parameters": {"n": #}')),
    ('22023', with_rule('"body_filter": "$.a == #"'));
INSERT INTO ways
SELECT '22023', format($$sb.create_rule('t/subscriptions/s', 'r', body_filter => %L)$$, path)
FROM unnest(ARRAY['# < $.a', '$.a == 1 || !($.b * -(1 + #) == 1)', 'exists($.a.b ? (@ > #))', '$[0, 1 to #] == 1', '$[#] == 1',
                  '($.a ? (@ == #)) like_regex "x"', '($.a == #) is unknown']) path;

SELECT matches(outcome(replace(call, '#', number)), format('^%s .* too many digits$', state), replace(call, '#', number))
FROM ways, unnest('{1e500, -1e500, 1e-501, 0e-501, 1e131071}'::text[]) number;
SELECT is(outcome(replace(call, '#', number)), 'accepted', replace(call, '#', number))
FROM ways, unnest('{9.9e499, -1e-500, 1.7976931348623157e308, 2.2250738585072014e-308}'::text[]) number;

SELECT matches(outcome(call), expected, left(call, 100))
FROM (VALUES
    ($$sb.send('q', properties => members(3000, '1e131071'))$$, '^SB008 .* too many digits'),
    (format($$sb.abandon(%L, properties => members(20000, 'true'))$$, :'lock_token'), '^SB008 .* over the limit'),
    ($$sb.send('q', members(3000, '1e131071'))$$, '^SB008 message is too large'),
    ($$sb.send_batch('q', ARRAY[members(20000, '1e131071')])$$, '^SB008 message is too large'),
    ($$sb.send('q', members(3000, '1e400'))$$, '^accepted'),
    ($$sb.set_azure_options('q', '{"a": [1e131071]}')$$, '^22023 options must be'),
    ($$sb.set_authorization_rules('q', jsonb_build_array(jsonb_build_object('name', 'k', 'rights', repeat('send,', 100) || 'send')))$$,
     '^22023 invalid authorization rules'),
    ($$sb.alter_entity('q', reset => ARRAY[repeat('x', 10000)])$$, '^22023 unrecognized setting "x{200}x{200}"'),

    -- Rules
    ($$sb.create_rule('t/subscriptions/s', 'r', correlation => jsonb_build_object('properties', members(1000, '1')))$$, '^accepted'),
    ($$sb.create_rule('t/subscriptions/s', 'r', correlation => jsonb_build_object('properties', members(1001, '1')))$$,
     '^22023 correlation has more than 1000 properties'),
    ($$sb.create_subscription('t', 'new', correlation => jsonb_build_object('subject', repeat('x', 65536)))$$,
     '^22023 correlation is larger than 65536 bytes'),
    (with_rule(format('"correlation": {"properties": %s}', members(1001, '1'))), '^22023 \$.entities.0..rules.0.: correlation has more'),
    ($$sb.create_rule('t/subscriptions/s', 'r', body_filter => ('$[' || repeat('1,', 8180) || '1] == 1')::jsonpath)$$, '^accepted'),
    ($$sb.create_rule('t/subscriptions/s', 'r', body_filter => ('$[' || repeat('1,', 50000) || '1e600] == 1')::jsonpath)$$,
     '^22023 body_filter is longer'),

    -- Documents
    ($$sb.apply_topology(repeat(repeat(' ', 1024), 32 * 1024) || '1')$$, '^22023 document is larger than 32 MiB'),
    ($$sb.apply_topology(members(3000, '1e131071'))$$, '^22023 document is larger than 32 MiB'),
    ($$sb.apply_topology(to_json(repeat('x', 256 * 1024 + 1)))$$, '^22023 line 1: string is longer than 256 KiB'),
    ($$sb.apply_topology('[' || repeat('0,', 1500000) || '0]')$$, '^22023 document has more than 1500000 values')
) cases (call, expected);

SELECT is(applied(listing('{"entity": "spaced",   "kind": "queue", "metadata": "1e999  \"  a"}')), 'spaced created');
SELECT is((entity('spaced')).metadata, '1e999  "  a', 'what is inside a string is left alone');

-- What release 0.1.0 stored past these limits is still delivered.
SELECT sb.create_queue('far') AS a, sb.create_subscription('t', 'old', forward_to => 'far') AS b,
       sb.create_rule('t/subscriptions/old', 'copy', action => 'SET copy = 1') AS c,
       sb.create_queue('source', default_ttl => '1 day') AS d, sb.send('source', 'old', properties => '{"n": 1}') AS e \gset
UPDATE sb.stored_message SET properties = members(1001, '1e600') || '{"span": "295000 years"}', property_types = '{"span": "duration"}'
WHERE body = 'old';
UPDATE sb.stored_rule SET correlation = jsonb_build_object('properties', members(1001, '1e600')), filter = 'span = @span',
                          parameters = '{"n": 1e600, "span": "295000 years"}', property_types = '{"span": "duration"}'
WHERE name = 'copy';
UPDATE sb.stored_entity SET default_ttl = '101000 years' WHERE path = 'source';

SELECT is(count(sb.abandon(lock_token, properties => '{"tried": 1}')), 1::bigint, 'it is received and abandoned') FROM sb.receive('source');
SELECT is(count(sb.dead_letter(lock_token, 'old', properties => '{"tried": 2}')), 1::bigint, 'and dead-lettered') FROM sb.receive('source');
SELECT sb.alter_entity('source', forward_to => 't') AS a, sb.redrive('source/$deadletterqueue') AS b \gset
SELECT is(count(*), 2::bigint, 'and forwarded, also by the stored rule') FROM sb.receive('far', 10, wait => '1 min')
WHERE properties -> 'p1001' = '1e600';

SELECT * FROM finish();
