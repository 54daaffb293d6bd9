-- Each topic's log, which its streams and its history read.  The columns from mailbox on are
-- the same as in sb.finished_message.
CREATE TABLE sb.published_message (
    sender bigint NOT NULL,
    newest_subscription bigint NOT NULL,
    retained_at timestamptz,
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
    PRIMARY KEY (mailbox, sequence_number)
) USING heap WITH (
    autovacuum_vacuum_threshold = 10000,
    autovacuum_vacuum_scale_factor = 0.05,
    autovacuum_vacuum_cost_delay = 0,
    vacuum_truncate = false
);

CREATE INDEX published_message_body ON sb.published_message (body_id) WHERE body_id IS NOT NULL;

COMMENT ON TABLE sb.published_message IS 'Internal: the messages that topics keep for streams and history';
COMMENT ON INDEX sb.published_message_pkey IS 'Internal: published messages in order';
COMMENT ON INDEX sb.published_message_body IS 'Internal: the published messages that keep a shared body';
