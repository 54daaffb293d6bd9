-- The topology functions run with their caller's rights, through the public
-- functions and views.  This file reads the values in a document.
--
-- Documents are read as json: jsonb would silently keep one of two equal keys.
-- A "place" is the JSON path of a value, for errors.  Null means left out.

-- The table in src/model/settings.c.  The functions below pass a row of it as jsonb.
CREATE FUNCTION sb._topology_settings()
    RETURNS TABLE (kind text, name text, type regtype, default_text text, form text, azure_name text, azure_unit bigint)
    LANGUAGE c ROWS 50 AS 'MODULE_PATHNAME', 'sbmsg_list_settings';

COMMENT ON FUNCTION sb._topology_settings IS 'Internal: the settings of each kind of entity';

CREATE FUNCTION sb._topology_plain_json(document anycompatible) RETURNS text
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_plain_json';

COMMENT ON FUNCTION sb._topology_plain_json IS 'Internal: JSON without its byte-order mark, comments and trailing commas';

CREATE FUNCTION sb._topology_body_filter(path jsonpath) RETURNS jsonpath
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_read_body_filter';

COMMENT ON FUNCTION sb._topology_body_filter IS 'Internal: refuses a body filter that is too large to print';

CREATE FUNCTION sb._topology_duration(given text) RETURNS interval
    LANGUAGE c AS 'MODULE_PATHNAME', 'sbmsg_read_duration';

COMMENT ON FUNCTION sb._topology_duration IS 'Internal: a duration in any of its spellings, or null';

CREATE FUNCTION sb._topology_url_path(url text) RETURNS text
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sbmsg_read_url_path';

COMMENT ON FUNCTION sb._topology_url_path IS 'Internal: the path that a URL names';

CREATE FUNCTION sb._topology_refuse(place text, problem text, hint text,
                                    detail text DEFAULT '', state text DEFAULT '22023') RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    message text := concat_ws(': ', place, problem);
BEGIN
    IF detail = '' THEN
        RAISE USING ERRCODE = state, MESSAGE = message, HINT = hint;
    END IF;
    RAISE USING ERRCODE = state, MESSAGE = message, DETAIL = detail, HINT = hint;
END
$$;

COMMENT ON FUNCTION sb._topology_refuse IS 'Internal: reports a mistake in a document';

CREATE FUNCTION sb._topology_parse(document anycompatible) RETURNS json
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    parsed json;
    detail text;
    context text;
BEGIN
    parsed := sb._topology_plain_json(document);

    -- An escape such as \u0000 fails only when strings are decoded, as any look-up does.
    PERFORM parsed -> '';
    RETURN parsed;
EXCEPTION
    WHEN invalid_text_representation OR untranslatable_character THEN
        GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, context = PG_EXCEPTION_CONTEXT;
        PERFORM sb._topology_refuse('line ' || substring(context FROM '^[^\n]*? ([0-9]+) ?:'), 'document is not valid JSON',
                                    'Only comments and trailing commas are allowed beyond JSON.',
                                    left(coalesce(nullif(detail, ''), SQLERRM), 200));
    WHEN character_not_in_repertoire THEN
        PERFORM sb._topology_refuse(NULL, 'document is not UTF-8 text', 'Save the file as UTF-8.', SQLERRM);
END
$$;

COMMENT ON FUNCTION sb._topology_parse IS 'Internal: a document as JSON';

-- Returns the object without its nulls, and with its keys spelt as in "keys".
CREATE FUNCTION sb._topology_object(value json, place text, keys text[]) RETURNS json
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    folded_keys text[] := lower(keys::text COLLATE "C");
    seen text[] := '{}';
    is_as_wanted boolean := true;
    key text;
    is_null boolean;
BEGIN
    IF json_typeof(value) <> 'object' THEN
        PERFORM sb._topology_refuse(place, format('expected an object, found %s', json_typeof(value)),
                                    format('Write it in braces, with keys from: %s.', array_to_string(keys, ', ')));
    END IF;
    FOR key, is_null IN SELECT name, json_typeof(member) = 'null' FROM json_each(value) m (name, member) LOOP
        DECLARE
            known text := keys[array_position(folded_keys, lower(key COLLATE "C"))];
        BEGIN
            IF known IS NULL THEN
                PERFORM sb._topology_refuse(place, format('unknown key %s', to_json(left(key, 100))),
                                            format('The keys here are: %s.', array_to_string(keys, ', ')));
            ELSIF known = ANY (seen) THEN
                PERFORM sb._topology_refuse(place, format('key "%s" is given twice', known), 'Remove one of them.');
            END IF;
            seen := seen || known;
            is_as_wanted := is_as_wanted AND key = known COLLATE "C" AND NOT is_null;
        END;
    END LOOP;

    -- The object may be the whole document, which is worth not copying.
    IF is_as_wanted THEN
        RETURN value;
    END IF;
    RETURN (SELECT coalesce(json_object_agg(seen[number], member ORDER BY number), '{}')
            FROM json_each(value) WITH ORDINALITY m (name, member, number) WHERE json_typeof(member) <> 'null');
END
$$;

COMMENT ON FUNCTION sb._topology_object IS 'Internal: checks the keys of an object in a document';

-- For the parts of a rule whose keys are the user's own.
CREATE FUNCTION sb._topology_jsonb(value json, place text) RETURNS jsonb
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF json_typeof(value) = 'object' THEN
        PERFORM sb._topology_refuse(place, format('key %s is given twice', to_json(left(key, 100))), 'Remove one of them.')
        FROM json_object_keys(value) key GROUP BY key HAVING count(*) > 1;
        PERFORM sb._topology_jsonb(member, place || '.' || left(key, 100))
        FROM json_each(value) m (key, member) WHERE json_typeof(member) = 'object';
    END IF;
    RETURN value::jsonb;
END
$$;

COMMENT ON FUNCTION sb._topology_jsonb IS 'Internal: a value in a document as jsonb, with nothing lost';

CREATE FUNCTION sb._topology_list(parent json, parent_place text, key text) RETURNS TABLE (item json, place text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    list json := parent -> key;
BEGIN
    IF json_typeof(list) <> 'array' THEN
        PERFORM sb._topology_refuse(parent_place || '.' || key, format('expected an array, found %s', json_typeof(list)),
                                    'Write it in square brackets, even if it has one item.');
    END IF;
    RETURN QUERY SELECT value, format('%s.%s[%s]', parent_place, key, ordinality - 1)
                 FROM json_array_elements(list) WITH ORDINALITY;
END
$$;

COMMENT ON FUNCTION sb._topology_list IS 'Internal: the items of an array in a document';

-- Takes a value of any JSON type but array and object, so that "3" is 3.
-- The result is the text of the value as the given type would print it.
CREATE FUNCTION sb._topology_scalar(parent json, parent_place text, key text,
                                    type regtype DEFAULT 'text', required boolean DEFAULT false) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    place text := parent_place || '.' || key;
    value json := parent -> key;
    given text := value #>> '{}';
    hint text;
BEGIN
    IF required AND coalesce(given, '') = '' THEN
        PERFORM sb._topology_refuse(parent_place, format('"%s" is missing or empty', key), 'It is required here.');
    ELSIF json_typeof(value) IN ('object', 'array') THEN
        PERFORM sb._topology_refuse(place, format('expected a single value, found %s', json_typeof(value)),
                                    'Give a string, a number or a boolean.');
    END IF;
    IF given IS NULL OR type = 'text'::regtype THEN
        RETURN given;
    END IF;

    BEGIN
        CASE type
            WHEN 'boolean'::regtype THEN RETURN given::boolean;
            WHEN 'integer'::regtype THEN RETURN regexp_replace(given, '\.0+$', '')::integer;
            WHEN 'bigint'::regtype THEN RETURN regexp_replace(given, '\.0+$', '')::bigint;
            WHEN 'float8'::regtype THEN RETURN given::float8;
            WHEN 'jsonpath'::regtype THEN RETURN sb._topology_body_filter(given::jsonpath);
            WHEN 'interval'::regtype THEN
                given := upper(btrim(given) COLLATE "C");

                -- PostgreSQL would take a bare number for seconds, which is a guess.
                IF (given !~ '^[-+.0-9]*$' OR given = '0') AND sb._topology_duration(given) IS NOT NULL THEN
                    RETURN sb._topology_duration(given);
                END IF;
        END CASE;
    EXCEPTION WHEN data_exception OR syntax_error OR feature_not_supported THEN
        -- Our own errors, such as for a limit, already say what is wrong.
        IF SQLSTATE = '22023' AND type = 'jsonpath'::regtype THEN
            GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
            PERFORM sb._topology_refuse(place, SQLERRM, hint);
        END IF;
    END;
    PERFORM sb._topology_refuse(place, format('%s is not a valid %s', left(value::text, 100), type),
        CASE type WHEN 'boolean'::regtype THEN 'Give true or false.'
                  WHEN 'interval'::regtype THEN 'Give an ISO 8601 duration such as "PT30S", or an interval such as "30 seconds".'
                  WHEN 'jsonpath'::regtype THEN 'Give a predicate such as "$.total > 100".'
                  WHEN 'float8'::regtype THEN 'Give a number such as 2.5.'
                  ELSE 'Give a whole number that is within the setting''s range.' END);
END
$$;

COMMENT ON FUNCTION sb._topology_scalar IS 'Internal: a string, number, boolean or duration in a document';

-- An ARM template cannot have "/" in a name, so Azure's tools write "~" for it.
CREATE FUNCTION sb._topology_path(given text) RETURNS text
    LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT ltrim(translate(lower(given COLLATE "C"), '~', '/'), '/');
$$;

COMMENT ON FUNCTION sb._topology_path IS 'Internal: a path in a document, as it is stored';

-- Reads "key" as that setting, and spells it as the view sb.entities would.
CREATE FUNCTION sb._topology_setting(parent json, parent_place text, key text, setting jsonb) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    form text := setting ->> 'form';
    value text COLLATE "C";
BEGIN
    IF form = 'lifetime' AND lower(parent ->> key COLLATE "C") IN ('never', 'infinity') THEN
        RETURN NULL;
    END IF;
    value := sb._topology_scalar(parent, parent_place, key, (setting ->> 'type')::regtype);

    IF form = 'lifetime' THEN
        -- Azure's "never" is .NET's longest duration, given to any precision.
        RETURN CASE WHEN value::interval NOT BETWEEN '10675199 days' AND '10675200 days' THEN value END;
    ELSIF form = 'destination' THEN
        RETURN nullif(sb._topology_path(sb._topology_url_path(value)), '');
    ELSIF form = 'status' THEN
        RETURN regexp_replace(lower(btrim(value)), '^(send|receive)disabled$', '\1_disabled');
    END IF;
    RETURN value;
END
$$;

COMMENT ON FUNCTION sb._topology_setting IS 'Internal: the value of a setting in a document';

