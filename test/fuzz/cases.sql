-- Runs the cases in test/data, both directly and through the index.

CREATE TABLE cases (c jsonb);
\copy cases FROM PROGRAM 'cat test/data/*-cases.jsonl' (FORMAT csv, QUOTE E'\x01', DELIMITER E'\x02')

-- The cases call the field to_address "to".
CREATE FUNCTION fields_of(sys jsonb) RETURNS jsonb
RETURN jsonb_strip_nulls(sys - 'to' || jsonb_build_object('to_address', sys->'to'));

-- The result of a case, in the form of its "expect".
CREATE FUNCTION result_of(c jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
	rule rule := rule(c->>'filter', c->'correlation', (c->>'body_filter')::jsonpath, c->>'action',
		c->'parameters', c->'property_types');
	message message := message(c->'user', c->'user_types', fields_of(c->'sys'), convert_to(c->>'body', 'UTF8'));
	copy record;
BEGIN
	CASE left(refusal(rule), 5)
		WHEN '42601' THEN RETURN '"syntax_error"';
		WHEN '22023' THEN RETURN '"invalid_rule"';
		ELSE SELECT * INTO STRICT copy FROM run(rule, message);
	END CASE;
	IF NOT (SELECT offered @> (matched || failed) FROM candidates(ARRAY[rule], message)) THEN
		RETURN '"passed over by the index"';
	ELSIF copy.outcome = 'error' THEN
		RETURN '"eval_error"';
	ELSIF copy.outcome = 'no match' OR rule.action IS NULL THEN
		RETURN to_jsonb(copy.outcome = 'match');
	END IF;

	PERFORM expect(copy.properties->>'RuleName', 'the rule');
	RETURN jsonb_build_object('user', copy.properties - 'RuleName') || jsonb_strip_nulls(jsonb_build_object(
		'sys', coalesce(copy.fields - 'to_address', '{}') || jsonb_build_object('to', copy.fields->'to_address'),
		'user_types', copy.property_types));
END $$;

-- As text, where 3 and 3.0 differ.
SELECT expect(string_agg(format('%s gave %s', c->>'id', result), E'\n'), 'NULL')
FROM cases, result_of(c) AS result
WHERE result::text IS DISTINCT FROM (c->'expect')::text;

SELECT expect(count(*) > 124 AND count(*) = count(DISTINCT c->'id'), 'true') FROM cases;
