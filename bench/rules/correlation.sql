-- A subscription's first customer is its $Default rule.
CREATE TEMP VIEW wanted AS
SELECT customer, 's' || customer % :subscriptions AS subscription,
       jsonb_build_object('properties', jsonb_build_object('customer', customer)) AS correlation
FROM generate_series(1, :rules) customer;

SELECT count(sb.create_subscription('bench', subscription, correlation => correlation))
FROM wanted WHERE customer <= :subscriptions;

SELECT count(sb.create_rule('bench/subscriptions/' || subscription, 'c' || customer, correlation => correlation))
FROM wanted WHERE customer > :subscriptions;
