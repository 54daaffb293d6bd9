-- Decoupling senders from receivers.
--
--   erp/orders ----+                         +--> sales/alice  (north)
--   erp/inventory -+-- one subscription each +
--   erp/customers -+                         +--> sales/bob    (south)
--
-- A topic's size includes its subscriptions, so one that nobody read would fill
-- the topic and stop its senders.  Forwarding moves that backlog to the queue of
-- whoever is not reading, and gives each reader one place to look.

\set ON_ERROR_STOP on

CREATE TEMP TABLE topics (topic) AS VALUES ('erp/orders'), ('erp/inventory'), ('erp/customers');
CREATE TEMP TABLE representatives (name, region) AS VALUES ('alice', 'north'), ('bob', 'south');

-- Each topic has room for only a few messages.
SELECT sb.create_topic(topic, max_size_bytes => 1024) FROM topics;
SELECT sb.create_queue('sales/' || name) FROM representatives;
SELECT sb.create_subscription(topic, name,
           correlation => jsonb_build_object('properties', jsonb_build_object('region', region)),
           forward_to => 'sales/' || name)
FROM topics, representatives;

-- The ERP system publishes 100 events to each topic, half for each region.
SELECT count(sb.send(topic, jsonb_build_object('event', event), subject => topic,
                     properties => jsonb_build_object('region', CASE event % 2 WHEN 0 THEN 'north' ELSE 'south' END))) AS sent
FROM topics, generate_series(1, 100) event;

-- Alice reads her queue.  Bob is on holiday.
CREATE TEMP TABLE read_by_alice AS
SELECT subject, body, properties FROM sb.receive('sales/alice', 1000, mode => 'receive_and_delete');

\echo What Alice read:
SELECT subject, count(*) AS messages FROM read_by_alice GROUP BY subject ORDER BY subject;

\echo What is waiting, and where:
SELECT entity, count(sequence_number) AS messages
FROM sb.entities LEFT JOIN sb.messages USING (entity)
GROUP BY entity ORDER BY entity;
