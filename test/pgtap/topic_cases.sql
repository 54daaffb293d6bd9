-- Every case in test/data, through sb.create_subscription and sb.send.

\ir topic_helpers.psql

CREATE TABLE cases (c jsonb);
\copy cases FROM PROGRAM 'cat test/data/*-cases.jsonl' (FORMAT csv, QUOTE E'\x01', DELIMITER E'\x02')

-- The result of a case, in the form of its "expect".
CREATE FUNCTION result_of(c jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    topic text := sb.create_topic(c->>'id');
    subscription text;
    sys jsonb := c->'sys';
    copy sb.message;
    fields jsonb;
BEGIN
    BEGIN
        subscription := sb.create_subscription(topic, 's', filter => c->>'filter', correlation => c->'correlation',
            body_filter => (c->>'body_filter')::jsonpath, action => c->>'action',
            parameters => c->'parameters', property_types => c->'property_types');
    EXCEPTION
        WHEN syntax_error THEN RETURN '"syntax_error"';
        WHEN invalid_parameter_value THEN RETURN '"invalid_rule"';
    END;

    PERFORM sb.send(topic, c->>'body', properties => c->'user', property_types => c->'user_types',
        message_id => sys->>'message_id', correlation_id => sys->>'correlation_id',
        session_id => sys->>'session_id', subject => sys->>'subject', content_type => sys->>'content_type',
        to_address => sys->>'to', reply_to => sys->>'reply_to',
        reply_to_session_id => sys->>'reply_to_session_id', partition_key => sys->>'partition_key');

    SELECT * INTO copy FROM sb.receive(subscription);
    IF EXISTS (SELECT FROM sb.peek(subscription || '/$deadletterqueue')) THEN
        RETURN CASE WHEN copy IS NULL THEN '"eval_error"' ELSE '"delivered and dead-lettered"' END;
    ELSIF copy IS NULL OR NOT c ? 'action' THEN
        RETURN to_jsonb(copy.lock_token IS NOT NULL);
    ELSIF copy.properties->>'RuleName' IS DISTINCT FROM '$Default' THEN
        RETURN '"no RuleName"';
    END IF;

    -- A send fills in a missing message id.
    fields := jsonb_build_object(
        'message_id', CASE WHEN sys ? 'message_id' OR c->'expect'->'sys' ? 'message_id' THEN copy.message_id END,
        'correlation_id', copy.correlation_id, 'session_id', copy.session_id, 'subject', copy.subject,
        'content_type', copy.content_type, 'to', copy.to_address, 'reply_to', copy.reply_to,
        'reply_to_session_id', copy.reply_to_session_id, 'partition_key', copy.partition_key);
    RETURN jsonb_build_object('user', copy.properties - 'RuleName')
        || jsonb_strip_nulls(jsonb_build_object('sys', fields, 'user_types', copy.property_types));
END $$;

SELECT cmp_ok(count(*), '>', 300::bigint, 'the cases were read') FROM cases;

-- As text, where 3 and 3.0 differ.
SELECT is(result_of(c)::text, (c->'expect')::text, c->>'id') FROM cases;

SELECT is(sb.audit(), 0::bigint, 'no hint needed repair');
SELECT * FROM finish();
