-- Paths are stored in the "C" collation, and shown in the database's own.
--
-- Rights are tested on each table that is scanned, not once for the join: the
-- row counts of EXPLAIN ANALYZE would otherwise tell what others' rows hold.

CREATE FUNCTION sb._has_ended(entity_id bigint) RETURNS boolean
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'sbmsg_has_ended';

COMMENT ON FUNCTION sb._has_ended IS 'Internal: whether an entity has lost the connections that it lasts as long as, and only awaits the worker';

-- An entity from before a setting was added has a null for it, which stands for the default.
CREATE VIEW sb.entities WITH (security_barrier) AS
SELECT path COLLATE "default" AS entity,
       kind,
       lock_duration,
       max_delivery_count,
       retry_delay,
       retry_delay_max,
       default_ttl,
       dead_letter_on_expiry,
       dead_letter_on_filter_error,
       requires_session,
       duplicate_window,
       forward_to,
       forward_dead_letters_to,
       max_size_bytes,
       max_message_bytes,
       auto_delete_on_idle,
       status,
       express,
       temporary,
       durable,
       shared,
       metadata,
       created_at,
       updated_at,
       CASE WHEN kind <> 'topic' THEN paused IS TRUE END AS paused,
       max_rate,
       retain,
       CASE WHEN kind = 'subscription' THEN stream IS TRUE END AS stream
FROM sb.stored_entity
WHERE sb._caller_may_list(id)
  AND NOT ((temporary OR kind = 'subscription') AND sb._has_ended(id));

COMMENT ON VIEW sb.entities IS 'Queues, topics and subscriptions, with their settings';

CREATE VIEW sb.rules WITH (security_barrier) AS
SELECT e.path COLLATE "default" AS entity,
       r.name,
       r.filter,
       r.correlation,
       r.body_filter,
       r.action,
       r.parameters,
       r.property_types
FROM sb.stored_rule r
JOIN sb.stored_entity e ON e.topic_id = r.topic_id AND e.id = r.subscription_id
WHERE sb._caller_may('peek', e.id)
  AND sb._caller_may('peek', r.subscription_id)
  AND sb._in_scope(e.path || '/rules/' || r.folded_name)
  AND NOT sb._has_ended(e.id);

COMMENT ON VIEW sb.rules IS 'The rules of all subscriptions';

-- An authorization rule acts as its issuer's role, but that role's grants are not its own to see.
CREATE VIEW sb.grants WITH (security_barrier) AS
SELECT e.path COLLATE "default" AS entity,
       coalesce(r.rolname::text COLLATE "default", 'public') AS role,
       g.right_name COLLATE "default" AS rights
FROM sb.stored_grant g
LEFT JOIN sb.stored_entity e ON e.id = g.scope
LEFT JOIN pg_catalog.pg_roles r ON r.oid = g.grantee::oid
WHERE g.right_name NOT IN ('forward_to', 'forward_dead_letters_to')
  AND (g.scope = 0 OR NOT sb._has_ended(e.id))
  AND sb._in_scope(coalesce(e.path, ''))
  AND (NOT sb._caller_is_rule() OR sb._caller_may('manage', g.scope))
  AND (g.grantee::oid = 0
       OR (r.oid IS NOT NULL
           AND (pg_catalog.pg_has_role(sb._caller(), r.oid, 'USAGE')
                OR sb._caller_may(CASE g.scope WHEN 0 THEN 'manage' ELSE 'peek' END, g.scope))));

COMMENT ON VIEW sb.grants IS 'One row for each right that a role was granted; the entity is null for the namespace';

CREATE FUNCTION sb._status(
    row_id tid,
    as_of timestamptz,
    OUT state text,
    OUT locked_until timestamptz,
    OUT locked_by integer,
    OUT delivery_count integer,
    OUT available_at timestamptz
) LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'sbmsg_message_status';

COMMENT ON FUNCTION sb._status IS 'Internal: how a stored message stands, given its session''s lock and any rolled-back deliveries';

CREATE FUNCTION sb._now() RETURNS timestamptz
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_current_time';

COMMENT ON FUNCTION sb._now IS 'Internal: the time on the clock that the library goes by';

CREATE FUNCTION sb._message_id(seed bigint, enqueued_sequence_number bigint) RETURNS text
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'sbmsg_generated_message_id';

COMMENT ON FUNCTION sb._message_id IS 'Internal: spells out a generated message id';

-- This view and the next read messages one mailbox at a time, by index, and only
-- after the entity has passed its tests.  ORDER BY sees to that: it keeps a
-- subquery from being merged into the join, as OFFSET 0 would, but still lets a
-- condition on session_id or another column reach its scan.
--
-- The session index holds exactly the rows whose session_lock is not null, and is
-- used only by a scan that says so.  OFFSET 0 has the status worked out once for
-- each row, and only if it is selected.
CREATE VIEW sb.messages WITH (security_barrier) AS
SELECT (e.path || s.suffix) COLLATE "default" AS entity,
       m.sequence_number,
       (live.status).locked_until,
       (live.status).delivery_count,
       coalesce(m.body, b.body) AS body,
       coalesce(m.body_bytes, b.body_bytes) AS body_bytes,
       coalesce(m.properties, b.properties, '{}') AS properties,
       coalesce(m.message_id, sb._message_id(m.id_seed, coalesce(m.enqueued_sequence_number, m.sequence_number))) AS message_id,
       m.correlation_id,
       m.session_id,
       m.subject,
       m.content_type,
       m.to_address,
       m.reply_to,
       m.reply_to_session_id,
       m.partition_key,
       (live.status).state,
       m.enqueued_at,
       m.expires_at,
       m.scheduled_at,
       coalesce(m.enqueued_sequence_number, m.sequence_number) AS enqueued_sequence_number,
       m.hop_count::integer AS hop_count,
       m.last_error,
       m.dead_letter_reason,
       m.dead_letter_description,
       m.dead_letter_source,
       CASE WHEN m.properties IS NULL THEN b.property_types ELSE m.property_types END AS property_types,
       coalesce(m.envelope, b.envelope) AS envelope,
       (live.status).available_at,
       (live.status).locked_by,
       m.dead_lettered_at,
       CASE WHEN m.consumer IS NOT NULL AND (live.status).state = 'locked' THEN m.consumer END AS consumer
FROM sb.stored_entity e
CROSS JOIN (VALUES (0, ''), (1, '/$deadletterqueue'), (2, '/$transfer/$deadletterqueue'), (4, '')) s (subqueue, suffix)
CROSS JOIN LATERAL (SELECT e.id * 8 + s.subqueue, e.requires_session IS TRUE AND s.subqueue IN (0, 4)) box (id, has_sessions)
CROSS JOIN LATERAL (
    (SELECT ctid AS row_id, *
     FROM sb.stored_message
     WHERE NOT box.has_sessions AND mailbox = box.id
     ORDER BY sequence_number)
    UNION ALL
    (SELECT ctid, *
     FROM sb.stored_message
     WHERE box.has_sessions AND mailbox = box.id AND session_lock IS NOT NULL
     ORDER BY session_id USING ~<~, session_lock, sequence_number)
) m
LEFT JOIN sb.shared_body b ON b.id = coalesce(m.listed_body_id, m.body_id)
CROSS JOIN (SELECT sb._now()) clock (now)
CROSS JOIN LATERAL (SELECT sb._status(m.row_id, clock.now) OFFSET 0) live (status)
WHERE sb._caller_may('peek', e.id)
  AND sb._in_scope(e.path || s.suffix)
  AND NOT sb._has_ended(e.id);

COMMENT ON VIEW sb.messages IS 'Every stored message, for searching with plain SQL';

-- Of a session's rows, 0 are its messages, 5 is its lock and 6 is its state.
CREATE VIEW sb.sessions WITH (security_barrier) AS
SELECT e.path COLLATE "default" AS entity,
       m.session_id,
       max((held.status).locked_until) AS locked_until,
       max((held.status).locked_by) AS locked_by,
       count(*) FILTER (WHERE s.subqueue = 0) AS message_count,
       max(m.size) FILTER (WHERE s.subqueue = 6) AS state_size,
       max(m.enqueued_at) AS updated_at,
       string_agg(m.body_bytes, '') FILTER (WHERE s.subqueue = 6) AS state,
       max(m.consumer) FILTER (WHERE s.subqueue = 5) AS consumer
FROM sb.stored_entity e
CROSS JOIN (VALUES (0), (5), (6)) s (subqueue)
CROSS JOIN LATERAL (SELECT e.id * 8 + s.subqueue) box (id)
CROSS JOIN LATERAL (
    SELECT ctid AS row_id, session_id, size, enqueued_at, body_bytes, consumer
    FROM sb.stored_message
    WHERE mailbox = box.id AND session_lock IS NOT NULL
    ORDER BY session_id USING ~<~, session_lock
) m
CROSS JOIN (SELECT sb._now()) clock (now)
CROSS JOIN LATERAL (SELECT sb._status(CASE s.subqueue WHEN 5 THEN m.row_id END, clock.now) OFFSET 0) held (status)
WHERE e.requires_session
  AND (s.subqueue <> 5 OR (held.status).state = 'locked')
  AND sb._caller_may('peek', e.id)
  AND sb._in_scope(e.path)
  AND NOT sb._has_ended(e.id)
GROUP BY e.path, m.session_id;

COMMENT ON VIEW sb.sessions IS 'The sessions that have messages, a state or a holder';
