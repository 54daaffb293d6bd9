-- What the cases in test/data cannot say: error texts, limits, and session settings.

-- Errors give their position, in characters.
SELECT expect(refusal(rule(E'größe = 1\n  AND é == 2')), '42601: syntax error in filter at line 2, column 9, near "=="');
SELECT expect(refusal(rule('a = 1 AND')), '42601: syntax error in filter at line 1, column 10, at end of input');
SELECT expect(refusal(rule('a = ''x')), '42601: unterminated string in filter at line 1, column 5, near "''x"');
SELECT expect(refusal(rule('left(a, 1) = ''x''')), '42601: unknown function in filter at line 1, column 1, near "left"');
SELECT expect(refusal(rule(action => 'SET x.y = 1')), '42601: unknown scope in action at line 1, column 5, near "x"');
SELECT expect(refusal(rule('a = @b')), '22023: parameter without a value in filter at line 1, column 5, near "@b"');
SELECT expect(outcome(rule('qty > 10'), message('{"qty": "25"}')), 'error: cannot compare string property "qty" with integer');

-- Nesting is limited to 200 levels.
SELECT expect(refusal(rule(before || repeat(opening, depth) || inside || repeat(closing, depth))),
	CASE WHEN depth = 200 THEN 'accepted' ELSE '22023: more than 200 levels%' END)
FROM unnest('{200, 201, 1200}'::int[]) AS depth,
	(VALUES ('', '(', 'a = 1', ')'), ('', 'NOT ', 'a = 1', ''), ('', 'a = 1 OR (', 'a = 1', ')'),
		('1 = ', '(', 'a', ')'), ('1 = ', '-', 'a', ''), ('1 = ', 'p(', 'a', ')'), ('1 = ', 'a+(', 'a', ')'))
	AS nesting (before, opening, inside, closing);

-- A flat chain is limited only by the 16 KiB of text.
SELECT expect(outcome(rule(filter), message('{"a": 1, "s": "x"}')), 'match')
FROM unnest(ARRAY[repeat('a=2 OR ', 2300) || 'a=1', repeat('(NOT a=-2)AND', 1200) || ' a=1',
	'a IN (' || repeat('2,', 8000) || '1)', repeat('a+', 8000) || 'a=8001', repeat('s+', 8000) || 's LIKE ''x%''',
	rpad('a=1', 16384)]) AS filter;
SELECT expect(refusal(rule(rpad('a=1', 16385))), '22023: filter is longer than 16384 bytes');
SELECT expect(refusal(rule(action => rpad('REMOVE a', 16385))), '22023: action is longer than 16384 bytes');
SELECT expect(refusal(rule(parameters => jsonb_build_object('a', repeat('x', 40000)))), '22023: parameters are too large');

-- Evaluation is bounded, and an action respects a message's limits.
SELECT expect(outcome(rule, message(jsonb_build_object('s', repeat('a', 30000)))), expected)
FROM (VALUES
	(rule(format('s LIKE %L', repeat('%a', 2000) || 'b')), 'no match'),
	(rule('s + s + s = s'), 'error: joined string is longer than 65536 bytes'),
	(rule(repeat('s + s = s OR ', 1000) || '1 = 1'), 'error: rule needs too much work%'),
	(rule(action => repeat('SET s = s + s;', 100)), 'error: joined string is longer%'),
	(rule(action => 'SET s = s + s'), 'error: property "s" takes 60001 bytes%'),
	(rule(action => 'SET t = s; SET u = s'), 'error: fields and properties take%'),
	(rule(action => 'SET t = s; SET u = s; REMOVE t'), 'match'),
	(rule(action => 'SET sys.SessionId = s'), 'error: session_id is longer than 128 characters')
) AS cases (rule, expected);

SELECT expect(matches_all(rule), expected)
FROM (VALUES (rule(), 'true'), (rule('1=1'), 'true'), (rule('2 > 1 + 0'), 'true'), (rule(action => 'REMOVE a'), 'true'),
	(rule('@a = 1', parameters => '{"a": 1}'), 'true'), (rule('1=0'), 'false'), (rule('NULL = NULL'), 'true'),
	(rule('1/0 = 1'), 'false'), (rule('a IS NULL'), 'false'), (rule('newid() <> newid()'), 'false'),
	(rule('1=1', correlation => '{"subject": "s"}'), 'false'), (rule('1=1', body_filter => '$ == 1'), 'false')
) AS cases (rule, expected);

-- What the broker sets.
SELECT expect(outcome(rule('sys.SequenceNumber = 7 AND sys.EnqueuedSequenceNumber = 7 AND sys.Size = 100
	AND sys.DeliveryCount = 1 AND sys.State = ''Active'' AND sys.DeadLetterSource IS NULL
	AND sys.LockToken = ''00000000-0000-0000-0000-000000000000'' AND sys.LockedUntilUtc = sys.ScheduledEnqueueTimeUtc
	AND '''' + sys.ScheduledEnqueueTimeUtc = ''0001-01-01T00:00:00+00:00'' AND sys.EnqueuedTimeUtc = @noon
	AND sys.ExpiresAtUtc - sys.EnqueuedTimeUtc = sys.TimeToLive AND '''' + sys.TimeToLive = ''PT1H''',
	parameters => '{"noon": "2000-01-01T12:00Z"}', property_types => '{"noon": "timestamp"}'), message()), 'match');
SELECT expect(ttl, '00:10:00') FROM run(rule(action => 'SET sys.TimeToLive = ''0:10:0'''), message());
SELECT expect(ttl, '01:00:00') FROM run(rule(action => 'SET a = 1'), message());
SELECT expect(count(DISTINCT fields->>'message_id'), '2') FROM run(rule(action => 'SET sys.MessageId = newid()'), message(), message());

-- What to_jsonb writes means the same under any settings, both the writer's and the reader's.
CREATE FUNCTION reads_as(value jsonb, type text, expected text) RETURNS void
RETURN expect(outcome(rule(format(''''' + v = %L', expected)),
	message(jsonb_build_object('v', value), jsonb_build_object('v', type))) || ' for ' || value::text, 'match%');

DO $$
DECLARE
	setting text;
BEGIN
	FOREACH setting IN ARRAY '{postgres, postgres_verbose, sql_standard, iso_8601}'::text[] LOOP
		PERFORM set_config('IntervalStyle', setting, true);
		PERFORM reads_as(to_jsonb(make_interval(days => -1, hours => -2)), 'duration', 'P-1DT-2H'),
			reads_as(to_jsonb(make_interval(days => -1, hours => 2)), 'duration', 'PT-22H'),
			reads_as(to_jsonb(make_interval(months => 13, secs => 0.5)), 'duration', 'P395DT0.5S'),
			reads_as(to_jsonb(make_interval()), 'duration', 'PT0S'),
			reads_as('"-1 2:00:00"', 'duration', 'P-1DT-2H');
	END LOOP;

	SET LOCAL DateStyle = 'German, DMY';
	FOREACH setting IN ARRAY '{UTC, Asia/Kathmandu, America/St_Johns}'::text[] LOOP
		PERFORM set_config('TimeZone', setting, true);
		PERFORM reads_as(to_jsonb(moment::timestamptz), 'timestamp', moment)
		FROM unnest(ARRAY['2030-01-02T03:04:05.678+00:00', '1800-01-01T00:00:00+00:00',
			'0044-03-15T12:00:00+00:00 BC', '12000-02-29T00:00:00+00:00', 'infinity']) AS moment;
		PERFORM reads_as('"2030-01-02 03:04"', 'timestamp', '2030-01-02T03:04:00+00:00'),
			expect(outcome(rule(body_filter => '$[0].datetime() == $[1].datetime()'),
				message(body => '["2030-01-02", "2030-01-02 00:00:00+00"]')), 'match'),
			expect(current_setting('TimeZone'), setting);
	END LOOP;
END $$;

SELECT reads_as(to_jsonb('\x00ff'::bytea), 'binary', 'AP8='),
	reads_as(to_jsonb(encode(repeat('abc', 40)::bytea, 'base64')), 'binary', repeat('YWJj', 40)),
	reads_as('"A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"', 'uuid', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'),
	reads_as('"1.02:03:04.5"', 'duration', 'P1DT2H3M4.5S'), reads_as('"2030-01-02T03:04:05.1234567-0130"', 'timestamp', '2030-01-02T04:34:05.123456+00:00'),
	reads_as('-128', 'byte', '-128'), reads_as('255.0', 'uint8', '255'), reads_as('18446744073709551615', 'uint64', '18446744073709551615'),
	reads_as('9.90', 'decimal', '9.90'), reads_as(to_jsonb('-inf'::float8), 'float', '-Infinity'), reads_as('"é"', 'char', 'é');

SELECT expect(refusal(message(jsonb_build_object('v', value), jsonb_build_object('v', type))) || ' ' || value::text,
	format('22023: value of "v" is not a valid %s %%', type))
FROM jsonb_each('{
		"string": [1, true], "char": ["", "ab"], "boolean": ["true", 1], "int8": [128, -129, 1.5, "1"], "ushort": [-1, 65536],
		"int": [2147483648], "long": [9223372036854775808, 1e400], "uint64": [-1, 18446744073709551616, 0.5, 1.5],
		"float": [1e39, "1.5"], "double": [1e309, "nan", true], "decimal": [1e40, 1e-41, "1"],
		"timestamp": ["now", "today", "01/02/2030", "2030-02-30", "2030-13-01", "2030-01-01T25:00", "2030-01-01T00:00 EST",
			"2030-01-01T00:00+16", "999999-01-01", "0000-01-01", "", 0],
		"duration": ["soon", "infinity", "300000 years", "", 5], "uuid": ["a0eebc99", "g0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", 1],
		"binary": ["\\x0", "\\xzz", "A", "A A=", 1]
	}') AS misfits (type, examples), jsonb_array_elements(examples) AS value;

SELECT expect(refusal(message('[1]')), '22023: properties must be a JSON object'),
	expect(refusal(message('1')), '22023: properties must be a JSON object'),
	expect(refusal(message('{"a": 1, "bb": {}, "ccc": 2}')), '22023: "bb" in properties cannot be an array or an object'),
	expect(refusal(message('{"a": 1}', '{"a": "integer64"}')), '22023: property_types gives "a" an unknown type'),
	expect(refusal(message('{"a": 1}', '{"a": null}')), '22023: property_types gives "a" an unknown type'),
	expect(refusal(message(NULL, '{"a": "int"}')), '22023: property_types names "a", which is not in properties');

SELECT expect(size_of(message('{"ab": "cde", "f": true}', fields => '{"subject": "é"}')), '8'),
	expect(refusal(message(fields => jsonb_build_object('message_id', repeat('é', 128)))), 'accepted'),
	expect(refusal(message(fields => jsonb_build_object('partition_key', repeat('x', 129)))), '22023: partition_key is longer%'),
	expect(refusal(message(fields => jsonb_build_object('subject', repeat('x', 32769)))), 'SB008: subject takes%'),
	expect(size_of(message(jsonb_build_object('a', repeat('x', 32767), 'b', repeat('x', 32767)))), '65536'),
	expect(refusal(message(jsonb_build_object('a', repeat('x', 32768)))), 'SB008: property "a" takes 32769 bytes%'),
	expect(refusal(message(jsonb_build_object('a', repeat('x', 32767), 'b', repeat('x', 32767)), fields => '{"subject": "s"}')),
		'SB008: fields and properties take 65537 bytes%');

SELECT expect(properties, '{"a": "x", "b": 2, "c": 4, "d": 5}'), expect(property_types, '{"b": "int", "c": "long"}')
FROM merged(message('{"a": 1, "b": 2, "c": 3}', '{"a": "int", "b": "int", "c": "int"}'), message('{"a": "x", "c": 4, "d": 5}', '{"c": "long"}'));
SELECT expect(property_types, 'NULL') FROM merged(message('{"a": 1}', '{"a": "int"}'), message('{"a": 2}'));
SELECT expect(properties, 'NULL') FROM merged(message('{}', '{}'), message());

-- No body raises an error.
SELECT expect(parse_json(body), 'NULL'), expect(outcome(rule(body_filter => 'exists($)'), message(body => body)), 'no match')
FROM unnest(ARRAY['', '{', '1 2', '"\\u0000"', '"\\ud83d"', '"\377"', '1\000', '1e131072', '[1e-16384]', '1e99999999999999999999',
	repeat('[', 1000000)::bytea, (repeat('[', 1001) || repeat(']', 1001))::bytea, repeat('9', 131073)::bytea]::bytea[]) AS body;
SELECT expect(parse_json(body::bytea) = body::jsonb, 'true')
FROM unnest(ARRAY[' {"é": [1, null]} ', '1e131071', '1e-16383', repeat('[', 1000) || repeat(']', 1000)]) AS body;
SELECT expect(outcome(rule(body_filter => '$.ceiling() > 0'), message(body => (repeat('9', 131072) || '.5')::bytea)), 'error: value overflows%');
