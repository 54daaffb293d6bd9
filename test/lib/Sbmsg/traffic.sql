-- The entities, books and clients of Sbmsg::Traffic.
--
-- A client tells its driver what it has done with RAISE INFO, after the commit.
-- Some transactions also enter their work in the books.  The others write
-- nothing but what sbmsg does, so their durability is all up to sbmsg.

CREATE SCHEMA traffic;

-- Where each message that is sent to a source must arrive.
CREATE TABLE traffic.route (source text, destination text, PRIMARY KEY (source, destination));
CREATE TABLE traffic.sent (id text PRIMARY KEY, source text NOT NULL);
CREATE TABLE traffic.consumed (
    position bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id text NOT NULL,
    destination text NOT NULL,
    session_id text,
    was_scheduled bool NOT NULL,
    is_intact bool NOT NULL,
    was_early bool NOT NULL
);

SELECT sb.create_queue(name, lock_duration => '500 ms', max_delivery_count => 10000,
                       duplicate_window => CASE name WHEN 'traffic.unique' THEN interval '1 h' END,
                       retain => CASE name WHEN 'traffic.plain' THEN interval '1 day' END)
FROM unnest('{traffic.plain, traffic.unique, traffic.relayed, traffic.expired, traffic.copied}'::text[]) name;
SELECT sb.create_queue('traffic.relay', forward_to => 'traffic.relayed');
SELECT sb.create_queue('traffic.brief', default_ttl => '20 ms', dead_letter_on_expiry => true,
                       forward_dead_letters_to => 'traffic.expired');
SELECT sb.create_queue('traffic.ordered', requires_session => true, lock_duration => '300 ms', max_delivery_count => 10000);
SELECT sb.create_topic('traffic.topic', retain => '100 ms');
SELECT sb.create_subscription('traffic.topic', 'all', lock_duration => '500 ms', max_delivery_count => 10000,
                              retry_delay => '5 ms', retry_delay_max => '20 ms');
SELECT sb.create_subscription('traffic.topic', 'copy', filter => 'client > 0', action => 'SET copied = TRUE',
                              forward_to => 'traffic.copied');
SELECT sb.create_subscription('traffic.topic', 'none', filter => 'client < 0');
SELECT sb.create_subscription('traffic.topic', 'stream', stream => true, filter => 'client > 0');

INSERT INTO traffic.route VALUES
    ('traffic.plain', 'traffic.plain'),
    ('traffic.unique', 'traffic.unique'),
    ('traffic.relay', 'traffic.relayed'),
    ('traffic.ordered', 'traffic.ordered'),
    ('traffic.brief', 'traffic.expired'),
    ('traffic.topic', 'traffic.topic/subscriptions/all'),
    ('traffic.topic', 'traffic.topic/subscriptions/stream'),
    ('traffic.topic', 'traffic.copied');

CREATE FUNCTION traffic.any_of(choices text[]) RETURNS text
RETURN choices[1 + floor(random() * cardinality(choices))::int];

-- The subject is the body's checksum.  Some bodies are large enough to be
-- shared, and some to be toasted.  Each client has three sessions of its own.
CREATE FUNCTION traffic.send(source text, id text, client int) RETURNS bigint LANGUAGE sql AS $$
    SELECT sb.send(source, body, message_id => id, subject => md5(body),
                   properties => jsonb_build_object('client', client),
                   session_id => CASE source WHEN 'traffic.ordered' THEN client || traffic.any_of('{a, b, c}') END,
                   delay => CASE WHEN random() < 0.3 AND source <> 'traffic.ordered' THEN random() * interval '200 ms' END)
    FROM (SELECT 'traffic ' || string_agg(md5(id || n), '')
          FROM generate_series(1, traffic.any_of('{1, 1, 8, 40, 300}')::int) n) b (body)
$$;

CREATE PROCEDURE traffic.produce(id text, client int) LANGUAGE plpgsql AS $$
DECLARE
    source text := traffic.any_of(ARRAY(SELECT DISTINCT r.source FROM traffic.route r ORDER BY 1));
    luck float := random();
BEGIN
    IF luck < 0.1 THEN
        PERFORM traffic.send(source, id || '/undone', client);
        ROLLBACK;
        RETURN;
    END IF;

    PERFORM traffic.send(source, id, client);
    IF luck < 0.5 THEN
        INSERT INTO traffic.sent VALUES (id, source);
        PERFORM pg_sleep(0.002);
    END IF;
    COMMIT;
    RAISE INFO 'sent % %', source, id;

    IF source = 'traffic.unique' THEN
        PERFORM traffic.send(source, id, client);
    END IF;
END
$$;

CREATE FUNCTION traffic.book(m sb.message) RETURNS void LANGUAGE sql AS $$
    INSERT INTO traffic.consumed (id, destination, session_id, was_scheduled, is_intact, was_early)
    VALUES (m.message_id, replace(m.entity, '/$deadletterqueue', ''), m.session_id, m.scheduled_at IS NOT NULL,
            md5(m.body) IS NOT DISTINCT FROM m.subject, coalesce(clock_timestamp() < m.scheduled_at, false))
$$;

CREATE FUNCTION traffic.take(entity text, max_messages int) RETURNS bigint LANGUAGE sql AS $$
    SELECT count(traffic.book(m)) FROM sb.receive(entity, max_messages, mode => 'receive_and_delete') m
$$;

-- Deferred messages are found by peeking, so that any client can pick them up.
CREATE FUNCTION traffic.take_deferred(entity text, max_messages int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM traffic.book(m)
    FROM sb.receive_deferred(entity,
        ARRAY(SELECT sequence_number FROM sb.peek(entity, max_messages) WHERE state = 'deferred'),
        'receive_and_delete') m;
EXCEPTION WHEN SQLSTATE 'SB007' THEN
    NULL; -- another client was quicker
END
$$;

-- Returns false if the lock had lapsed.
CREATE FUNCTION traffic.settle(m sb.message, how text) RETURNS bool LANGUAGE plpgsql AS $$
BEGIN
    CASE how
        WHEN 'book' THEN PERFORM sb.complete(m.lock_token), traffic.book(m);
        WHEN 'renew' THEN PERFORM sb.renew_lock(m.lock_token, '50 ms');
        WHEN 'forget' THEN NULL;
        ELSE EXECUTE format('SELECT sb.%I($1)', how) USING m.lock_token;
    END CASE;
    RETURN true;
EXCEPTION WHEN SQLSTATE 'SB004' THEN
    RETURN false;
END
$$;

CREATE PROCEDURE traffic.lease(destination text) LANGUAGE plpgsql AS $$
DECLARE
    batch sb.message[] := ARRAY(SELECT r FROM sb.receive(destination, 2) r);
    m sb.message;
    how text;
    is_settled bool;
BEGIN
    COMMIT;
    FOREACH m IN ARRAY batch LOOP
        how := traffic.any_of('{book, book, complete, complete, abandon, release, defer, dead_letter, renew, forget}');
        IF how = 'complete' THEN
            RAISE INFO 'completing % %', destination, m.message_id;
        END IF;
        is_settled := traffic.settle(m, how);
        COMMIT;
        IF how = 'complete' THEN
            RAISE INFO '% % %', CASE WHEN is_settled THEN 'completed' ELSE 'lapsed' END, destination, m.message_id;
        END IF;
    END LOOP;
END
$$;

-- A session's state counts the messages that were consumed from it.
CREATE FUNCTION traffic.session_count(token uuid) RETURNS int LANGUAGE sql AS $$
    SELECT coalesce(convert_from(sb.get_session_state(token), 'UTF8')::int, 0)
$$;

CREATE FUNCTION traffic.work_on_session(token uuid, max_messages int, how text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    m sb.message;
BEGIN
    FOR m IN SELECT * FROM sb.receive('traffic.ordered', max_messages, session_token => token) LOOP
        IF how = 'book' THEN
            PERFORM sb.complete(m.lock_token), traffic.book(m),
                    sb.set_session_state(token, convert_to((traffic.session_count(token) + 1)::text, 'UTF8'));
        ELSIF how = 'abandon' THEN
            PERFORM sb.abandon(m.lock_token);
        END IF;
    END LOOP;
    IF how <> 'forget' THEN
        PERFORM sb.close_session(token);
    END IF;
EXCEPTION WHEN SQLSTATE 'SB005' THEN
    NULL; -- the lock has lapsed
END
$$;

CREATE PROCEDURE traffic.hold_session() LANGUAGE plpgsql AS $$
DECLARE
    token uuid := (SELECT session_token FROM sb.accept_session('traffic.ordered'));
BEGIN
    IF token IS NULL THEN
        RETURN;
    ELSIF random() < 0.5 THEN
        COMMIT;
    END IF;
    PERFORM traffic.work_on_session(token, 3, traffic.any_of('{book, book, book, abandon, close, forget}'));
    IF random() < 0.1 THEN
        ROLLBACK;
    END IF;
END
$$;

CREATE PROCEDURE traffic.consume() LANGUAGE plpgsql AS $$
DECLARE
    destination text := traffic.any_of(ARRAY(SELECT r.destination FROM traffic.route r
                                             WHERE r.destination <> 'traffic.handled' ORDER BY 1));
    luck float := random();
BEGIN
    IF destination = 'traffic.ordered' THEN
        CALL traffic.hold_session();
    ELSIF destination LIKE '%/stream' THEN
        PERFORM traffic.take(destination, 5);
        IF luck < 0.2 THEN
            ROLLBACK;
        END IF;
    ELSIF luck < 0.5 THEN
        CALL traffic.lease(destination);
    ELSIF luck < 0.7 THEN
        PERFORM traffic.take(destination, 3);
    ELSIF luck < 0.8 THEN
        PERFORM traffic.take(destination, 3);
        ROLLBACK;
    ELSIF luck < 0.9 THEN
        PERFORM traffic.take(destination || '/$deadletterqueue', 3);
    ELSE
        PERFORM traffic.take_deferred(destination, 10);
    END IF;
END
$$;

CREATE PROCEDURE traffic.step(client int, step int) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_sleep(0.002);
    IF random() < 0.6 THEN
        CALL traffic.produce(client || '/' || step, client);
    ELSE
        CALL traffic.consume();
    END IF;
END
$$;

-- Consumes what can be had now.  Returns how many messages and held sessions are left.
CREATE FUNCTION traffic.drain() RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    destination text;
    token uuid;
BEGIN
    LOOP
        SELECT session_token INTO token FROM sb.accept_session('traffic.ordered');
        EXIT WHEN NOT FOUND;
        PERFORM traffic.work_on_session(token, 1000, 'book');
    END LOOP;
    FOR destination IN SELECT r.destination FROM traffic.route r WHERE source NOT IN ('traffic.ordered', 'traffic.handled') LOOP
        WHILE traffic.take(destination, 1000) + traffic.take(destination || '/$deadletterqueue', 1000) > 0 LOOP
        END LOOP;
        CONTINUE WHEN destination LIKE '%/stream';
        PERFORM traffic.take_deferred(destination, 1000);
    END LOOP;
    RETURN (SELECT count(*) FROM sb.messages WHERE entity LIKE 'traffic.%')
         + (SELECT count(locked_until) FROM sb.sessions WHERE entity = 'traffic.ordered');
END
$$;

-- A session keeps its order, and a stream that of each client.
CREATE VIEW traffic.out_of_order AS
SELECT * FROM (SELECT id, step, lag(step) OVER (PARTITION BY session_id, split_part(id, '/', 1) ORDER BY position) AS previous
               FROM traffic.consumed, CAST(split_part(id, '/', 2) AS int) step
               WHERE session_id IS NOT NULL OR (destination LIKE '%/stream' AND NOT was_scheduled)) c
WHERE step <= previous;

-- What is retained for longer than a test takes.
CREATE VIEW traffic.retained AS
SELECT message_id AS id, outcome, body, md5(body) IS NOT DISTINCT FROM subject AS is_intact
FROM sb.history WHERE entity IN ('traffic.plain', 'traffic.plain/$deadletterqueue');

CREATE FUNCTION traffic.miscounted_sessions() RETURNS SETOF text LANGUAGE sql AS $$
    SELECT c.session_id
    FROM (SELECT session_id, count(*) FROM traffic.consumed WHERE session_id IS NOT NULL GROUP BY 1) c,
         sb.accept_session('traffic.ordered', c.session_id, lock_duration => '10 ms') a
    WHERE traffic.session_count(a.session_token) <> c.count
$$;
