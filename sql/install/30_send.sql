CREATE FUNCTION sb.send(
    entity text,
    body anycompatible DEFAULT NULL::text,
    message_id text DEFAULT NULL,
    correlation_id text DEFAULT NULL,
    session_id text DEFAULT NULL,
    subject text DEFAULT NULL,
    content_type text DEFAULT NULL,
    to_address text DEFAULT NULL,
    reply_to text DEFAULT NULL,
    reply_to_session_id text DEFAULT NULL,
    partition_key text DEFAULT NULL,
    properties jsonb DEFAULT NULL,
    property_types jsonb DEFAULT NULL,
    ttl interval DEFAULT NULL,
    scheduled_at timestamptz DEFAULT NULL,
    delay interval DEFAULT NULL,
    via text DEFAULT NULL,
    envelope bytea DEFAULT NULL,
    body_bytes bytea DEFAULT NULL
) RETURNS bigint
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_send';

COMMENT ON FUNCTION sb.send IS 'Sends a message to a queue or topic and returns its sequence number';

CREATE FUNCTION sb.send_batch(
    entity text,
    bodies anycompatiblearray,
    message_ids text[] DEFAULT NULL,
    correlation_id text DEFAULT NULL,
    session_id text DEFAULT NULL,
    subject text DEFAULT NULL,
    content_type text DEFAULT NULL,
    to_address text DEFAULT NULL,
    reply_to text DEFAULT NULL,
    reply_to_session_id text DEFAULT NULL,
    partition_key text DEFAULT NULL,
    properties jsonb DEFAULT NULL,
    property_types jsonb DEFAULT NULL,
    ttl interval DEFAULT NULL,
    scheduled_at timestamptz DEFAULT NULL,
    delay interval DEFAULT NULL,
    via text DEFAULT NULL,
    envelope bytea DEFAULT NULL
) RETURNS TABLE (sequence_number bigint, message_id text, copies integer, duplicate boolean)
    LANGUAGE c ROWS 100 AS 'MODULE_PATHNAME', 'sbmsg_send_batch';

COMMENT ON FUNCTION sb.send_batch IS 'Sends one message for each body, in order';

CREATE FUNCTION sb.explain_route(
    entity text,
    body anycompatible DEFAULT NULL::text,
    message_id text DEFAULT NULL,
    correlation_id text DEFAULT NULL,
    session_id text DEFAULT NULL,
    subject text DEFAULT NULL,
    content_type text DEFAULT NULL,
    to_address text DEFAULT NULL,
    reply_to text DEFAULT NULL,
    reply_to_session_id text DEFAULT NULL,
    partition_key text DEFAULT NULL,
    properties jsonb DEFAULT NULL,
    property_types jsonb DEFAULT NULL,
    ttl interval DEFAULT NULL,
    scheduled_at timestamptz DEFAULT NULL,
    delay interval DEFAULT NULL,
    via text DEFAULT NULL,
    envelope bytea DEFAULT NULL,
    body_bytes bytea DEFAULT NULL
) RETURNS TABLE (destination text, path text[], rule text, outcome text, reason text, description text)
    LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'sbmsg_explain_route';

COMMENT ON FUNCTION sb.explain_route IS 'Shows where a send would go, and why, without sending';

CREATE FUNCTION sb.cancel_scheduled(entity text, sequence_number bigint) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_cancel_scheduled';

COMMENT ON FUNCTION sb.cancel_scheduled IS 'Deletes a scheduled message before it becomes active';

-- The gateway schedules within an AMQP transaction in two steps, since its client is told
-- the sequence numbers before the commit.
CREATE FUNCTION sb._reserve_numbers(entity text, count integer) RETURNS TABLE (sequence_number bigint, ticket bytea)
    LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'sbmsg_reserve_numbers';

COMMENT ON FUNCTION sb._reserve_numbers IS 'Internal: draws sequence numbers for messages that are yet to be scheduled';

CREATE FUNCTION sb._send_reserved(
    entity text,
    ticket bytea,
    body text DEFAULT NULL,
    message_id text DEFAULT NULL,
    correlation_id text DEFAULT NULL,
    session_id text DEFAULT NULL,
    subject text DEFAULT NULL,
    content_type text DEFAULT NULL,
    to_address text DEFAULT NULL,
    reply_to text DEFAULT NULL,
    reply_to_session_id text DEFAULT NULL,
    partition_key text DEFAULT NULL,
    properties jsonb DEFAULT NULL,
    property_types jsonb DEFAULT NULL,
    ttl interval DEFAULT NULL,
    scheduled_at timestamptz DEFAULT NULL,
    envelope bytea DEFAULT NULL,
    body_bytes bytea DEFAULT NULL
) RETURNS bigint
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_send_reserved';

COMMENT ON FUNCTION sb._send_reserved IS 'Internal: schedules a message under a reserved sequence number';
