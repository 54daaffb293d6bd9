-- The columns from mailbox on are the same as in sb.published_message, and mean what they
-- do in sb.stored_message.
CREATE TABLE sb.finished_message (
    finished_at timestamptz NOT NULL,
    delivery_count integer NOT NULL,
    outcome text NOT NULL,
    finished_by text,
    mailbox bigint NOT NULL,
    sequence_number bigint NOT NULL,
    enqueued_sequence_number bigint NOT NULL,
    enqueued_at timestamptz NOT NULL,
    size integer NOT NULL,
    hop_count smallint NOT NULL,
    message_id text,
    body text,
    content_type text,
    properties jsonb,
    subject text,
    correlation_id text,
    body_bytes bytea,
    body_id bigint,
    expires_at timestamptz,
    session_id text,
    reply_to text,
    scheduled_at timestamptz,
    envelope bytea,
    property_types jsonb,
    to_address text,
    reply_to_session_id text,
    partition_key text,
    last_error text,
    dead_letter_reason text,
    dead_letter_description text,
    dead_letter_source text,
    PRIMARY KEY (mailbox, finished_at, sequence_number)
) USING heap WITH (
    autovacuum_vacuum_threshold = 10000,
    autovacuum_vacuum_scale_factor = 0.05,
    autovacuum_vacuum_cost_delay = 0,
    vacuum_truncate = false
);

CREATE INDEX finished_message_body ON sb.finished_message (body_id) WHERE body_id IS NOT NULL;

COMMENT ON TABLE sb.finished_message IS 'Internal: the finished messages that queues and subscriptions retain; read sb.history instead';
COMMENT ON INDEX sb.finished_message_pkey IS 'Internal: finished messages by age';
COMMENT ON INDEX sb.finished_message_body IS 'Internal: the finished messages that keep a shared body';
