\if :batch = 1
\set completed 0
SELECT 1 AS completed, lock_token, octet_length(body) AS bytes FROM sb.receive('bench') \aset
\if :completed
SELECT sb.complete(:lock_token);
\endif
\else
SELECT count(*) AS received, concat('{', string_agg(lock_token::text, ','), '}') AS tokens,
       sum(octet_length(body)) AS bytes
FROM sb.receive('bench', :batch) \gset
SELECT cardinality(sb.complete_batch(:tokens)) AS lost \gset
\set completed :received - :lost
\endif
