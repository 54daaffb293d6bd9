-- Reads the Config.json of the Azure Service Bus emulator.

-- As sb._topology_object, for an entity or rule whose "Properties" may have the given keys.
CREATE FUNCTION sb._topology_emulator_item(item json, place text, keys text[], property_keys text[]) RETURNS json
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF json_typeof(item) = 'object' THEN
        PERFORM sb._topology_refuse(place, format('key "%s" is out of place', key), 'Move it into "Properties".')
        FROM json_object_keys(item) key
        WHERE lower(key COLLATE "C") = ANY (lower(property_keys::text COLLATE "C")::text[]);
    END IF;
    RETURN sb._topology_object(item, place, keys);
END
$$;

COMMENT ON FUNCTION sb._topology_emulator_item IS 'Internal: checks the keys of an entity or rule in a Config.json';

-- Null and empty fields are how templates and serialisers say "any".
CREATE FUNCTION sb._topology_emulator_correlation(value json, place text) RETURNS jsonb
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    azure_names text[] := '{CorrelationId, MessageId, To, ReplyTo, Label, SessionId, ReplyToSessionId, ContentType}';
    names text[] := '{correlation_id, message_id, to_address, reply_to, subject, session_id, reply_to_session_id, content_type}';
    filter json := sb._topology_object(value, place, azure_names || '{Properties, RequiresPreprocessing}');
    fields jsonb;
    properties jsonb;
BEGIN
    SELECT jsonb_strip_nulls(jsonb_object_agg(name, nullif(sb._topology_scalar(filter, place, azure_name), ''))) INTO fields
    FROM unnest(azure_names, names) f (azure_name, name);

    properties := nullif(jsonb_strip_nulls(sb._topology_jsonb(filter -> 'Properties', place || '.Properties')), '{}');
    RETURN nullif(fields || jsonb_strip_nulls(jsonb_build_object('properties', properties)), '{}');
END
$$;

COMMENT ON FUNCTION sb._topology_emulator_correlation IS 'Internal: reads a correlation filter of a Config.json';

CREATE FUNCTION sb._topology_emulator_rule(item json, place text) RETURNS jsonb
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    property_keys text[] := '{FilterType, SqlFilter, CorrelationFilter, Action}';
    rule json := sb._topology_emulator_item(item, place, '{Name, Properties}', property_keys);
    name text := sb._topology_scalar(rule, place, 'Name', required => true);
    inside text := place || '.Properties';
    properties json := sb._topology_object(rule -> 'Properties', inside, property_keys);
    filter_type text := btrim(sb._topology_scalar(properties, inside, 'FilterType'));
    correlation jsonb;
    expressions jsonb := '{}';
    expression json;
    key text;
    needed text;
BEGIN
    IF properties -> 'CorrelationFilter' IS NOT NULL THEN
        correlation := sb._topology_emulator_correlation(properties -> 'CorrelationFilter', inside || '.CorrelationFilter');
    END IF;
    FOREACH key IN ARRAY '{SqlFilter, Action}'::text[] LOOP
        CONTINUE WHEN properties -> key IS NULL;
        expression := sb._topology_object(properties -> key, inside || '.' || key,
                                          '{SqlExpression, CompatibilityLevel, RequiresPreprocessing}');
        expressions := expressions || jsonb_build_object(key,
            nullif(sb._topology_scalar(expression, inside || '.' || key, 'SqlExpression'), ''));
    END LOOP;

    needed := CASE WHEN lower(filter_type COLLATE "C") IN ('sql', 'sqlfilter') THEN 'SqlFilter'
                   WHEN lower(filter_type COLLATE "C") IN ('correlation', 'correlationfilter') THEN 'CorrelationFilter'
                   WHEN filter_type IS NOT NULL THEN NULL
                   WHEN correlation IS NOT NULL THEN 'CorrelationFilter'
                   ELSE 'SqlFilter' END;
    IF needed IS NULL THEN
        PERFORM sb._topology_refuse(inside || '.FilterType', format('unknown filter type %s', to_json(left(filter_type, 100))),
                                    'Use "Sql" or "Correlation".');
    ELSIF correlation IS NOT NULL AND expressions ->> 'SqlFilter' IS NOT NULL THEN
        PERFORM sb._topology_refuse(inside, 'rule has both a SqlFilter and a CorrelationFilter',
                                    'Keep the one that FilterType names.');
    ELSIF (CASE needed WHEN 'SqlFilter' THEN expressions ->> 'SqlFilter' ELSE correlation::text END) IS NULL THEN
        PERFORM sb._topology_refuse(inside, format('%s is missing or empty', needed),
                                    'To match every message, use the FilterType "Sql" and the SqlExpression "1=1".');
    END IF;

    RETURN jsonb_strip_nulls(jsonb_build_object('place', place, 'name', name, 'correlation', correlation,
                                                'filter', expressions -> 'SqlFilter', 'action', expressions -> 'Action'));
END
$$;

COMMENT ON FUNCTION sb._topology_emulator_rule IS 'Internal: reads a rule of a Config.json';

-- "known" maps each of Azure's keys to its setting.
CREATE FUNCTION sb._topology_emulator_settings(item json, item_place text, known jsonb, keys text[]) RETURNS jsonb
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    place text := item_place || '.Properties';
    properties json := sb._topology_object(item -> 'Properties', place, keys);
    settings jsonb := '{}';
    key text;
    value text;
BEGIN
    FOR key IN SELECT json_object_keys(properties) LOOP
        CONTINUE WHEN NOT known ? key;
        value := sb._topology_setting(properties, place, key, known -> key);
        IF known -> key ->> 'azure_unit' IS NOT NULL THEN
            value := value::numeric * (known -> key -> 'azure_unit')::numeric;
        END IF;
        settings := settings || jsonb_build_object(known -> key ->> 'name', value);
    END LOOP;

    -- Here a window turns detection on; in Azure it is there either way.
    IF sb._topology_scalar(properties, place, 'RequiresDuplicateDetection', 'boolean')::boolean THEN
        RETURN '{"duplicate_window": "PT10M"}' || settings;
    END IF;
    RETURN settings - 'duplicate_window';
END
$$;

COMMENT ON FUNCTION sb._topology_emulator_settings IS 'Internal: reads the properties of an entity in a Config.json';

CREATE FUNCTION sb._topology_read_emulator(root json) RETURNS SETOF sb._topology_entry
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    config json := sb._topology_object(root -> 'UserConfig', '$.UserConfig', '{Namespaces, Logging}');
    namespace_place text := '$.UserConfig.Namespaces[0]';
    namespace json;
    known jsonb;
    queue_keys text[];
    topic_keys text[];
    subscription_keys text[];
    entry sb._topology_entry;
    topic json;
    topic_path text;
    item json;
BEGIN
    IF (SELECT count(*) FROM sb._topology_list(config, '$.UserConfig', 'Namespaces')) <> 1 THEN
        PERFORM sb._topology_refuse('$.UserConfig.Namespaces', 'expected exactly one namespace',
                                    'One database is one namespace.');
    END IF;
    namespace := sb._topology_object(config -> 'Namespaces' -> 0, namespace_place, '{Name, Queues, Topics}');

    SELECT jsonb_object_agg(kind, settings) INTO known
    FROM (SELECT kind, jsonb_object_agg(azure_name, s) AS settings FROM sb._topology_settings() s
          WHERE azure_name IS NOT NULL GROUP BY kind) kinds;

    -- But for RequiresDuplicateDetection, the keys added here mean nothing to us.
    queue_keys := ARRAY(SELECT jsonb_object_keys(known -> 'queue'))
        || '{RequiresDuplicateDetection, EnablePartitioning, EnableBatchedOperations}';
    topic_keys := ARRAY(SELECT jsonb_object_keys(known -> 'topic'))
        || '{RequiresDuplicateDetection, EnablePartitioning, EnableBatchedOperations, SupportOrdering}';
    subscription_keys := ARRAY(SELECT jsonb_object_keys(known -> 'subscription'))
        || '{DuplicateDetectionHistoryTimeWindow, EnableBatchedOperations, IsClientAffine}';

    entry.kind := 'queue';
    FOR item, entry.place IN SELECT * FROM sb._topology_list(namespace, namespace_place, 'Queues') LOOP
        item := sb._topology_emulator_item(item, entry.place, '{Name, Properties}', queue_keys);
        entry.entity := sb._topology_path(sb._topology_scalar(item, entry.place, 'Name', required => true));
        entry.settings := sb._topology_emulator_settings(item, entry.place, known -> 'queue', queue_keys);
        RETURN NEXT entry;
    END LOOP;

    FOR item, entry.place IN SELECT * FROM sb._topology_list(namespace, namespace_place, 'Topics') LOOP
        topic := sb._topology_emulator_item(item, entry.place, '{Name, Properties, Subscriptions}', topic_keys);
        topic_path := sb._topology_path(sb._topology_scalar(topic, entry.place, 'Name', required => true));
        entry := ROW(entry.place, topic_path, 'topic',
                     sb._topology_emulator_settings(topic, entry.place, known -> 'topic', topic_keys), NULL);
        RETURN NEXT entry;

        entry.kind := 'subscription';
        FOR item, entry.place IN SELECT * FROM sb._topology_list(topic, entry.place, 'Subscriptions') LOOP
            item := sb._topology_emulator_item(item, entry.place, '{Name, Properties, Rules}', subscription_keys);
            entry.entity := topic_path || '/subscriptions/'
                || lower(sb._topology_scalar(item, entry.place, 'Name', required => true) COLLATE "C");
            entry.settings := sb._topology_emulator_settings(item, entry.place, known -> 'subscription', subscription_keys);

            -- To the emulator, an empty list of rules is the same as no list.
            entry.rules := (SELECT jsonb_agg(sb._topology_emulator_rule(l.item, l.place))
                            FROM sb._topology_list(item, entry.place, 'Rules') l);
            RETURN NEXT entry;
        END LOOP;
    END LOOP;
END
$$;

COMMENT ON FUNCTION sb._topology_read_emulator IS 'Internal: reads the Config.json of the Azure Service Bus emulator';

