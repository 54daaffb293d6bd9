-- As with PgQ, a subscriber has one reader, who looks about once for every 50 that it sends.
\set completed 0
\if :clients = 1 or random(1, 50) <= :batch
SELECT count(octet_length(body)) AS completed
FROM (SELECT path FROM subscribers WHERE n % :clients = :client_id OFFSET 0) own
CROSS JOIN LATERAL sb.receive(path, 10000, mode => 'receive_and_delete') \gset
\endif
