-- Random rules and messages, from a small vocabulary so that they often meet.

CREATE FUNCTION pick(VARIADIC choices text[]) RETURNS text
RETURN choices[1 + floor(random() * cardinality(choices))];

-- {symbol} expands to one of its productions.  The first ones end soonest.
CREATE FUNCTION productions(symbol text) RETURNS text[] IMMUTABLE RETURN CASE symbol
	WHEN 'filter' THEN ARRAY['{equality}', '{equality} AND {condition}', '{condition} AND {equality}',
		'{equality} AND {equality} AND {condition}', '{equality} AND ({filter})', '{condition}',
		'JMS ''{selector}''', '{condition} AND JMS ''{selector}''', 'JMS ''{selector}'' AND {condition}']
	WHEN 'selector' THEN ARRAY['{name} = {small}', '{name} = {quoted}', '{name} {not} IN ({quoted}, {quoted})',
		'{selector} AND {selector}', '({selector} OR {selector})', 'NOT ({selector})', '{name}', '{term} >= {term}',
		'{term} = {term}', '{term} {not} BETWEEN {term} AND {term}', '{name} {not} LIKE {quoted}',
		'{name} IS {not} NULL', '{name} = NULL', '{name} <> TRUE', 'JMSMessageID LIKE {quoted}', 'JMSType = {quoted}']
	WHEN 'term' THEN ARRAY['{name}', '{small}', '{term} + {term}', '{term} / {term}', '{term} * {term}', '-({term})',
		'0x7fffffffffffffffL', '-9223372036854775808', '.5f', '1e308', 'JMSPriority', 'JMSTimestamp']
	WHEN 'quoted' THEN ARRAY[$$''x''$$, $$''a''$$, $$''%''$$, $$''é_''$$, $$''a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11''$$]
	WHEN 'equality' THEN ARRAY['{name} = {small}', '{property} = {constant}', '{constant} = {property}',
		'{name} IN ({small}, {small})', '{property} IN ({constant}, {constant}, {small})',
		'({equality} OR {equality})', 'sys.Label = {string}', '{property} = {nullish}', '{name} = {uuid}',
		'{name} IN ({uuid}, {nullish})']
	WHEN 'condition' THEN ARRAY['{name} {compare} {small}', '{equality}', '{value} {compare} {value}',
		'{constant} {compare} {constant}', '{condition} AND {condition}', '({condition} OR {condition})',
		'NOT {condition}', 'NOT ({condition})', '{property} IS {not} NULL', 'EXISTS({property})',
		'{value} {not} IN ({value}, {value})', '{property} {not} LIKE {string}',
		'{value} LIKE {value} ESCAPE {value}', '{name} LIKE {string} ESCAPE {string}', '{property} {compare} {nullish}',
		'{name} {compare} {uuid}']
	WHEN 'value' THEN ARRAY['{name}', '{property}', '{constant}', '{value} {operator} {value}',
		'{name} {operator} {constant}', '({value})', '-{value}', '+{value}', 'p({value})', 'property({string})']
	WHEN 'action' THEN ARRAY['SET {name} = {value}', 'SET {property} = {value}', 'REMOVE {property}',
		'SET {name} = newid()', '{action}; {action}', '{action} {action}']
	WHEN 'property' THEN ARRAY['{name}', '{name}', 'user.{name}', '[a]', '"b"', '[a]]]', '[]', 'sys.Label',
		'sys.{system}']
	WHEN 'system' THEN ARRAY['MessageId', 'To', 'TimeToLive', 'EnqueuedTimeUtc', 'ExpiresAtUtc', 'Size',
		'SequenceNumber', 'State', 'LockToken', 'LockedUntilUtc', 'ScheduledEnqueueTimeUtc', 'SessionId',
		'DeliveryCount', 'ViaPartitionKey', 'ForcePersistence', 'Nothing']
	WHEN 'nullish' THEN ARRAY['NULL', 'NULL', '@nothing', '{constant}']
	WHEN 'uuid' THEN ARRAY['''a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11''', '''A0EEBC999C0B4EF8BB6D6BB9BD380A11''',
		'''(00000000-0000-0000-0000-000000000000)''', '''a0eebc99''', '@id']
	WHEN 'name' THEN ARRAY['a', 'b', 'c', 'a', 'b', 'A', 'é', 'É']
	WHEN 'small' THEN ARRAY['1', '2', '1.0', '0']
	WHEN 'constant' THEN ARRAY['{small}', '{small}', '{string}', '{string}', 'TRUE', 'FALSE', 'NULL', '-1', '-0.0', '0.1',
		'9007199254740993', '9007199254740992.0', '9223372036854775807', '-9223372036854775808',
		'9223372036854775808.0', '1e308', '@time', '@span', '@id', '@bytes', '@exact', '@big', '@nan',
		'@octet', '{uuid}']
	WHEN 'string' THEN ARRAY['''x''', '''a''', '''x''', '''''', '''1''', '''%''', '''_''', '''é%''', '''%x%_''',
		'''é''', '''x''''''', '''2000-01-01''', '''0:10:0''', '''true''', '''True''', '''a0%''', '''1%''', '''%x''']
	WHEN 'compare' THEN ARRAY['=', '<>', '!=', '<', '<=', '>', '>=']
	WHEN 'operator' THEN ARRAY['+', '+', '-', '*', '/', '%']
	WHEN 'not' THEN ARRAY['', 'NOT']
	WHEN 'path' THEN ARRAY['{step} == {json}', '{step} > {step}', 'exists({step})', '{path} && {path}',
		'!({path})', '{step} like_regex "^x"', '({path}) is unknown']
	WHEN 'step' THEN ARRAY['$.a', '$', '{step}[*]', '{step}.**', '{step}.ceiling()', '{step}.double()',
		'{step}.datetime()', '{step}.datetime("DD-DD YYYY")', '{step}.keyvalue()', '({step} * {step})']
	WHEN 'json' THEN ARRAY['1', '"x"', 'true', 'null', '-1.5e3', '"2000-01-01"', '"2000-01-01 01:00:00+01"']
	WHEN 'body' THEN ARRAY['{json}', '{"a": {body}}', '{"a": {body}, "b": {body}}', '[{body}, {body}]', '[]',
		'1e131071', '1e131072', '1e-16383', '1.0e-16383', '0e99999999999', '"\u0000"', '"\ud83d\ude00"', '"\ud83d"']
END;

CREATE FUNCTION expand(symbol text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	result text := '{' || symbol || '}';
	expansions int := 0;
BEGIN
	LOOP
		symbol := substring(result FROM '\{([a-z]+)\}');
		EXIT WHEN symbol IS NULL;
		expansions := expansions + 1;
		result := overlay(result
			PLACING CASE WHEN expansions < 40 THEN pick(VARIADIC productions(symbol)) ELSE (productions(symbol))[1] END
			FROM strpos(result, '{' || symbol || '}') FOR length(symbol) + 2);
	END LOOP;
	RETURN result;
END $$;

-- Cuts, repeats or replaces a few pieces of a text.
CREATE FUNCTION mutate(original text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	at int;
BEGIN
	FOR edit IN 0 .. floor(random() * 3) LOOP
		at := 1 + floor(random() * (length(original) + 1));
		original := CASE floor(random() * 5)
			WHEN 0 THEN left(original, at)
			WHEN 1 THEN overlay(original PLACING '' FROM at FOR 1 + floor(random() * 3)::int)
			WHEN 2 THEN overlay(original PLACING repeat(substr(original, at, 1 + floor(random() * 8)::int),
				floor(power(300, random()))::int) FROM at FOR 0)
			WHEN 3 THEN overlay(original PLACING chr(1 + floor(random() * 127)::int) FROM at FOR 1)
			ELSE overlay(original PLACING pick('''', '"', '[', ']', '(', ')', '@', '.', 'e', '-', '9', ':', '\', ' ',
				'é', '‘', '漢', '😀', E'\n') FROM at FOR 0)
		END;
	END LOOP;
	RETURN original;
END $$;

-- Each is [value] or [value, type].  The first four are the commonest, and then the next five.
CREATE FUNCTION typed_values() RETURNS jsonb IMMUTABLE RETURN '[
	[1], [2], [1.0], [0], [null], ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "uuid"],
	["00000000-0000-0000-0000-000000000000", "uuid"], ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"],
	["A0EEBC999C0B4EF8BB6D6BB9BD380A11"],
	["x"], ["a"], ["é%"], [""], [true], [false], [-1], [0.1], [9007199254740992],
	[9007199254740993], [9223372036854775807], [-9223372036854775808], [9223372036854775808], [1e400],
	[1, "uint8"], [1, "double"], [0.1, "float"], [1.00, "decimal"], [0.1, "decimal"], [1e39, "decimal"],
	[18446744073709551615, "ulong"], ["NaN", "double"], ["-Infinity", "float"], ["x", "char"], ["x", "uri"],
	[null, "timestamp"], ["2000-01-01T12:00:00Z", "timestamp"], ["infinity", "timestamp"],
	["0044-03-15T12:00:00.123456789+00:19:32 BC", "timestamp"], ["294276-12-31 23:59:59", "timestamp"],
	["PT1H", "duration"], ["1.02:03:04.5", "duration"], ["-1 days +02:00:00", "duration"],
	["106751991 days", "duration"], ["AAE=", "binary"], ["\\x0001", "binary"], ["", "binary"]
]'::jsonb;

CREATE FUNCTION random_typed_value() RETURNS jsonb
RETURN typed_values()->floor(random() * CASE WHEN random() < 0.45 THEN 4 WHEN random() < 0.5 THEN 9
	ELSE jsonb_array_length(typed_values()) END)::int;

CREATE FUNCTION random_message(presence float = 0.7) RETURNS message LANGUAGE plpgsql AS $$
DECLARE
	result message := message('{}', '{}', '{}', convert_to(expand('body'), 'UTF8'));
	name text;
	value jsonb;
BEGIN
	FOREACH name IN ARRAY ARRAY['a', 'b', 'c', pick('A', 'B', 'x', 'y'), pick('é', 'É')] LOOP
		CONTINUE WHEN random() > presence;
		value := random_typed_value();
		result.properties := result.properties || jsonb_build_object(name, value->0);
		result.property_types := jsonb_strip_nulls(result.property_types || jsonb_build_object(name, value->1));
	END LOOP;
	IF random() < presence THEN
		result.fields := jsonb_build_object(pick('subject', 'subject', 'message_id'), pick('x', 'a', ''));
	END IF;
	RETURN result;
END $$;

CREATE FUNCTION random_messages(count int) RETURNS message[]
RETURN ARRAY(SELECT random_message() FROM generate_series(1, count));

-- It counts as stored, so that it compiles even with a mistake that a new rule may not have.
CREATE FUNCTION random_rule() RETURNS rule LANGUAGE plpgsql AS $$
DECLARE
	result rule := rule(
		parameters => '{"time": "2000-01-01T13:00:00+01:00", "span": "01:00:00", "bytes": "AAE=", "exact": 0.10,
			"id": "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", "big": 18446744073709551615, "nan": "NaN",
			"nothing": null, "octet": 200}',
		property_types => '{"time": "timestamp", "span": "duration", "bytes": "binary", "exact": "decimal",
			"id": "uuid", "nan": "double", "octet": "uint8"}',
		is_stored => true);
	sample message;
BEGIN
	IF random() < 0.3 THEN
		sample := random_message(0.25);
		result.correlation := nullif(sample.fields || jsonb_build_object('properties', jsonb_strip_nulls(sample.properties)),
			'{"properties": {}}');
		result.property_types := result.property_types || (SELECT coalesce(jsonb_object_agg(key, value), '{}')
			FROM jsonb_each(sample.property_types) WHERE sample.properties->>key IS NOT NULL);
	END IF;
	IF random() < (CASE WHEN result.correlation IS NULL THEN 0.9 ELSE 0.4 END) THEN
		result.filter := expand('filter');
	END IF;
	IF random() < 0.05 THEN
		result.body_filter := expand('path');
	END IF;
	RETURN result;
END $$;
