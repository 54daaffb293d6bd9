-- The handlers of a document.  They are made by sb.create_handler and sb.drop_handler,
-- so a deploy can run routines only as the roles that its caller could by hand.

-- The place is null for a handler that is to be dropped.
CREATE TYPE sb._topology_handler AS (
    place text,
    entity text,
    routine text,
    role text,
    concurrency integer,
    timeout text,
    description text
);

COMMENT ON TYPE sb._topology_handler IS 'Internal: a handler that a deploy makes, replaces or drops';

-- Spells a routine's name as sb.handlers does where the search path is empty.  A document must
-- mean the same to every caller, so it has to name the schema.
CREATE FUNCTION sb._topology_routine(given text, place text) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    parts text[];
BEGIN
    BEGIN
        parts := parse_ident(given);
    EXCEPTION WHEN invalid_parameter_value THEN
        NULL;
    END;
    IF cardinality(parts) IS DISTINCT FROM 2 THEN
        PERFORM sb._topology_refuse(place, format('%s is not the qualified name of a routine', to_json(left(given, 200))),
                                    'Give its schema and no arguments, as in "public.ship_order".');
    END IF;
    RETURN format('%I.%I', parts[1], parts[2]);
END
$$;

COMMENT ON FUNCTION sb._topology_routine IS 'Internal: the name of a routine in a document';

-- Returns null if the document has no "handlers", which differs from an empty list.
CREATE FUNCTION sb._topology_read_handlers(root json) RETURNS sb._topology_handler[]
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    handlers sb._topology_handler[] := '{}';
    wanted sb._topology_handler;
    item json;
BEGIN
    IF root -> 'handlers' IS NULL THEN
        RETURN NULL;
    END IF;
    FOR item, wanted.place IN SELECT * FROM sb._topology_list(root, '$', 'handlers') LOOP
        item := sb._topology_object(item, wanted.place, '{entity, routine, role, concurrency, timeout}');
        wanted.entity := sb._topology_path(sb._topology_scalar(item, wanted.place, 'entity', required => true));
        wanted.routine := sb._topology_routine(sb._topology_scalar(item, wanted.place, 'routine', required => true),
                                               wanted.place || '.routine');
        wanted.role := coalesce(sb._topology_scalar(item, wanted.place, 'role'), current_user);
        wanted.concurrency := coalesce(sb._topology_scalar(item, wanted.place, 'concurrency', 'integer')::integer, 1);
        wanted.timeout := sb._topology_scalar(item, wanted.place, 'timeout', 'interval');
        handlers := handlers || wanted;
    END LOOP;

    PERFORM sb._topology_refuse(max(place), format('the handler of %s is listed twice', to_json(left(entity, 400))),
                                format('It is also at %s.', min(place)))
    FROM unnest(handlers) GROUP BY entity HAVING count(*) > 1;
    RETURN handlers;
END
$$;

COMMENT ON FUNCTION sb._topology_read_handlers IS 'Internal: the handlers that a document lists';

-- "topology" is the export, and "pruned" has a key for each entity that is to be dropped.
CREATE FUNCTION sb._topology_plan_handlers(wanted sb._topology_handler[], topology jsonb, prune_prefix text, pruned jsonb)
    RETURNS sb._topology_handler[]
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF wanted IS NULL THEN
        RETURN '{}';
    END IF;
    PERFORM sb._topology_refuse(place, format('"%s" has a handler, but would be pruned', entity),
                                'List the entity too, or remove the handler.')
    FROM unnest(wanted) WHERE pruned ? split_part(entity, '/$', 1);

    RETURN ARRAY(
        SELECT ROW(listed.place, entity, listed.routine, listed.role, listed.concurrency, listed.timeout,
                   CASE WHEN listed.place IS NULL THEN 'handler dropped'
                        WHEN present.routine IS NULL THEN 'handler added'
                        ELSE 'handler replaced: ' || (
                            SELECT string_agg(format('%s %s -> %s', name, coalesce(old, 'none'), coalesce(new, 'none')), ', ')
                            FROM (VALUES ('routine', present.routine, listed.routine), ('role', present.role, listed.role),
                                         ('concurrency', present.concurrency::text, listed.concurrency::text),
                                         ('timeout', present.timeout, listed.timeout)) compared (name, old, new)
                            WHERE old IS DISTINCT FROM new)
                   END)::sb._topology_handler
        FROM unnest(wanted) listed
        FULL JOIN jsonb_to_recordset(topology -> 'handlers')
                  AS present (entity text, routine text, role text, concurrency integer, timeout text) USING (entity)
        WHERE CASE WHEN listed.place IS NULL
                   THEN starts_with(entity, sb._topology_path(prune_prefix)) AND (pruned ? split_part(entity, '/$', 1)) IS NOT TRUE
                   ELSE (listed.routine, listed.role, listed.concurrency, listed.timeout::interval)
                        IS DISTINCT FROM (present.routine, present.role, present.concurrency, present.timeout::interval) END
        ORDER BY entity COLLATE "C");
END
$$;

COMMENT ON FUNCTION sb._topology_plan_handlers IS 'Internal: the changes to handlers that bring a topology to what a document lists';

CREATE FUNCTION sb._topology_create_handler(handler sb._topology_handler) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM sb.create_handler(handler.entity, (handler.routine || '(sb.message)')::regprocedure::regproc,
                              handler.concurrency, handler.role, handler.timeout::interval, or_replace => true);
END
$$;

COMMENT ON FUNCTION sb._topology_create_handler IS 'Internal: makes or replaces a handler that a document lists';
