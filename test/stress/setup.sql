-- Every send and completion is recorded in the transaction that makes it, so
-- the two tables show what committed.  A message's body is its id.

CREATE SEQUENCE message_id;
CREATE TABLE sent (id bigint PRIMARY KEY, queue integer NOT NULL, not_before timestamptz NOT NULL);
CREATE TABLE completed (id bigint NOT NULL, queue integer NOT NULL, at timestamptz NOT NULL DEFAULT clock_timestamp());

SELECT sb.create_queue('q1', max_delivery_count => 1000000);
SELECT sb.create_queue('q2', max_delivery_count => 1000000, default_ttl => '1 day',
                       retry_delay => '10 ms', retry_delay_max => '40 ms');

CREATE FUNCTION send(queue integer, messages integer, delay_ms integer DEFAULT 0) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    delay interval := nullif(delay_ms, 0) * interval '1 ms';
BEGIN
    FOR i IN 1..messages LOOP
        INSERT INTO sent VALUES (nextval('message_id'), queue, clock_timestamp() + coalesce(delay, '0'));
        PERFORM sb.send('q' || queue, currval('message_id'), delay => delay);
    END LOOP;
END
$$;

-- Completes those of the messages whose locks still hold.
CREATE FUNCTION complete(queue integer, tokens uuid[], ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    lost uuid[] := sb.complete_batch(tokens);
BEGIN
    INSERT INTO completed SELECT id, queue FROM unnest(tokens, ids) m (token, id) WHERE token <> ALL (lost);
END
$$;

-- The lock is as short as can be, since its own transaction cannot lose it.
CREATE FUNCTION consume(queue integer, messages integer, deleting boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF deleting THEN
        INSERT INTO completed
        SELECT body::bigint, queue FROM sb.receive('q' || queue, messages, mode => 'receive_and_delete');
    ELSE
        INSERT INTO completed
        SELECT body::bigint, queue
        FROM sb.receive('q' || queue, messages, lock_duration => '10 ms'), sb.complete(lock_token);
    END IF;
END
$$;

CREATE FUNCTION settle_otherwise(tokens uuid[], action integer) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    token uuid;
BEGIN
    FOREACH token IN ARRAY tokens LOOP
        BEGIN
            CASE action
                WHEN 1 THEN PERFORM sb.abandon(token);
                WHEN 2 THEN PERFORM sb.abandon(token, delay => '20 ms');
                WHEN 3 THEN PERFORM sb.release(token);
                WHEN 4 THEN PERFORM sb.renew_lock(token);
            END CASE;
        EXCEPTION WHEN SQLSTATE 'SB004' THEN
            NULL;
        END;
    END LOOP;
END
$$;

-- Consumes until the queues are empty, or have given nothing for ten seconds.
CREATE PROCEDURE drain() LANGUAGE plpgsql AS $$
DECLARE
    ready text[];
BEGIN
    WHILE EXISTS (SELECT FROM sb.messages) LOOP
        CALL sb.wait('{q1, q2}', '10 s', ready => ready);
        EXIT WHEN ready = '{}';
        PERFORM consume(1, 1000, true), consume(2, 1000, false);
        COMMIT;
    END LOOP;
END
$$;
