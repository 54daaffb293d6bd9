SELECT count(*) AS copies, count(DISTINCT message_id) AS messages,
       count(*) FILTER (WHERE entity IS DISTINCT FROM
                        'bench/subscriptions/s' || (properties ->> 'customer')::int % :subscriptions) AS misplaced
FROM sb.messages;
