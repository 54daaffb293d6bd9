-- The overloads take the types that drivers send, and no call that the main routines can take.
\ir include/queue.psql
SELECT no_plan();

CREATE VIEW pairs AS
SELECT main.proname, main.oid AS main, overload.oid AS overload
FROM pg_proc main JOIN pg_proc overload USING (pronamespace, proname)
WHERE pronamespace = 'sb'::regnamespace AND overload.prosrc = 'sbmsg_call_overloaded' AND main.oid <> overload.oid;

SELECT is_empty($$SELECT pairs.proname FROM pairs JOIN pg_proc m ON m.oid = main JOIN pg_proc o ON o.oid = overload
                  WHERE (m.proargnames, m.proargmodes, m.prokind, m.provolatile, m.proisstrict, m.prorows, pg_get_function_result(main))
                        IS DISTINCT FROM
                        (o.proargnames, o.proargmodes, o.prokind, o.provolatile, o.proisstrict, o.prorows, pg_get_function_result(overload))$$,
                'an overload is declared like its main routine');
SELECT is_empty($$SELECT c.oid FROM pg_cast c JOIN pg_type t ON t.oid = casttarget
                  WHERE c.oid >= 16384 AND typnamespace <> 'sb'::regnamespace$$, 'every new cast is to a type of ours');

CREATE TABLE arguments AS
SELECT main, m.proname, position, name, position <= m.pronargs - m.pronargdefaults AS is_required,
       position <= o.pronargs - o.pronargdefaults AS overload_requires, wider_type::regtype,
       replace(replace(type::regtype::text, 'anycompatiblearray', 'text[]'), 'anycompatible', 'text')::regtype AS type
FROM pairs JOIN pg_proc m ON m.oid = main JOIN pg_proc o ON o.oid = overload,
     unnest(m.proargtypes::oid[], o.proargtypes::oid[]) WITH ORDINALITY a (type, wider_type, position),
     LATERAL (SELECT m.proargnames[position] AS name) n
WHERE m.prokind = 'f';

-- The arguments of many calls: each number of them by position, and each optional one by name.
CREATE TABLE calls AS
SELECT last.proname, last.position AS variant, by_name, a.type,
       rank() OVER (PARTITION BY last.main, last.position, by_name ORDER BY a.position) AS position,
       CASE WHEN by_name AND NOT a.is_required THEN quote_ident(a.name) || ' => ' ELSE '' END AS label
FROM arguments last JOIN arguments a USING (main), unnest('{true, false}'::boolean[]) by_name
WHERE a.is_required OR a.position = last.position OR (NOT by_name AND a.position < last.position);

CREATE FUNCTION parameter_types(call text) RETURNS regtype[] LANGUAGE plpgsql AS $$
DECLARE
    types regtype[];
BEGIN
    EXECUTE 'PREPARE trial AS SELECT ' || call;
    SELECT p.parameter_types INTO types FROM pg_prepared_statements p WHERE name = 'trial';
    DEALLOCATE trial;
    RETURN types;
END
$$;

CREATE FUNCTION uses_overload(call text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    plan json;
BEGIN
    EXECUTE 'EXPLAIN (VERBOSE, FORMAT JSON) SELECT ' || call INTO plan;
    RETURN plan::text ~ '::sb\.\w+_arg';
END
$$;

SELECT cmp_ok(count(DISTINCT (proname, variant, by_name)), '>', 300::bigint, 'there are calls to try') FROM calls;
SELECT is_empty($$SELECT proname, variant, by_name FROM calls GROUP BY 1, 2, 3
                  HAVING parameter_types(format('sb.%I(%s)', proname, string_agg(label || '$' || position, ', ' ORDER BY position)))
                         <> array_agg(type ORDER BY position)$$,
                'untyped parameters get the types of the main routine');
SELECT is_empty(format($$SELECT proname, variant, by_name FROM calls GROUP BY 1, 2, 3
                         HAVING uses_overload(format('sb.%%I(%%s)', proname, string_agg(label || %s, ', ' ORDER BY position)))$$, value),
                'the main routine takes ' || what)
FROM (VALUES ($$'NULL'$$, 'untyped values'),
             ($$'NULL::' || type$$, 'its own types'),
             ($$CASE position % 2 WHEN 0 THEN 'NULL' ELSE 'NULL::' || type END$$, 'a mixture'),
             ($$CASE position % 2 WHEN 1 THEN 'NULL' ELSE 'NULL::' || type END$$, 'the other mixture'),
             ($$'NULL::' || CASE type::text WHEN 'text' THEN 'varchar' WHEN 'text[]' THEN 'varchar[]' WHEN 'integer' THEN 'int2'
                                            WHEN 'timestamp with time zone' THEN 'timestamp' ELSE type::text END$$,
              'types that PostgreSQL casts'),
             ($$CASE type::text WHEN 'text' THEN 'NULL::name' ELSE 'NULL' END$$, 'names')) v (value, what);

-- Some databases have casts like these, to work around their drivers.
BEGIN;
CREATE TYPE queue_name AS ENUM ('q');
CREATE CAST (queue_name AS text) WITH INOUT AS IMPLICIT;
CREATE CAST (varchar AS jsonb) WITH INOUT AS IMPLICIT;
CREATE CAST (varchar AS uuid) WITH INOUT AS IMPLICIT;
SELECT uses_overload($$sb.send('q'::queue_name, 'm')$$) OR uses_overload($$sb.send('q'::varchar, 'm', properties => '{}'::varchar)$$)
       OR uses_overload($$sb.dead_letter(NULL::varchar, 'why'::varchar)$$) AS with_casts \gset
ROLLBACK;
SELECT ok(NOT :'with_casts'::boolean, 'and what the database''s own casts convert');

SELECT is_empty($$SELECT a.proname, a.name, castsource::regtype
                  FROM arguments a JOIN pg_type t ON t.oid = a.wider_type JOIN pg_cast ON casttarget IN (t.oid, t.typelem)
                  WHERE t.typnamespace = 'sb'::regnamespace AND castsource <> a.type AND parameter_types(format('sb.%I(%s)', a.proname, (
                      SELECT string_agg(format('%I => NULL%s', b.name, CASE WHEN b.position = a.position THEN
                                               concat('::', castsource::regtype, CASE WHEN t.typelem <> 0 THEN '[]' END) END), ', ')
                      FROM arguments b WHERE b.main = a.main AND (b.overload_requires OR b.position = a.position)))) IS NULL$$,
                'each argument takes each type that casts to its own');

SELECT sb.create_queue('q'::varchar, lock_duration => '1 h'::varchar, max_delivery_count => 1000::bigint) AS a \gset
SELECT results_eq($$SELECT lock_duration, max_delivery_count FROM sb.entities$$, $$VALUES (interval '1 h', 1000)$$, 'settings are converted');

\set id 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'
SET datestyle = 'SQL, YMD';
SELECT sb.send('q'::name, ROW(1), :'id'::uuid, correlation_id => 5000000000, session_id => 'padded'::char(10), subject => 'plain',
               properties => '{"n": 1}'::json, scheduled_at => '2100-01-02'::timestamp) AS a \gset
RESET datestyle;
SELECT results_eq($$SELECT body, message_id, correlation_id, session_id, subject, properties, scheduled_at FROM sb.peek('q', 1::bigint)$$,
                  format($$VALUES ('{"f1":1}', %L, '5000000000', 'padded', 'plain', jsonb '{"n": 1}', timestamptz '2100-01-02')$$, :'id'),
                  'so are the fields of a message, and its body keeps its type');
SELECT is(sb.purge('q', session_id => 7), 0::bigint, 'an id that selects does so');
SELECT is(sb.purge('q', before => '2200-01-01'::text), 1::bigint, 'a time may be text');
SELECT results_eq($$SELECT message_id FROM generate_series(1, 2), LATERAL (SELECT (sb.send_batch('q', '{a, b}'::text[], '{1, 2}'::int[])).message_id
                                                                           WHERE generate_series > 0 OFFSET 0) s$$,
                  $$VALUES ('1'), ('2'), ('1'), ('2')$$, 'an array is converted, each time that it is used');

SELECT refuses($$sb.receive('q', 5000000000)$$, '22003', 'a bigint that does not fit is refused');
SELECT refuses($$sb.send('q', 'm', ttl => 'soon'::varchar)$$, '22007', 'so is a string that is no interval');
SELECT refuses($$sb.send('q', 'm', ttl => 30)$$, '42883', 'and a number, which has no unit');
SELECT refuses($$sb.send('q', 'm', message_id => 1.5)$$, '42883', 'and an id that has several spellings');
SELECT refuses($$sb.create_queue(temporary => true, default_ttl => '1 h'::text)$$, '42883', 'and a call with no deciding argument');
SELECT refuses($$sb.receive('q', NULL::bigint)$$, '22023', 'and a null where a value is needed');

SELECT refuses($$* FROM sb.receive('q', 4::bigint, mode => 'receive_and_delete') LIMIT 1$$, '0A000', 'a receive is guarded in FROM');
SELECT refuses($$sb.receive('q', 4::bigint, mode => 'receive_and_delete') LIMIT 1$$, '0A000', 'and in the select list');
SELECT sb.defer(token('q')) AS deferred \gset
SELECT refuses(format($$* FROM sb.receive_deferred('q', '{%s}', 'receive_and_delete', NULL::varchar) WHERE body = 'x'$$, :deferred),
               '0A000', 'as is that of deferred messages');
SELECT is(stored('q'), 'a:deferred b:active a:active b:active', 'and nothing is lost');

CREATE VIEW oldest AS SELECT message_id FROM sb.peek('q'::name, 1::bigint, session_id => NULL::uuid);
SELECT lives_ok('CREATE VIEW restored AS ' || pg_get_viewdef('oldest'), 'a view over an overload can be dumped');
SELECT is(pg_get_viewdef('restored'), pg_get_viewdef('oldest'), 'and comes back the same');
SELECT results_eq('TABLE restored', $$VALUES ('1')$$, 'with the same rows');

CALL sb.wait('{q}'::varchar[], '1 s'::varchar, '{}'::text[]) \gset
SELECT is(:'ready'::text, '{q}', 'a procedure can commit, and returns its result');
SELECT cmp_ok((SELECT count(*) FROM sb.health('1 min'::varchar)), '=', (SELECT count(*) FROM sb.health()), 'a routine need not be in C');

CREATE ROLE overloads_app;
SELECT sb.grant('send', 'overloads_app', 'q') AS a \gset
SET ROLE overloads_app;
SELECT lives_ok($$SELECT sb.send('q', 'm', 1)$$, 'a role with the right may call an overload');
SELECT refuses($$sb.peek('q', 1::bigint)$$, '42501', 'one without it may not');
RESET ROLE;
SELECT format('REVOKE EXECUTE ON FUNCTION %s FROM PUBLIC', main::regprocedure) FROM pairs WHERE proname = 'send' \gexec
SET ROLE overloads_app;
SELECT throws_ok($$SELECT sb.send('q', 'm', 1)$$, '42501', 'permission denied for function send', 'closing a routine closes its overload');
RESET ROLE;
SELECT sb.revoke('send', 'overloads_app', 'q') AS a \gset
DROP ROLE overloads_app;

CREATE FUNCTION orphan(sb.text_arg) RETURNS void LANGUAGE c AS 'sbmsg', 'sbmsg_call_overloaded';
CREATE FUNCTION orphan(integer) RETURNS void LANGUAGE sql AS '';
SELECT refuses($$orphan('x'::text)$$, '55000', 'an overload never calls a routine with other types');

SELECT finish();
