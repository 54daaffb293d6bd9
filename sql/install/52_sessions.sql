CREATE TYPE sb.accepted_session AS (
    session_id text,
    session_token uuid,
    locked_until timestamptz
);

COMMENT ON TYPE sb.accepted_session IS 'A session as it is accepted';

CREATE FUNCTION sb.accept_session(
    entity text,
    session_id text DEFAULT NULL,
    wait interval DEFAULT '0',
    lock_duration interval DEFAULT NULL
) RETURNS SETOF sb.accepted_session
    LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'sbmsg_accept_session';

COMMENT ON FUNCTION sb.accept_session IS 'Locks the given session, or the next one that has a message to receive';

CREATE FUNCTION sb.renew_session(session_token uuid, lock_duration interval DEFAULT NULL) RETURNS timestamptz
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_renew_session';

COMMENT ON FUNCTION sb.renew_session IS 'Extends a session''s lock from now, and returns its new end';

CREATE FUNCTION sb.get_session_state(session_token uuid) RETURNS bytea
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_get_session_state';

COMMENT ON FUNCTION sb.get_session_state IS 'Returns a held session''s state, or null if it has none';

CREATE FUNCTION sb.set_session_state(session_token uuid, state bytea) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_set_session_state';

COMMENT ON FUNCTION sb.set_session_state IS 'Replaces a held session''s state; null removes it';

CREATE FUNCTION sb.close_session(session_token uuid) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_close_session';

COMMENT ON FUNCTION sb.close_session IS 'Unlocks a session, and gives back its unsettled messages uncounted';
