CREATE FUNCTION sb.seek(subscription text, "position" timestamptz) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_seek';

COMMENT ON FUNCTION sb.seek IS 'Moves a stream to the first message that its topic has from that time on';
