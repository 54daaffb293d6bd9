SELECT count(*) AS received, coalesce(array_agg(lock_token), '{}') AS tokens,
       sum(octet_length(body)) AS bytes
FROM sb.receive('bench', :batch) \gset
\if :received = 1
SELECT 1 AS completed, sb.complete((:tokens::uuid[])[1]) \gset
\else
SELECT cardinality(sb.complete_batch(:tokens)) AS lost \gset
\set completed :received - :lost
\endif
