-- One topic with every kind of reader.  Each send and each completion is
-- recorded in the transaction that makes it, so the tables show what committed.

CREATE SEQUENCE message_id;
CREATE TABLE sent (id bigint PRIMARY KEY, sender integer NOT NULL);
CREATE TABLE consumed (
    position bigint GENERATED ALWAYS AS IDENTITY,
    entity text NOT NULL,
    id bigint NOT NULL,
    is_whole boolean NOT NULL
);

-- The sizes lie on both sides of those at which content is stored apart, and toasted.
CREATE FUNCTION body_of(id bigint) RETURNS text IMMUTABLE
RETURN (SELECT string_agg(md5(id || '/' || n), '') FROM generate_series(1, ('{1, 8, 30, 60, 100}'::int[])[id % 5 + 1]) n);
CREATE FUNCTION properties_of(id bigint) RETURNS jsonb IMMUTABLE
RETURN jsonb_build_object('n', id, 'note', CASE WHEN id % 7 = 0 THEN body_of(id + 1) ELSE '' END);

CREATE FUNCTION is_whole(message_id text, body text, properties jsonb) RETURNS boolean IMMUTABLE
RETURN coalesce(body = body_of(message_id::bigint) AND properties @> properties_of(message_id::bigint), false);

CREATE FUNCTION book(m sb.message) RETURNS void BEGIN ATOMIC
    INSERT INTO consumed (entity, id, is_whole)
    VALUES (m.entity, m.message_id::bigint, is_whole(m.message_id, m.body, m.properties));
END;

-- A call that fails does so after its effect.
CREATE FUNCTION handle(m sb.message) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM public.book(m);
    IF random() < 0.02 THEN
        RAISE 'the routine fails on purpose';
    END IF;
END
$$;

-- "t" retains all that it publishes, so that a subscription can start from the beginning.
SELECT sb.create_topic('t', retain => '1 day');
SELECT sb.create_subscription('t', 'stream', stream => true);
SELECT sb.create_subscription('t', 'even', stream => true, filter => 'n % 2 = 0');
SELECT sb.create_subscription('t', 'retaining', retain => '1 day', max_delivery_count => 1000000);

-- "brief" gets the same messages, and frees their content as soon as it may.
SELECT sb.create_topic('brief', retain => '20 ms');
SELECT sb.create_subscription('brief', 'stream', stream => true);
SELECT sb.create_subscription('brief', 'changed', action => 'SET seen = TRUE', retain => '20 ms',
                              max_delivery_count => 1000000);
SELECT sb.create_subscription('brief', 'moving', max_delivery_count => 1000000);
SELECT sb.create_subscription('brief', 'handled', max_delivery_count => 1000000);
SELECT sb.create_subscription('brief', 'handled_stream', stream => true, max_delivery_count => 1000000);
SELECT sb.create_queue('moved', max_delivery_count => 1000000);
SELECT sb.create_queue('replayed', max_delivery_count => 1000000);
SELECT sb.create_handler('brief/subscriptions/handled', 'handle', concurrency => 2);
SELECT sb.create_handler('brief/subscriptions/handled_stream', 'handle');

-- Who must get each message whose id is a multiple of "every".
CREATE TABLE reader (entity text PRIMARY KEY, is_stream boolean, is_handled boolean, every integer);
INSERT INTO reader
SELECT entity, coalesce(stream, false), entity IN (SELECT entity FROM sb.handlers),
       CASE WHEN entity LIKE '%/even' THEN 2 ELSE 1 END
FROM sb.entities WHERE kind <> 'topic' AND entity NOT IN ('brief/subscriptions/moving', 'replayed');

CREATE FUNCTION publish(sender integer, messages integer) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    id bigint;
BEGIN
    FOR i IN 1..messages LOOP
        id := nextval('message_id');
        INSERT INTO sent VALUES (id, sender);
        PERFORM sb.send(topic, body_of(id), message_id => id::text, properties => properties_of(id))
        FROM unnest('{t, brief}'::text[]) topic;
    END LOOP;
END
$$;

CREATE FUNCTION consume(source text, messages integer) RETURNS bigint BEGIN ATOMIC
    SELECT count(book(m)) FROM sb.receive(source, messages, mode => 'receive_and_delete') m;
END;

CREATE VIEW sources AS SELECT entity FROM reader WHERE NOT is_handled UNION ALL VALUES ('replayed');

CREATE FUNCTION consume_any(messages integer) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    source text := (SELECT entity FROM sources ORDER BY random() LIMIT 1);
BEGIN
    IF random() < 0.5 OR (SELECT is_stream FROM reader WHERE entity = source) THEN
        PERFORM consume(source, messages);
    ELSE
        PERFORM book(m), sb.complete(lock_token) FROM sb.receive(source, messages) m;
    END IF;
END
$$;

-- Adds a subscription for every so many messages, streams and others in turn, up to four.
CREATE FUNCTION join_late(spacing integer) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    next integer;
BEGIN
    IF pg_try_advisory_xact_lock(1) THEN
        next := (SELECT count(*) + 1 FROM reader WHERE entity LIKE '%/late_');
        IF next <= 4 AND (SELECT last_value FROM message_id) > next * spacing THEN
            INSERT INTO reader VALUES (
                sb.create_subscription('t', 'late' || next, stream => next % 2 = 0, start_at => now() - interval '1 h',
                                       max_delivery_count => 1000000),
                next % 2 = 0, false, 1);
        END IF;
    END IF;
END
$$;

-- Consumes what can be had now, and says whether that was all.
CREATE FUNCTION drain() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM sb.move('brief/subscriptions/moving', 'moved');
    WHILE (SELECT sum(consume(entity, 1000)) FROM sources) > 0 LOOP
    END LOOP;
    RETURN (SELECT sum(active + locked + scheduled) = 0 FROM sb.stats);
END
$$;

CREATE VIEW due AS SELECT entity, id FROM reader JOIN sent ON id % every = 0;
