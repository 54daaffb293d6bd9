-- A subscriber has one reader, who looks about once for every 50 that it sends.
\set completed 0
\if :clients = 1 or random(1, 50) <= :batch
SELECT sum(consume(name)) AS completed FROM subscribers WHERE n % :clients = :client_id \gset
\endif
