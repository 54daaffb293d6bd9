CREATE FUNCTION sb.redrive(
    dead_letter_path text,
    max_messages bigint DEFAULT NULL,
    sequence_numbers bigint[] DEFAULT NULL,
    with_reason text DEFAULT NULL,
    destination text DEFAULT NULL
) RETURNS bigint
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_redrive';

COMMENT ON FUNCTION sb.redrive IS 'Gives dead letters a fresh start, and returns how many it has moved';

CREATE FUNCTION sb.purge(
    entity text,
    before timestamptz DEFAULT NULL,
    max_messages bigint DEFAULT NULL,
    states text[] DEFAULT NULL,
    session_id text DEFAULT NULL
) RETURNS bigint
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_purge';

COMMENT ON FUNCTION sb.purge IS 'Deletes messages without receiving them, and returns how many';
