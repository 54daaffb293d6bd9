\echo Use "CREATE EXTENSION sbmsg" to load this file. \quit

-- Whoever owns the schema could drop our tables, or shadow our functions with
-- closer matches for a superuser to call.
DO $$
BEGIN
    IF NOT EXISTS (
        SELECT FROM pg_catalog.pg_namespace n
        WHERE n.nspname = 'sb' AND pg_catalog.pg_has_role(n.nspowner, 'pg_database_owner', 'USAGE'))
    THEN
        RAISE EXCEPTION 'schema "sb" belongs to another role'
            USING ERRCODE = 'duplicate_schema',
                  HINT = 'Rename that schema, or give it to a superuser or the owner of the database.';
    END IF;
END
$$;

-- Each function checks its caller, and each view hides what is not theirs.
GRANT USAGE ON SCHEMA sb TO PUBLIC;

