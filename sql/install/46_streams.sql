CREATE FUNCTION sb.seek(subscription text, "position" timestamptz) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_seek';

COMMENT ON FUNCTION sb.seek IS 'Moves a stream to the first message that its topic has from that time on';

-- These are how the gateway receives from a stream; see src/delivery/preview.c.
CREATE FUNCTION sb._is_stream(entity text) RETURNS boolean
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_is_stream';

COMMENT ON FUNCTION sb._is_stream IS 'Internal: whether a path is that of a stream';

CREATE FUNCTION sb._preview(entity text, max_messages integer, max_bytes bigint) RETURNS SETOF sb.message
    LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'sbmsg_preview';

COMMENT ON FUNCTION sb._preview IS 'Internal: what a receive from a stream would get, with tokens that lock nothing';

CREATE FUNCTION sb._confirm_preview(entity text, tokens uuid[]) RETURNS integer
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_confirm_preview';

COMMENT ON FUNCTION sb._confirm_preview IS 'Internal: moves a stream past the previewed messages that are still next, and returns how many';
