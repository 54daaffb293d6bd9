-- Paths are stored in the "C" collation, and shown in the database's own.
--
-- Rights are tested on each table that is scanned, not once for the join: the
-- row counts of EXPLAIN ANALYZE would otherwise tell what others' rows hold.

CREATE FUNCTION sb._has_ended(entity_id bigint) RETURNS boolean
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'sbmsg_has_ended';

COMMENT ON FUNCTION sb._has_ended IS 'Internal: whether an entity has lost the connections that it lasts as long as, and only awaits the worker';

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
       updated_at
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
WHERE sb._caller_may('listen', e.id)
  AND sb._caller_may('listen', r.subscription_id)
  AND sb._in_scope(e.path || '/rules/' || r.folded_name)
  AND NOT sb._has_ended(e.id);

COMMENT ON VIEW sb.rules IS 'The rules of all subscriptions';

CREATE VIEW sb.grants WITH (security_barrier) AS
SELECT e.path COLLATE "default" AS entity,
       coalesce(r.rolname::text COLLATE "default", 'public') AS role,
       g.right_name COLLATE "default" AS rights
FROM sb.stored_grant g
LEFT JOIN sb.stored_entity e ON e.id = g.scope
LEFT JOIN pg_catalog.pg_roles r ON r.oid = g.grantee::oid
WHERE (g.scope = 0 OR NOT sb._has_ended(e.id))
  AND sb._in_scope(coalesce(e.path, ''))
  AND (g.grantee::oid = 0
       OR (r.oid IS NOT NULL
           AND (pg_catalog.pg_has_role(sb._caller(), r.oid, 'USAGE') OR sb._caller_may('manage', g.scope))));

COMMENT ON VIEW sb.grants IS 'One row for each right that a role was granted; the entity is null for the namespace';

CREATE FUNCTION sb._rolled_back_deliveries(identity bigint, revision integer) RETURNS integer
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'sbmsg_rolled_back_deliveries';

COMMENT ON FUNCTION sb._rolled_back_deliveries IS 'Internal: the delivery count of a message whose last delivery was rolled back';

CREATE FUNCTION sb._rolled_back_until(identity bigint, revision integer) RETURNS timestamptz
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'sbmsg_rolled_back_until';

COMMENT ON FUNCTION sb._rolled_back_until IS 'Internal: the end of the retry delay of a message whose last delivery was rolled back';

CREATE FUNCTION sb._now() RETURNS timestamptz
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_current_time';

COMMENT ON FUNCTION sb._now IS 'Internal: the time on the clock that the library goes by';

CREATE FUNCTION sb._is_own_write(writer xid) RETURNS boolean
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'sbmsg_is_own_write';

COMMENT ON FUNCTION sb._is_own_write IS 'Internal: whether this transaction wrote a row';

CREATE VIEW sb.messages WITH (security_barrier) AS
SELECT (e.path || s.suffix) COLLATE "default" AS entity,
       m.sequence_number,
       CASE WHEN lease.is_held THEN lease.until END AS locked_until,
       greatest(m.delivery_count, sb._rolled_back_deliveries(ledger.identity, m.revision)) AS delivery_count,
       coalesce(m.body, b.body) AS body,
       coalesce(m.body_bytes, b.body_bytes) AS body_bytes,
       coalesce(m.properties, '{}') AS properties,
       m.message_id,
       m.correlation_id,
       m.session_id,
       m.subject,
       m.content_type,
       m.to_address,
       m.reply_to,
       m.reply_to_session_id,
       m.partition_key,
       CASE WHEN lease.is_held THEN 'locked'
            WHEN m.deferred THEN 'deferred'
            WHEN s.subqueue = 4 OR retry.available_at > clock.now THEN 'scheduled'
            ELSE 'active'
       END AS state,
       m.enqueued_at,
       m.expires_at,
       m.scheduled_at,
       m.enqueued_sequence_number,
       m.hop_count::integer AS hop_count,
       m.last_error,
       m.dead_letter_reason,
       m.dead_letter_description,
       m.dead_letter_source,
       m.property_types,
       m.envelope,
       CASE WHEN NOT m.deferred THEN greatest(coalesce(retry.available_at, m.enqueued_at), lease.until) END AS available_at,
       CASE WHEN lease.is_held THEN m.locked_by END AS locked_by
FROM sb.stored_entity e
CROSS JOIN (VALUES (0, ''), (1, '/$deadletterqueue'), (2, '/$transfer/$deadletterqueue'), (4, '')) s (subqueue, suffix)
JOIN sb.stored_message m ON m.mailbox = e.id * 8 + s.subqueue
LEFT JOIN sb.shared_body b ON b.id = m.body_id
CROSS JOIN (SELECT sb._now()) clock (now)
LEFT JOIN LATERAL (
    SELECT l.locked_until, l.xmin
    FROM sb.stored_message l
    WHERE m.session_lock > 0 AND l.mailbox = e.id * 8 + 5 AND l.sequence_number = m.session_lock
    LIMIT 1
) session_lock (until, writer) ON true
CROSS JOIN LATERAL (
    SELECT until, until > clock.now OR (until IS NOT NULL AND (sb._is_own_write(m.xmin) OR sb._is_own_write(session_lock.writer)))
    FROM (SELECT coalesce(session_lock.until, m.locked_until)) latest (until)
) lease (until, is_held)
CROSS JOIN LATERAL (
    SELECT CASE WHEN s.subqueue <> 0 THEN NULL
                WHEN e.kind = 'queue' AND m.scheduled_at IS NOT NULL AND m.hop_count = 0
                THEN m.enqueued_sequence_number
                ELSE m.sequence_number
           END
) ledger (identity)
CROSS JOIN LATERAL (
    SELECT greatest(m.available_at,
                    sb._rolled_back_until(ledger.identity, m.revision))
) retry (available_at)
WHERE sb._caller_may('listen', e.id)
  AND sb._caller_may('listen', m.mailbox / 8)
  AND sb._in_scope(e.path || s.suffix)
  AND NOT sb._has_ended(e.id);

COMMENT ON VIEW sb.messages IS 'Every stored message, for searching with plain SQL';

-- Of a session's rows, 0 are its messages, 5 is its lock and 6 is its state.
CREATE VIEW sb.sessions WITH (security_barrier) AS
SELECT e.path COLLATE "default" AS entity,
       m.session_id,
       max(m.locked_until) FILTER (WHERE own.is_held_lock) AS locked_until,
       max(m.locked_by) FILTER (WHERE own.is_held_lock) AS locked_by,
       count(*) FILTER (WHERE s.subqueue = 0) AS message_count,
       max(m.size) FILTER (WHERE s.subqueue = 6) AS state_size,
       max(m.enqueued_at) AS updated_at
FROM sb.stored_entity e
CROSS JOIN (VALUES (0), (5), (6)) s (subqueue)
JOIN sb.stored_message m ON m.mailbox = e.id * 8 + s.subqueue AND m.session_lock IS NOT NULL
CROSS JOIN (SELECT sb._now()) clock (now)
CROSS JOIN LATERAL (SELECT s.subqueue = 5 AND (m.locked_until > clock.now OR sb._is_own_write(m.xmin))) own (is_held_lock)
WHERE (s.subqueue <> 5 OR own.is_held_lock)
  AND sb._caller_may('listen', e.id)
  AND sb._caller_may('listen', m.mailbox / 8)
  AND sb._in_scope(e.path)
  AND NOT sb._has_ended(e.id)
GROUP BY e.path, m.session_id;

COMMENT ON VIEW sb.sessions IS 'The sessions that have messages, a state or a holder';

GRANT SELECT ON sb.entities, sb.rules, sb.grants, sb.messages, sb.sessions TO PUBLIC;
