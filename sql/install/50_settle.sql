CREATE FUNCTION sb.complete(lock_token uuid) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_complete';

COMMENT ON FUNCTION sb.complete IS 'Removes a locked message for good';

CREATE FUNCTION sb.complete_batch(lock_tokens uuid[]) RETURNS uuid[]
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_complete_batch';

COMMENT ON FUNCTION sb.complete_batch IS 'Completes messages, and returns the tokens whose lock was lost';

CREATE FUNCTION sb.abandon(
    lock_token uuid,
    delay interval DEFAULT NULL,
    error text DEFAULT NULL,
    properties jsonb DEFAULT NULL,
    property_types jsonb DEFAULT NULL
) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_abandon';

COMMENT ON FUNCTION sb.abandon IS 'Unlocks a message for another try, and counts the delivery';

CREATE FUNCTION sb.release(lock_token uuid) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_release';

COMMENT ON FUNCTION sb.release IS 'Unlocks a message without counting the delivery';

CREATE FUNCTION sb.dead_letter(
    lock_token uuid,
    reason text DEFAULT NULL,
    description text DEFAULT NULL,
    properties jsonb DEFAULT NULL,
    property_types jsonb DEFAULT NULL
) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_dead_letter';

COMMENT ON FUNCTION sb.dead_letter IS 'Moves a locked message to the dead-letter queue';

CREATE FUNCTION sb.defer(
    lock_token uuid,
    properties jsonb DEFAULT NULL,
    property_types jsonb DEFAULT NULL
) RETURNS bigint
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_defer';

COMMENT ON FUNCTION sb.defer IS 'Sets a message aside, and returns the sequence number to fetch it by';

CREATE FUNCTION sb.renew_lock(lock_token uuid, lock_duration interval DEFAULT NULL) RETURNS timestamptz
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_renew_lock';

COMMENT ON FUNCTION sb.renew_lock IS 'Extends a lock from now, and returns its new end';

