CREATE FUNCTION sb.create_handler(
    entity text,
    routine regproc,
    concurrency integer DEFAULT 1,
    role text DEFAULT current_user,
    timeout interval DEFAULT NULL,
    or_replace boolean DEFAULT false
) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_create_handler';

COMMENT ON FUNCTION sb.create_handler IS 'Has background workers call a routine for each message';

CREATE FUNCTION sb.drop_handler(entity text, if_exists boolean DEFAULT false) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_drop_handler';

COMMENT ON FUNCTION sb.drop_handler IS 'Ends a handler, once the calls in hand have returned';

CREATE FUNCTION sb.handler_session_token() RETURNS uuid
    LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'sbmsg_handler_session_token';

COMMENT ON FUNCTION sb.handler_session_token IS 'Within a handler''s routine, the token of its message''s session';

CREATE FUNCTION sb._handler_status(
    mailbox bigint,
    OUT running integer,
    OUT last_error text,
    OUT last_error_at timestamptz
) LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'sbmsg_handler_status';

COMMENT ON FUNCTION sb._handler_status IS 'Internal: what shared memory knows of a handler';

CREATE FUNCTION sb._handler_findings() RETURNS SETOF text
    LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'sbmsg_handler_findings';

COMMENT ON FUNCTION sb._handler_findings IS 'Internal: what keeps handlers from running';

CREATE VIEW sb.handlers WITH (security_barrier) AS
SELECT e.path COLLATE "default"
           || CASE h.mailbox % 8 WHEN 0 THEN '' WHEN 1 THEN '/$deadletterqueue' ELSE '/$transfer/$deadletterqueue' END AS entity,
       coalesce((SELECT p.oid::regproc::text
                 FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_namespace n ON n.oid = p.pronamespace
                 WHERE n.nspname = h.routine_schema::name AND p.proname = h.routine_name::name
                   AND p.pronargs = 1 AND p.proargtypes[0] = 'sb.message'::regtype),
                pg_catalog.format('%I.%I', h.routine_schema, h.routine_name)) AS routine,
       coalesce((SELECT r.rolname::text COLLATE "default" FROM pg_catalog.pg_roles r WHERE r.oid = h.role::oid), h.role_name) AS role,
       h.concurrency,
       h.timeout,
       s.running,
       s.last_error,
       s.last_error_at
FROM sb.stored_handler h
JOIN sb.stored_entity e ON e.id = h.mailbox / 8
CROSS JOIN LATERAL sb._handler_status(h.mailbox) s
WHERE sb._caller_may('peek', h.mailbox / 8) AND sb._caller_may('peek', e.id) AND s.running IS NOT NULL;

COMMENT ON VIEW sb.handlers IS 'The handlers of the entities that the caller may peek at';
