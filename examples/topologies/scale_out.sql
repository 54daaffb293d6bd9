-- Scaling a topic out: 4,000 stores behind one name.
--
--   prices --+-- region-1  --> prices/region-1  --+-- store-1
--            |                                    +-- ... store-200
--            +-- ... region-20 --> prices/region-20 -- ...
--
-- Senders know only "prices", and each region manages its own topic.

\set ON_ERROR_STOP on

BEGIN;
SELECT sb.create_topic('prices');

-- A destination must exist before anything forwards to it.
SELECT count(sb.create_topic('prices/region-' || region)) AS regional_topics
FROM generate_series(1, 20) region;

-- A message that names no region is for all of them, and likewise for stores.
SELECT count(sb.create_subscription('prices', 'region-' || region,
                 filter => format('region IS NULL OR region = %s', region),
                 forward_to => 'prices/region-' || region)) AS forwards
FROM generate_series(1, 20) region;

SELECT count(sb.create_subscription('prices/region-' || region, 'store-' || store,
                 filter => format('store IS NULL OR store = %s', store))) AS stores
FROM generate_series(1, 20) region, generate_series(1, 200) store;
COMMIT;

\echo The way to one store:
SELECT unnest(path) AS step FROM sb.explain_route('prices', properties => '{"region": 7, "store": 42}');

-- Each copy is in place when the send commits.
SELECT sb.send('prices', 'Tea is 3.20 everywhere');
SELECT sb.send('prices', 'Coffee is 2.90 in region 7', properties => '{"region": 7}');
SELECT sb.send('prices', 'Biscuits are free in one store', properties => '{"region": 7, "store": 42}');

\echo How far each message went:
SELECT body, count(*) AS stores FROM sb.messages GROUP BY body ORDER BY stores DESC;

\echo What that store will receive, in the order of sending:
SELECT body FROM sb.peek('prices/region-7/subscriptions/store-42');
