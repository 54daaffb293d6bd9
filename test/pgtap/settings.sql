-- The table of settings in C agrees with the SQL that repeats it, and durations mean one thing.
\ir include/topology.psql

CREATE VIEW arguments AS
SELECT proname, name, type::regtype FROM pg_proc, unnest(proargnames, proargtypes::oid[]) a (name, type)
WHERE pronamespace = 'sb'::regnamespace AND prosrc <> 'sbmsg_call_overloaded';

SELECT set_eq(format($$SELECT name, type FROM arguments WHERE proname = %L
                       AND name <> ALL ('{name, topic, if_not_exists, or_replace, start_at}')
                       AND name NOT IN (SELECT name FROM arguments WHERE proname = 'create_rule')$$, 'create_' || kind),
              format('SELECT name, type FROM sb._topology_settings() WHERE kind = %L', kind),
              format('sb.create_%s takes its settings', kind))
FROM unnest('{queue, topic, subscription}'::text[]) kind;
SELECT set_eq($$SELECT name, type FROM arguments WHERE proname = 'alter_entity' AND name NOT IN ('entity', 'reset')$$,
              'SELECT name, type FROM sb._topology_settings()', 'sb.alter_entity takes them all');
SELECT set_eq($$SELECT attname::text COLLATE "default", atttypid::regtype FROM pg_attribute
                WHERE attrelid = 'sb.entities'::regclass AND attname NOT IN ('entity', 'kind', 'created_at', 'updated_at')$$,
              'SELECT name, type FROM sb._topology_settings()', 'sb.entities shows them all');

SELECT sb.create_topic('t') AS a, sb.create_subscription('t', 's') AS b, sb.create_queue('plain') AS c \gset

CREATE FUNCTION lengths_of(spelling text, days integer) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    length interval := days * interval '24 hours';
BEGIN
    PERFORM applied(listing(format('{"entity": "q", "kind": "queue", "default_ttl": "%s"}', spelling)));
    PERFORM sb.send('q'), sb.send('plain', ttl => (entity('q')).default_ttl);
    RETURN QUERY SELECT is(expires_at - enqueued_at, length, spelling || ' as a setting') FROM sb.receive('q', mode => 'receive_and_delete');
    RETURN QUERY SELECT is(expires_at - enqueued_at, length, spelling || ' as an argument') FROM sb.receive('plain', mode => 'receive_and_delete');
    PERFORM sb.create_rule('t/subscriptions/s', '$Default', action => format('SET sys.TimeToLive = %L', spelling), or_replace => true);
    PERFORM sb.send('t');
    RETURN QUERY SELECT is(expires_at - enqueued_at, length, spelling || ' in a rule')
                 FROM sb.receive('t/subscriptions/s', mode => 'receive_and_delete');
END
$$;

-- In this order, since PostgreSQL takes the first two for equal.
SELECT lengths_of(spelling, days)
FROM (VALUES ('P360D', 360), ('P1Y', 365), ('P1M', 30), ('14 months', 425), ('2 years -1 day', 729), ('7.00:00:00', 7)) c (spelling, days);

SELECT * FROM finish();
