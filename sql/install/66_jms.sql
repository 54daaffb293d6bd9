-- These are how the gateway serves JMS clients; see src/entity/tie.c and src/gateway/amqp/README.md.

CREATE FUNCTION sb._act_for_client() RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_act_for_client';

COMMENT ON FUNCTION sb._act_for_client IS 'Internal: lets this transaction make and receive from the entities that a gateway keeps for its clients';

CREATE FUNCTION sb._tie(tie bigint, entity text) RETURNS text
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_tie';

COMMENT ON FUNCTION sb._tie IS 'Internal: makes this connection a consumer of an entity on behalf of a client';

CREATE FUNCTION sb._untie(tie bigint) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_untie';

COMMENT ON FUNCTION sb._untie IS 'Internal: ends what sb._tie began';

CREATE FUNCTION sb._has_consumers(entity text) RETURNS boolean
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_has_consumers';

COMMENT ON FUNCTION sb._has_consumers IS 'Internal: whether an entity counts any connection as its consumer';

CREATE FUNCTION sb._selects(
    selector text,
    properties jsonb DEFAULT NULL,
    property_types jsonb DEFAULT NULL,
    envelope bytea DEFAULT NULL,
    message_id text DEFAULT NULL,
    correlation_id text DEFAULT NULL,
    subject text DEFAULT NULL,
    session_id text DEFAULT NULL
) RETURNS boolean
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_selects';

COMMENT ON FUNCTION sb._selects IS 'Internal: whether a JMS selector selects a message with these columns';

-- To JMS a subscription's name is unique among all topics.  Ours begins with a stem, which stands
-- for that name and the client id.  The lock keeps a new consumer from meeting a drop.
CREATE FUNCTION sb._lock_subscriptions(stem text) RETURNS TABLE (entity text, shared boolean)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM sb._require_some_right();
    PERFORM pg_advisory_xact_lock(hashtextextended('sbmsg subscription ' || stem, 0));
    RETURN QUERY
        SELECT e.entity, e.shared FROM sb.entities e
        WHERE e.kind = 'subscription' AND strpos(e.entity, '/subscriptions/' || stem) > 0;
END
$$;

COMMENT ON FUNCTION sb._lock_subscriptions IS 'Internal: finds the subscriptions of a JMS name, and keeps others from doing so until the transaction ends';

CREATE FUNCTION sb._drop_unused(entity text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF sb._has_consumers(entity) THEN
        RAISE 'cannot change or drop subscription "%" while it has a consumer', entity
            USING ERRCODE = 'SB010', HINT = 'Close its consumers first, or subscribe with the same topic and selector.';
    END IF;
    PERFORM sb.drop_entity(entity);
END
$$;

COMMENT ON FUNCTION sb._drop_unused IS 'Internal: drops a subscription unless it has a consumer';

-- The variant, which ends the name, stands for the selector and for whether it is shared.  So
-- nothing that an operator alters can make a subscription look like one that is to be replaced.
CREATE FUNCTION sb._subscribe(
    tie bigint, topic text, stem text, variant text, selector text, durable boolean, shared boolean, metadata text
) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    path text := topic || '/subscriptions/' || stem || variant;
    is_present boolean := false;
    namesake record;
BEGIN
    PERFORM sb._act_for_client();
    IF durable OR shared THEN
        FOR namesake IN SELECT * FROM sb._lock_subscriptions(stem) LOOP
            IF namesake.entity = path THEN
                is_present := true;
            ELSIF namesake.shared <> shared THEN
                RAISE 'subscription "%" has that name, and is %', namesake.entity,
                      CASE WHEN shared THEN 'not shared' ELSE 'shared' END
                    USING ERRCODE = 'SB010', HINT = 'Unsubscribe first, or choose another name.';
            ELSE
                PERFORM sb._drop_unused(namesake.entity);
            END IF;
        END LOOP;
    END IF;
    IF NOT (is_present AND durable) THEN
        PERFORM sb.create_subscription(topic, stem || variant,
                                       filter => 'JMS ''' || replace(selector, '''', '''''') || '''',
                                       durable => durable, shared => shared, metadata => metadata,
                                       if_not_exists => true);
    END IF;
    RETURN sb._tie(tie, path);
END
$$;

COMMENT ON FUNCTION sb._subscribe IS 'Internal: makes, replaces or joins a JMS subscription, and returns its path';

-- A JMS client cannot be told of a lost lock, and one such must not fail the rest.  It is rare,
-- so all are first tried in one subtransaction.
CREATE FUNCTION sb._on_live_locks(action text, lock_tokens uuid[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM sb._require_some_right();
    CASE action
        WHEN 'renew' THEN PERFORM sb.renew_lock(token) FROM unnest(lock_tokens) token;
        WHEN 'release' THEN PERFORM sb.release(token) FROM unnest(lock_tokens) token;
        WHEN 'abandon' THEN PERFORM sb.abandon(token) FROM unnest(lock_tokens) token;
    END CASE;
EXCEPTION WHEN SQLSTATE 'SB001' OR SQLSTATE 'SB004' THEN
    IF cardinality(lock_tokens) > 1 THEN
        PERFORM sb._on_live_locks(action, ARRAY[token]) FROM unnest(lock_tokens) token;
    END IF;
END
$$;

COMMENT ON FUNCTION sb._on_live_locks IS 'Internal: renews, releases or abandons those of the messages whose locks still hold';
