-- The library finds arguments by name, so it never reads past a declaration.
\pset format unaligned
\pset tuples_only on
BEGIN;
SELECT sb.create_queue('q');

-- Fewer arguments, in another order
CREATE FUNCTION short_send(body text, entity text) RETURNS bigint LANGUAGE c AS 'sbmsg', 'sbmsg_send';
SELECT short_send('tea', 'q') > 0;
SELECT body, subject IS NULL FROM sb.peek('q');

-- A declaration without the required ones, of every function
CREATE FUNCTION bare_call(symbol text, result text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE FUNCTION bare() RETURNS %s LANGUAGE c AS ''sbmsg'', %L', result, symbol);
    PERFORM * FROM bare();
    RAISE EXCEPTION 'no error';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLERRM;
END
$$;
SELECT outcome, string_agg(proname, ' ' ORDER BY proname)
FROM pg_proc, bare_call(prosrc, pg_get_function_result(oid)) outcome
WHERE pronamespace = 'sb'::regnamespace AND proname !~ '^_' AND prosrc ~ '^sbmsg_' AND prokind = 'f'
  AND prosrc <> 'sbmsg_call_overloaded'
  AND pronargs > 0 AND NOT proisstrict AND prorettype <> 'record'::regtype
GROUP BY outcome ORDER BY outcome;

-- SQL of another version
UPDATE pg_extension SET extversion = '0.0.1' WHERE extname = 'sbmsg';
ALTER TABLE sb.stored_entity SET (fillfactor = 90);
\set ON_ERROR_ROLLBACK on
SELECT sb.send('q', 'm');
SELECT count(*) FROM sb.messages;
ROLLBACK;
