-- clients.py has the same topology, as ROUTES and the two lists of sources.
SELECT sb.create_queue('graves', max_delivery_count => 10000);
SELECT sb.create_queue('jobs', max_delivery_count => 10000, forward_dead_letters_to => 'graves');
SELECT sb.create_queue('inbox', max_delivery_count => 10000, retry_delay => '10 ms', retry_delay_max => '50 ms');
SELECT sb.create_queue('hop', forward_to => 'inbox');
SELECT sb.create_queue('ordered', max_delivery_count => 10000, requires_session => true,
                       retry_delay => '10 ms', retry_delay_max => '20 ms');
SELECT sb.create_queue('front', forward_to => 'ordered');
SELECT sb.create_topic('events');
SELECT sb.create_subscription('events', 'all', max_delivery_count => 10000);
SELECT sb.create_subscription('events', 'ordered', max_delivery_count => 10000, requires_session => true);
SELECT sb.create_subscription('events', 'relay', filter => 'sys.MessageId IS NOT NULL', forward_to => 'hop');

-- One body in sixteen is large enough for subscriptions to share.
CREATE FUNCTION body_of(id bigint) RETURNS text LANGUAGE sql IMMUTABLE
RETURN CASE WHEN id % 16 = 0 THEN repeat(md5(id::text), 40) ELSE id::text END;

CREATE FUNCTION seconds(moment timestamptz) RETURNS float8 LANGUAGE sql STABLE
RETURN date_part('epoch', moment);

-- What one-transaction consumers write.  No constraint hides a second effect.
CREATE TABLE effects (work bigint NOT NULL, ids bigint[] NOT NULL);
