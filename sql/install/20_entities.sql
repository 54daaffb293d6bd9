CREATE FUNCTION sb.create_queue(
    name text DEFAULT NULL,
    lock_duration interval DEFAULT NULL,
    max_delivery_count integer DEFAULT NULL,
    retry_delay interval DEFAULT NULL,
    retry_delay_max interval DEFAULT NULL,
    default_ttl interval DEFAULT NULL,
    dead_letter_on_expiry boolean DEFAULT NULL,
    requires_session boolean DEFAULT NULL,
    duplicate_window interval DEFAULT NULL,
    forward_to text DEFAULT NULL,
    forward_dead_letters_to text DEFAULT NULL,
    max_size_bytes bigint DEFAULT NULL,
    max_message_bytes integer DEFAULT NULL,
    auto_delete_on_idle interval DEFAULT NULL,
    status text DEFAULT NULL,
    express boolean DEFAULT NULL,
    temporary boolean DEFAULT NULL,
    metadata text DEFAULT NULL,
    if_not_exists boolean DEFAULT false,
    or_replace boolean DEFAULT false,
    paused boolean DEFAULT NULL,
    max_rate double precision DEFAULT NULL,
    retain interval DEFAULT NULL
) RETURNS text
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_create_queue';

COMMENT ON FUNCTION sb.create_queue IS 'Creates a queue and returns its path';

CREATE FUNCTION sb.create_topic(
    name text DEFAULT NULL,
    default_ttl interval DEFAULT NULL,
    duplicate_window interval DEFAULT NULL,
    max_size_bytes bigint DEFAULT NULL,
    max_message_bytes integer DEFAULT NULL,
    auto_delete_on_idle interval DEFAULT NULL,
    status text DEFAULT NULL,
    express boolean DEFAULT NULL,
    temporary boolean DEFAULT NULL,
    metadata text DEFAULT NULL,
    if_not_exists boolean DEFAULT false,
    or_replace boolean DEFAULT false,
    retain interval DEFAULT NULL
) RETURNS text
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_create_topic';

COMMENT ON FUNCTION sb.create_topic IS 'Creates a topic and returns its path';

CREATE FUNCTION sb.create_subscription(
    topic text,
    name text,
    filter text DEFAULT NULL,
    correlation jsonb DEFAULT NULL,
    body_filter jsonpath DEFAULT NULL,
    action text DEFAULT NULL,
    parameters jsonb DEFAULT NULL,
    property_types jsonb DEFAULT NULL,
    lock_duration interval DEFAULT NULL,
    max_delivery_count integer DEFAULT NULL,
    retry_delay interval DEFAULT NULL,
    retry_delay_max interval DEFAULT NULL,
    default_ttl interval DEFAULT NULL,
    dead_letter_on_expiry boolean DEFAULT NULL,
    dead_letter_on_filter_error boolean DEFAULT NULL,
    requires_session boolean DEFAULT NULL,
    forward_to text DEFAULT NULL,
    forward_dead_letters_to text DEFAULT NULL,
    auto_delete_on_idle interval DEFAULT NULL,
    status text DEFAULT NULL,
    durable boolean DEFAULT NULL,
    shared boolean DEFAULT NULL,
    metadata text DEFAULT NULL,
    if_not_exists boolean DEFAULT false,
    or_replace boolean DEFAULT false,
    paused boolean DEFAULT NULL,
    max_rate double precision DEFAULT NULL,
    retain interval DEFAULT NULL,
    stream boolean DEFAULT NULL,
    start_at timestamptz DEFAULT NULL
) RETURNS text
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_create_subscription';

COMMENT ON FUNCTION sb.create_subscription IS 'Creates a subscription, with its $Default rule, and returns its path';

CREATE FUNCTION sb.alter_entity(
    entity text,
    lock_duration interval DEFAULT NULL,
    max_delivery_count integer DEFAULT NULL,
    retry_delay interval DEFAULT NULL,
    retry_delay_max interval DEFAULT NULL,
    default_ttl interval DEFAULT NULL,
    dead_letter_on_expiry boolean DEFAULT NULL,
    dead_letter_on_filter_error boolean DEFAULT NULL,
    requires_session boolean DEFAULT NULL,
    duplicate_window interval DEFAULT NULL,
    forward_to text DEFAULT NULL,
    forward_dead_letters_to text DEFAULT NULL,
    max_size_bytes bigint DEFAULT NULL,
    max_message_bytes integer DEFAULT NULL,
    auto_delete_on_idle interval DEFAULT NULL,
    status text DEFAULT NULL,
    express boolean DEFAULT NULL,
    temporary boolean DEFAULT NULL,
    durable boolean DEFAULT NULL,
    shared boolean DEFAULT NULL,
    metadata text DEFAULT NULL,
    reset text[] DEFAULT NULL,
    paused boolean DEFAULT NULL,
    max_rate double precision DEFAULT NULL,
    retain interval DEFAULT NULL,
    stream boolean DEFAULT NULL
) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_alter_entity';

COMMENT ON FUNCTION sb.alter_entity IS 'Changes the settings that are given, and puts those named in reset back to their defaults';

CREATE FUNCTION sb.drop_entity(entity text, if_exists boolean DEFAULT false) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_drop_entity';

COMMENT ON FUNCTION sb.drop_entity IS 'Drops a queue, topic or subscription with all that it holds';

CREATE FUNCTION sb.detach(subscription text) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_detach';

COMMENT ON FUNCTION sb.detach IS 'Stops this connection being a consumer of a subscription that is unshared or not durable';

CREATE FUNCTION sb.max_message_bytes(entity text) RETURNS integer
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_max_message_bytes';

COMMENT ON FUNCTION sb.max_message_bytes IS 'The size of the largest message that an entity, or a subscription''s topic, accepts';

CREATE FUNCTION sb.create_rule(
    subscription text,
    name text,
    filter text DEFAULT NULL,
    correlation jsonb DEFAULT NULL,
    body_filter jsonpath DEFAULT NULL,
    action text DEFAULT NULL,
    parameters jsonb DEFAULT NULL,
    property_types jsonb DEFAULT NULL,
    or_replace boolean DEFAULT false
) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_create_rule';

COMMENT ON FUNCTION sb.create_rule IS 'Adds a rule to a subscription';

CREATE FUNCTION sb.drop_rule(
    subscription text,
    name text,
    if_exists boolean DEFAULT false
) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_drop_rule';

COMMENT ON FUNCTION sb.drop_rule IS 'Removes a rule from a subscription';

