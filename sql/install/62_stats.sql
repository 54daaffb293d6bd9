CREATE FUNCTION sb._stats(
    entity_id bigint,
    OUT active bigint,
    OUT locked bigint,
    OUT scheduled bigint,
    OUT deferred bigint,
    OUT dead_lettered bigint,
    OUT size_bytes bigint,
    OUT sent_total bigint,
    OUT received_total bigint,
    OUT completed_total bigint,
    OUT abandoned_total bigint,
    OUT dead_lettered_total bigint,
    OUT expired_total bigint,
    OUT forwarded_total bigint,
    OUT unrouted_total bigint,
    OUT duplicate_total bigint,
    OUT lapsed_total bigint,
    OUT rolled_back_total bigint,
    OUT oldest_age interval,
    OUT last_received_at timestamptz,
    OUT waiters integer,
    OUT waiter_pids integer[],
    OUT is_exact boolean
) LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sbmsg_stats';

COMMENT ON FUNCTION sb._stats IS 'Internal: the figures of one entity, or null if the caller may not see them';

CREATE VIEW sb.stats WITH (security_barrier) AS
SELECT e.path COLLATE "default" AS entity,
       e.kind,
       s.active,
       s.locked,
       s.scheduled,
       s.deferred,
       s.dead_lettered,
       s.size_bytes,
       s.oldest_age,
       s.waiters,
       s.last_received_at,
       s.sent_total,
       s.received_total,
       s.completed_total,
       s.abandoned_total,
       s.dead_lettered_total,
       s.expired_total,
       s.forwarded_total,
       s.unrouted_total,
       s.duplicate_total,
       s.waiter_pids,
       s.is_exact,
       s.lapsed_total,
       s.rolled_back_total
FROM sb.stored_entity e
CROSS JOIN LATERAL sb._stats(e.id) s
WHERE (sb._caller_may_list(e.id) OR pg_catalog.pg_has_role(sb._caller(), 'pg_read_all_stats', 'USAGE'))
  AND s.is_exact IS NOT NULL;

COMMENT ON VIEW sb.stats IS 'What each entity holds, and what it has done since the server started';
