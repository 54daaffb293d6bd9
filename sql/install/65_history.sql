CREATE FUNCTION sb.replay(
    entity text,
    since timestamptz,
    until timestamptz DEFAULT NULL,
    destination text DEFAULT NULL
) RETURNS bigint
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_replay';

COMMENT ON FUNCTION sb.replay IS 'Delivers retained messages again, to one queue or subscription, and returns how many';

CREATE FUNCTION sb._retained_since(retain interval) RETURNS timestamptz
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'sbmsg_history_begins';

COMMENT ON FUNCTION sb._retained_since IS 'Internal: the earliest time of which an entity with that setting shows its history';

-- As sb.messages does, this reads one mailbox at a time, by index, and only after the entity has
-- passed its tests.  ORDER BY keeps each subquery from being merged into the join, but still lets a
-- condition on finished_at, message_id or correlation_id reach its scan.
--
-- The rows are read in two parts, since a correlation id that is too long for its index is in a column
-- of its own.  Those that have one are few, and have an index to themselves.
CREATE VIEW sb.history WITH (security_barrier) AS
WITH kept AS NOT MATERIALIZED (
    SELECT false AS is_log, outcome, finished_at, finished_by, delivery_count,
           mailbox, sequence_number, enqueued_sequence_number, enqueued_at, expires_at, scheduled_at, hop_count,
           body, body_bytes, body_id, properties, property_types, envelope,
           message_id, correlation_id, long_correlation_id, session_id, subject, content_type,
           to_address, reply_to, reply_to_session_id, partition_key,
           last_error, dead_letter_reason, dead_letter_description, dead_letter_source
    FROM sb.finished_message
    UNION ALL
    SELECT true, 'published', retained_at, NULL, 0,
           mailbox, sequence_number, enqueued_sequence_number, enqueued_at, expires_at, scheduled_at, hop_count,
           body, body_bytes, body_id, properties, property_types, envelope,
           message_id, correlation_id, long_correlation_id, session_id, subject, content_type,
           to_address, reply_to, reply_to_session_id, partition_key,
           last_error, dead_letter_reason, dead_letter_description, dead_letter_source
    FROM sb.published_message
)
SELECT (e.path || s.suffix) COLLATE "default" AS entity,
       m.sequence_number,
       NULL::uuid AS lock_token,
       NULL::timestamptz AS locked_until,
       m.delivery_count,
       coalesce(m.body, b.body) AS body,
       coalesce(m.body_bytes, b.body_bytes) AS body_bytes,
       coalesce(m.properties, b.properties, '{}') AS properties,
       m.message_id,
       m.whole_correlation_id AS correlation_id,
       m.session_id,
       m.subject,
       m.content_type,
       m.to_address,
       m.reply_to,
       m.reply_to_session_id,
       m.partition_key,
       NULL::text AS state,
       m.enqueued_at,
       m.expires_at,
       m.scheduled_at,
       m.enqueued_sequence_number,
       m.hop_count::integer AS hop_count,
       m.last_error,
       m.dead_letter_reason,
       m.dead_letter_description,
       m.dead_letter_source,
       CASE WHEN m.properties IS NULL THEN b.property_types ELSE m.property_types END AS property_types,
       coalesce(m.envelope, b.envelope) AS envelope,
       m.outcome,
       m.finished_at,
       m.finished_by
FROM sb.stored_entity e
CROSS JOIN (VALUES (0, ''), (1, '/$deadletterqueue'), (2, '/$transfer/$deadletterqueue')) s (subqueue, suffix)
CROSS JOIN LATERAL (SELECT e.id * 8 + s.subqueue, e.kind = 'topic') box (id, is_log)
CROSS JOIN LATERAL (
    (SELECT correlation_id AS whole_correlation_id, *
     FROM kept
     WHERE is_log = box.is_log AND mailbox = box.id AND finished_at >= sb._retained_since(e.retain)
       AND long_correlation_id IS NULL
     ORDER BY finished_at)
    UNION ALL
    (SELECT long_correlation_id, *
     FROM kept
     WHERE is_log = box.is_log AND mailbox = box.id AND finished_at >= sb._retained_since(e.retain)
       AND long_correlation_id IS NOT NULL
     ORDER BY finished_at)
) m
LEFT JOIN sb.shared_body b ON b.id = m.body_id
WHERE e.retain IS NOT NULL
  AND sb._caller_may('peek', e.id)
  AND sb._in_scope(e.path || s.suffix)
  AND NOT sb._has_ended(e.id);

COMMENT ON VIEW sb.history IS 'The finished messages that queues and subscriptions retain, and the published ones that topics do';
