CREATE FUNCTION sb.grant(
    rights text,
    role text,
    entity text DEFAULT NULL
) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_grant';

COMMENT ON FUNCTION sb.grant IS 'Gives a role rights on an entity, or on the whole namespace';

CREATE FUNCTION sb.revoke(
    rights text,
    role text,
    entity text DEFAULT NULL
) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_revoke';

COMMENT ON FUNCTION sb.revoke IS 'Takes back what sb.grant gave';

CREATE FUNCTION sb.has_right(
    right_name text,
    entity text,
    role text DEFAULT current_user
) RETURNS boolean
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_has_right';

COMMENT ON FUNCTION sb.has_right IS 'Whether a role has a right on an entity, or on the namespace if that is null';

CREATE FUNCTION sb._caller_may(right_name text, scope bigint) RETURNS boolean
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'sbmsg_caller_may';

COMMENT ON FUNCTION sb._caller_may IS 'Internal: whether the current user has a right on an entity, given by its id';

