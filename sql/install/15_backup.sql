-- A dump leaves out what belongs to connections, and what only awaits the worker's
-- clean-up.  One role that is gone would fail the restore of all grants or keys.
SELECT pg_catalog.pg_extension_config_dump('sb.entity_id_seq', '');
SELECT pg_catalog.pg_extension_config_dump('sb.sequence_number_seq', '');

-- pg_dump refuses to read a view, so the conditions spell it out.
DO $$
DECLARE
    lasting text := 'SELECT e.id FROM sb.stored_entity e LEFT JOIN sb.stored_entity t ON t.id = e.topic_id'
        ' WHERE e.temporary IS NOT TRUE AND e.durable IS NOT FALSE AND t.temporary IS NOT TRUE';
BEGIN
    PERFORM pg_catalog.pg_extension_config_dump('sb.stored_entity',
        'WHERE id IN (' || lasting || ')');
    PERFORM pg_catalog.pg_extension_config_dump('sb.stored_rule',
        'WHERE subscription_id IN (' || lasting || ')');
    PERFORM pg_catalog.pg_extension_config_dump('sb.stored_grant',
        'WHERE (scope = 0 OR scope IN (' || lasting || '))'
        ' AND (grantee::oid = 0 OR grantee::oid IN (SELECT r.oid FROM pg_catalog.pg_roles r))');
    PERFORM pg_catalog.pg_extension_config_dump('sb.stored_access_key',
        'WHERE role::oid IN (SELECT r.oid FROM pg_catalog.pg_roles r)');
    PERFORM pg_catalog.pg_extension_config_dump('sb.accepted_id',
        'WHERE entity_id IN (' || lasting || ')');
    PERFORM pg_catalog.pg_extension_config_dump('sb.stored_message',
        'WHERE mailbox / 8 IN (' || lasting || ')');
    PERFORM pg_catalog.pg_extension_config_dump('sb.shared_body',
        'WHERE id IN (SELECT m.body_id FROM sb.stored_message m WHERE m.mailbox / 8 IN (' || lasting || '))');
END
$$;

-- So that the database's owner can run pg_dump.
GRANT SELECT ON sb.entity_id_seq, sb.sequence_number_seq, sb.stored_entity, sb.stored_rule,
    sb.stored_grant, sb.stored_access_key, sb.accepted_id, sb.stored_message, sb.shared_body TO pg_database_owner;

CREATE FUNCTION sb._table_changed() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_table_changed_trigger';

COMMENT ON FUNCTION sb._table_changed IS 'Internal: resets the shared hints when plain SQL writes to a table';
REVOKE ALL ON FUNCTION sb._table_changed FROM PUBLIC;

DO $$
DECLARE
    name text;
    timing text;
BEGIN
    FOREACH name IN ARRAY '{stored_entity, stored_rule, stored_grant, stored_access_key, accepted_id, stored_message, shared_body}'::text[] LOOP
        FOREACH timing IN ARRAY '{before, after}'::text[] LOOP
            EXECUTE pg_catalog.format(
                'CREATE TRIGGER %2$s_change %2$s INSERT OR UPDATE OR DELETE OR TRUNCATE ON sb.%1$I '
                '    FOR EACH STATEMENT EXECUTE FUNCTION sb._table_changed();'
                'ALTER TABLE sb.%1$I ENABLE ALWAYS TRIGGER %2$s_change;'
                'COMMENT ON TRIGGER %2$s_change ON sb.%1$I IS ''Internal: tells sbmsg of a restore''',
                name, timing);
        END LOOP;
    END LOOP;
END
$$;

CREATE FUNCTION sb.reset_hints() RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_reset_hints';

COMMENT ON FUNCTION sb.reset_hints IS 'Relearns everything from the tables, as is needed after a restore with triggers disabled';

CREATE FUNCTION sb.audit() RETURNS bigint
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_audit';

COMMENT ON FUNCTION sb.audit IS 'Checks the shared hints against the tables, and returns how many messages audits have had to find again since the server started';
