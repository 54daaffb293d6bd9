-- The grants of a document.  They are made by sb.grant and sb.revoke, so a deploy
-- can give and take only what its caller could by hand.

-- One right of one role.  The entity is null for the namespace, and the place is
-- null for a grant that is to be revoked.
CREATE TYPE sb._topology_grant AS (place text, entity text, role text, rights text);

COMMENT ON TYPE sb._topology_grant IS 'Internal: a grant that a deploy makes or revokes';

-- Returns null if the document has no "grants", which differs from an empty list.
CREATE FUNCTION sb._topology_read_grants(root json) RETURNS sb._topology_grant[]
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    grants sb._topology_grant[] := '{}';
    wanted sb._topology_grant;
    item json;
BEGIN
    IF root -> 'grants' IS NULL THEN
        RETURN NULL;
    END IF;
    FOR item, wanted.place IN SELECT * FROM sb._topology_list(root, '$', 'grants') LOOP
        item := sb._topology_object(item, wanted.place, '{entity, role, rights}');
        wanted.role := sb._topology_scalar(item, wanted.place, 'role', required => true);
        wanted.entity := sb._topology_path(sb._topology_scalar(item, wanted.place, 'entity'));

        -- A template's variable that was not set must not widen a grant to everything.
        IF wanted.entity = '' THEN
            PERFORM sb._topology_refuse(wanted.place || '.entity', 'the path is empty',
                                        'Name an entity, or give null for the whole namespace.');
        END IF;

        FOREACH wanted.rights IN ARRAY
            string_to_array(sb._topology_scalar(item, wanted.place, 'rights', required => true), ',')
        LOOP
            wanted.rights := lower(btrim(wanted.rights) COLLATE "C");
            IF wanted.rights NOT IN ('send', 'peek', 'listen', 'manage', 'create') THEN
                PERFORM sb._topology_refuse(wanted.place || '.rights', format('unknown right %s', to_json(left(wanted.rights, 100))),
                                            'The rights are "send", "peek", "listen", "manage" and "create".');
            END IF;
            grants := grants || wanted;
        END LOOP;
    END LOOP;
    RETURN grants;
END
$$;

COMMENT ON FUNCTION sb._topology_read_grants IS 'Internal: the grants that a document lists, one for each right';

-- "topology" is the export, and "pruned" has a key for each entity that is to be dropped.
CREATE FUNCTION sb._topology_plan_grants(wanted sb._topology_grant[], topology jsonb, prune_prefix text, pruned jsonb)
    RETURNS sb._topology_grant[]
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    is_administrator boolean := pg_has_role(sb._caller(), 'pg_database_owner', 'USAGE');
BEGIN
    IF wanted IS NULL THEN
        RETURN '{}';
    END IF;
    PERFORM sb._topology_refuse(place, format('"%s" has a grant, but would be pruned', entity),
                                'List the entity too, or remove the grant.')
    FROM unnest(wanted) WHERE pruned ? entity;

    -- A full join is never a nested loop, and cannot match nulls, so here the namespace is ''.
    RETURN ARRAY(
        SELECT ROW(place, nullif(scope, ''), role, rights)::sb._topology_grant
        FROM (SELECT coalesce(entity, '') AS scope, role, rights, min(place) AS place
              FROM unnest(wanted) GROUP BY 1, 2, 3) listed
        FULL JOIN (SELECT coalesce(entity, '') AS scope, role, rights, true AS is_present
                   FROM jsonb_to_recordset(topology -> 'grants') g (entity text, role text, rights text)) present
            USING (scope, role, rights)
        WHERE CASE WHEN place IS NOT NULL THEN is_present IS NULL
                   WHEN starts_with(scope, sb._topology_path(prune_prefix)) IS NOT TRUE OR pruned ? scope THEN false
                   -- A deploy keeps the rights that its caller needs for the next one.
                   ELSE is_administrator OR rights NOT IN ('manage', 'create') OR role = 'public'
                        OR NOT pg_has_role(sb._caller(), role::name, 'USAGE') END
        -- The caller's own right may be that of public, which must therefore go last, and from the narrowest scope up.
        ORDER BY place IS NULL, role = 'public' AND rights = 'manage', scope COLLATE "C" DESC, role COLLATE "C", rights COLLATE "C");
END
$$;

COMMENT ON FUNCTION sb._topology_plan_grants IS 'Internal: the grants and revokes that bring a topology to what a document lists';
