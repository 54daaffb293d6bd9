SELECT count(sb.create_subscription('bench', 's' || customer % :subscriptions, filter => 'customer = ' || customer))
FROM generate_series(1, :rules) customer;
