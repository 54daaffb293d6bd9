-- Drivers give their parameters types for which PostgreSQL has no implicit cast: a varchar
-- for an interval, a uuid for a message's id, a bigint for an integer.  So each routine that
-- has such an argument gets one overload, in which the argument has a type of ours that those
-- cast to.  The overloads are derived from the catalog, so this file comes after every routine.
--
-- An overload must lose every call that the routine itself can take, or that call would become
-- ambiguous, and an untyped parameter would change its type.  The parser sees to that, since
--
--   * our types match no value exactly, are not preferred, and have the category of the type
--     that they stand for, and
--   * every call of an overload has an argument that is text or interval in the routine, and
--     those are the preferred types of their categories.
--
-- A routine without such an argument, like sb.complete(uuid), can have no overload at all:
-- nothing would decide a call with an untyped value.

SET LOCAL search_path = pg_catalog, pg_temp;

-- Each type is stored like its base type, and a cast to it does what a cast to that would.
DO $$
DECLARE
    new_type record;
    source regtype;
    converter text;
BEGIN
    FOR new_type IN
        SELECT v.name, v.base::regtype, v.base::regtype || v.others::regtype[] AS sources, t.*
        FROM (VALUES ('text_arg', 'text', '{varchar, bpchar, name}'),
                     ('id_arg', 'text', '{varchar, bpchar, name, uuid, int2, int4, int8}'),
                     ('integer_arg', 'int4', '{int2, int8}'),
                     ('interval_arg', 'interval', '{text, varchar}'),
                     ('timestamptz_arg', 'timestamptz', '{text, varchar, timestamp, date}'),
                     ('uuid_arg', 'uuid', '{text, varchar}'),
                     ('jsonb_arg', 'jsonb', '{text, varchar, json}'),
                     ('jsonpath_arg', 'jsonpath', '{text, varchar}'),
                     ('regproc_arg', 'regproc', '{text, varchar, regprocedure, oid}')) v (name, base, others)
        JOIN pg_type t ON t.oid = v.base::regtype
    LOOP
        EXECUTE format($sql$
            CREATE TYPE sb.%1$s;
            CREATE FUNCTION sb._%1$s_in(cstring, oid, integer) RETURNS sb.%1$s
                LANGUAGE internal STABLE STRICT AS %3$L;
            CREATE FUNCTION sb._%1$s_out(sb.%1$s) RETURNS cstring
                LANGUAGE internal STABLE STRICT AS %4$L;
            CREATE FUNCTION sb._%1$s_recv(internal, oid, integer) RETURNS sb.%1$s
                LANGUAGE internal STABLE STRICT AS %5$L;
            CREATE TYPE sb.%1$s (INPUT = sb._%1$s_in, OUTPUT = sb._%1$s_out, RECEIVE = sb._%1$s_recv,
                                 LIKE = %2$s, CATEGORY = %6$L);

            COMMENT ON FUNCTION sb._%1$s_in IS 'Internal: reads a value as text';
            COMMENT ON FUNCTION sb._%1$s_out IS 'Internal: writes a value as text';
            COMMENT ON FUNCTION sb._%1$s_recv IS 'Internal: reads a value in binary';
            COMMENT ON TYPE sb.%1$s IS %7$L$sql$,
            new_type.name, new_type.base, new_type.typinput, new_type.typoutput, new_type.typreceive,
            new_type.typcategory, 'Internal: an argument of type ' || array_to_string(new_type.sources, ' or '));

        FOREACH source IN ARRAY new_type.sources LOOP
            -- What PostgreSQL's own cast calls: an empty name if nothing, and null if it has no cast.
            SELECT coalesce(p.prosrc, '') INTO converter
            FROM pg_cast c LEFT JOIN pg_proc p ON p.oid = c.castfunc
            WHERE (c.castsource, c.casttarget) = (source, new_type.base) AND c.castmethod <> 'i';

            IF source = new_type.base OR converter = '' THEN
                EXECUTE format('CREATE CAST (%s AS sb.%s) WITHOUT FUNCTION AS IMPLICIT', source, new_type.name);
            ELSIF converter IS NULL THEN
                EXECUTE format('CREATE CAST (%s AS sb.%s) WITH INOUT AS IMPLICIT', source, new_type.name);
            ELSE
                EXECUTE format($sql$
                    CREATE FUNCTION sb._%2$s_from(%1$s) RETURNS sb.%2$s LANGUAGE internal STABLE STRICT AS %3$L;
                    COMMENT ON FUNCTION sb._%2$s_from(%1$s) IS 'Internal: converts an argument';
                    CREATE CAST (%1$s AS sb.%2$s) WITH FUNCTION sb._%2$s_from(%1$s) AS IMPLICIT$sql$,
                    source, new_type.name, converter);
            END IF;
            EXECUTE format('COMMENT ON CAST (%s AS sb.%s) IS %L', source, new_type.name,
                           'Internal: converts an argument');
        END LOOP;
    END LOOP;
END
$$;

-- The "deciding" argument is the first of type text or interval.  In the overload it is
-- required, and so are those before it.
DO $$
DECLARE
    routine record;
BEGIN
    FOR routine IN
        WITH argument AS (
            SELECT p.oid, a.position, a.name, a.type::regtype, a.mode,
                   min(a.position) FILTER (WHERE a.type IN ('text'::regtype, 'interval'::regtype))
                       OVER (PARTITION BY p.oid) AS deciding,
                   CASE WHEN a.name ~ '^(message_id|correlation_id|session_id|reply_to_session_id|partition_key)$'
                            THEN 'sb.id_arg'
                        WHEN a.name = 'message_ids' THEN 'sb.id_arg[]'
                        WHEN a.type = 'uuid[]'::regtype THEN 'sb.uuid_arg[]'
                        WHEN a.type = 'timestamptz'::regtype THEN 'sb.timestamptz_arg'
                        WHEN a.type = ANY ('{integer, interval, uuid, jsonb, jsonpath, regproc}'::regtype[])
                            THEN format('sb.%s_arg', a.type::regtype)
                   END AS wider_type
            FROM pg_proc p,
                 unnest(p.proargnames, coalesce(p.proallargtypes, p.proargtypes::oid[]), p.proargmodes)
                     WITH ORDINALITY a (name, type, mode, position)
            WHERE p.pronamespace = 'sb'::regnamespace AND p.proname !~ '^_' AND coalesce(a.mode, 'i') IN ('i', 'b')
              AND p.oid IN (SELECT d.objid FROM pg_depend d JOIN pg_extension e ON e.oid = d.refobjid
                            WHERE d.classid = p.tableoid AND d.deptype = 'e' AND e.extname = 'sbmsg')
        ), declaration AS (
            SELECT *, concat_ws(' ', CASE mode WHEN 'b' THEN 'INOUT' END, quote_ident(name),
                                coalesce(wider_type, CASE position WHEN deciding THEN 'sb.text_arg' END, type::text))
                          AS declared
            FROM argument
            WHERE deciding IS NOT NULL
        )
        SELECT p.proname, CASE p.prokind WHEN 'p' THEN 'PROCEDURE' ELSE 'FUNCTION' END AS kind,
               string_agg(declared, ', ' ORDER BY position) AS signature,
               string_agg(concat(declared, CASE WHEN position > deciding THEN
                                               ' DEFAULT ' || pg_get_function_arg_default(p.oid, position::integer) END),
                          ', ' ORDER BY position) AS arguments,
               concat('RETURNS ' || pg_get_function_result(p.oid), ' ROWS ' || nullif(p.prorows, 0)) AS result
        FROM declaration JOIN pg_proc p USING (oid)
        GROUP BY p.oid
        HAVING count(wider_type) > 0
        ORDER BY p.proname
    LOOP
        EXECUTE format('CREATE %s sb.%I(%s) %s LANGUAGE c AS %L, %L', routine.kind, routine.proname, routine.arguments,
                       routine.result, 'MODULE_PATHNAME', 'sbmsg_call_overloaded');
        EXECUTE format('COMMENT ON %s sb.%I(%s) IS %L', routine.kind, routine.proname, routine.signature,
                       'Converts the types that drivers send, and calls the other routine of this name');
    END LOOP;
END
$$;
