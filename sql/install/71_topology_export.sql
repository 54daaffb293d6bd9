CREATE FUNCTION sb._require_some_right() RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_check_some_right';

COMMENT ON FUNCTION sb._require_some_right IS 'Internal: refuses a role that has no right at all';

-- Being stable, it reads entities and rules under one snapshot, its caller's.
--
-- The status "active" and "paused": false are left out, so that applying an export
-- does not start what an operator has stopped since.
CREATE FUNCTION sb.export_topology() RETURNS jsonb
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET intervalstyle = iso_8601
    SET extra_float_digits = 1 SET jit = off AS $$
    SELECT sb._require_some_right();

    WITH entities AS MATERIALIZED (
        SELECT entity, kind, to_jsonb(e) AS settings FROM sb.entities e
        WHERE (SELECT sb.has_right('manage', NULL, ignore_scope => true)) OR sb.has_right('manage', entity, ignore_scope => true)
    ), lasting AS (
        SELECT entity, kind,
               jsonb_strip_nulls(settings - '{created_at, updated_at}'::text[]
                                 - ARRAY(SELECT name FROM sb._topology_settings() WHERE form = 'connection'))
                   - CASE WHEN settings ->> 'status' = 'active' THEN 'status' ELSE '' END
                   - CASE WHEN settings ->> 'paused' = 'false' THEN 'paused' ELSE '' END AS settings
        FROM entities
        WHERE NOT settings @> '{"durable": false}'
          AND split_part(entity, '/subscriptions/', 1) NOT IN (SELECT entity FROM entities WHERE settings @> '{"temporary": true}')
    ), rules AS (
        -- jsonb_strip_nulls() would also reach into the parameters.
        SELECT entity,
               jsonb_agg((SELECT jsonb_object_agg(key, value) FROM jsonb_each(to_jsonb(r) - 'entity') WHERE value <> 'null')
                         ORDER BY lower(name COLLATE "C")) AS rules
        FROM sb.rules r
        GROUP BY entity
    ), grants AS (
        SELECT jsonb_agg(g ORDER BY entity COLLATE "C" NULLS FIRST, role COLLATE "C", rights COLLATE "C") AS grants
        FROM sb.grants g
        WHERE CASE WHEN entity IS NULL THEN sb.has_right('manage', NULL)
                   ELSE (SELECT jsonb_object_agg(entity, true) FROM lasting) ? entity END
    ), handlers AS (
        SELECT jsonb_agg(jsonb_strip_nulls(to_jsonb(h)) ORDER BY entity COLLATE "C") AS handlers
        FROM (SELECT entity, routine, role, concurrency, timeout FROM sb.handlers) h
        WHERE (SELECT jsonb_object_agg(entity, true) FROM lasting) ? split_part(entity, '/$', 1)
    )
    -- A full join is never a nested loop, however stale the statistics are.
    SELECT jsonb_build_object('entities', coalesce(
               jsonb_agg(settings || CASE WHEN kind = 'subscription' THEN jsonb_build_object('rules', coalesce(rules, '[]')) ELSE '{}' END
                         ORDER BY entity COLLATE "C") FILTER (WHERE kind IS NOT NULL),
               '[]'))
           || coalesce((SELECT jsonb_build_object('grants', grants) FROM grants WHERE grants IS NOT NULL), '{}')
           || coalesce((SELECT jsonb_build_object('handlers', handlers) FROM handlers WHERE handlers IS NOT NULL), '{}')
    FROM lasting FULL JOIN rules USING (entity);
$$;

COMMENT ON FUNCTION sb.export_topology IS 'The lasting entities, with their settings, rules, grants and handlers, as a document for sb.apply_topology';

-- What a document says of one entity.  The settings are an object of strings,
-- and the rules an array of objects, each with its place.
CREATE TYPE sb._topology_entry AS (place text, entity text, kind text, settings jsonb, rules jsonb);

COMMENT ON TYPE sb._topology_entry IS 'Internal: an entity as a document describes it';

CREATE FUNCTION sb._topology_read_rule(item json, place text) RETURNS jsonb
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    rule json := sb._topology_object(item, place, '{name, filter, correlation, body_filter, action, parameters, property_types}');
BEGIN
    RETURN sb._topology_jsonb(rule, place) || jsonb_strip_nulls(jsonb_build_object(
        'place', place,
        'name', sb._topology_scalar(rule, place, 'name', required => true),
        'filter', sb._topology_scalar(rule, place, 'filter'),
        'body_filter', sb._topology_scalar(rule, place, 'body_filter', 'jsonpath'),
        'action', sb._topology_scalar(rule, place, 'action')));
END
$$;

COMMENT ON FUNCTION sb._topology_read_rule IS 'Internal: reads a rule of an export';

CREATE FUNCTION sb._topology_read_export(root json) RETURNS SETOF sb._topology_entry
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- By kind and name, the settings that a document can have.
    known jsonb := (SELECT jsonb_object_agg(kind, settings)
                    FROM (SELECT kind, jsonb_object_agg(name, s) AS settings FROM sb._topology_settings() s
                          WHERE form <> 'connection' GROUP BY kind) kinds);
    keys text[] := '{entity, kind, rules}'::text[]
        || ARRAY(SELECT DISTINCT name FROM jsonb_each(known), jsonb_object_keys(value) name ORDER BY name);
    entry sb._topology_entry;
    item json;
    key text;
BEGIN
    FOR item, entry.place IN SELECT * FROM sb._topology_list(root, '$', 'entities') LOOP
        item := sb._topology_object(item, entry.place, keys);
        entry.entity := sb._topology_path(sb._topology_scalar(item, entry.place, 'entity', required => true));
        entry.kind := lower(btrim(sb._topology_scalar(item, entry.place, 'kind', required => true)) COLLATE "C");
        IF NOT known ? entry.kind THEN
            PERFORM sb._topology_refuse(entry.place || '.kind', format('unknown kind %s', to_json(left(entry.kind, 100))),
                                        'Use "queue", "topic" or "subscription".');
        ELSIF entry.kind = 'subscription' AND entry.entity NOT LIKE '%/subscriptions/%' THEN
            PERFORM sb._topology_refuse(entry.place || '.entity', 'a subscription needs its whole path',
                                        'Write it as "TOPIC/subscriptions/NAME".');
        END IF;

        entry.settings := '{}';
        entry.rules := NULL;
        FOR key IN SELECT json_object_keys(item) LOOP
            IF known -> entry.kind ? key THEN
                entry.settings := entry.settings || jsonb_build_object(key,
                    sb._topology_setting(item, entry.place, key, known -> entry.kind -> key));
            ELSIF key = 'rules' AND entry.kind = 'subscription' THEN
                entry.rules := to_jsonb(ARRAY(SELECT sb._topology_read_rule(l.item, l.place)
                                              FROM sb._topology_list(item, entry.place, 'rules') l));
            ELSIF key NOT IN ('entity', 'kind') THEN
                PERFORM sb._topology_refuse(entry.place, format('a %s has no "%s"', entry.kind, key),
                                            'Move it to the kind of entity that has it.');
            END IF;
        END LOOP;
        RETURN NEXT entry;
    END LOOP;
END
$$;

COMMENT ON FUNCTION sb._topology_read_export IS 'Internal: reads a document in the format of sb.export_topology';

