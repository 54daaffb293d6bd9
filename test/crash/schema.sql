-- clients.py has the same topology, as ROUTES and the lists of sources.
SELECT sb.create_queue('graves', max_delivery_count => 10000, retain => '1 day');
SELECT sb.create_queue('jobs', max_delivery_count => 10000, forward_dead_letters_to => 'graves', retain => '1 day');
SELECT sb.create_queue('inbox', max_delivery_count => 10000, retry_delay => '10 ms', retry_delay_max => '50 ms');
SELECT sb.create_queue('hop', forward_to => 'inbox');
SELECT sb.create_queue('ordered', max_delivery_count => 10000, requires_session => true, retain => '1 day',
                       retry_delay => '10 ms', retry_delay_max => '20 ms');
SELECT sb.create_queue('front', forward_to => 'ordered');
SELECT sb.create_topic('events');
SELECT sb.create_subscription('events', 'all', max_delivery_count => 10000, retain => '200 ms');
SELECT sb.create_subscription('events', 'ordered', max_delivery_count => 10000, requires_session => true);
SELECT sb.create_subscription('events', 'relay', filter => 'sys.MessageId IS NOT NULL', forward_to => 'hop');
SELECT sb.create_subscription('events', 'stream', stream => true);
SELECT sb.create_topic('tasks', retain => '1 day');
SELECT sb.create_subscription('tasks', 'any', max_delivery_count => 10000, retain => '1 day');
SELECT sb.create_subscription('tasks', 'ordered', max_delivery_count => 10000, requires_session => true);
SELECT sb.create_subscription('tasks', 'stream', max_delivery_count => 10000, stream => true);

-- Some bodies are large enough to be shared, some to be stored apart even for one copy, and some to be compressed.
CREATE FUNCTION body_of(id bigint) RETURNS text LANGUAGE sql IMMUTABLE
RETURN CASE id % 16 WHEN 0 THEN repeat(md5(id::text), 100) WHEN 5 THEN repeat(md5(id::text), 30)
                    WHEN 10 THEN repeat(md5(id::text), 8) ELSE id::text END;

CREATE FUNCTION seconds(moment timestamptz) RETURNS float8 LANGUAGE sql STABLE
RETURN date_part('epoch', moment);

-- What one-transaction consumers write.  No constraint hides a second effect.
CREATE TABLE effects (work bigint NOT NULL, ids bigint[] NOT NULL);

-- What handlers write.  A call that fails does so after its effect.
CREATE TABLE handled (
    position bigint GENERATED ALWAYS AS IDENTITY,
    place text NOT NULL,
    id bigint NOT NULL,
    session text,
    is_whole boolean NOT NULL
);

CREATE PROCEDURE handle(m sb.message) LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO public.handled (place, id, session, is_whole)
    VALUES (m.entity, m.message_id::bigint, m.session_id, m.body IS NOT DISTINCT FROM public.body_of(m.message_id::bigint));
    IF random() < 0.005 THEN
        RAISE 'the routine fails on purpose';
    END IF;
END
$$;

SELECT sb.create_handler('tasks/subscriptions/' || name, 'handle', concurrency)
FROM (VALUES ('any', 2), ('ordered', 2), ('stream', 1)) h (name, concurrency);
