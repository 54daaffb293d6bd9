SELECT count(*) AS received, concat('{', string_agg(lock_token::text, ','), '}') AS tokens,
       sum(octet_length(body)) AS bytes
FROM subscribers, sb.receive(path, :batch) \gset
SELECT cardinality(sb.complete_batch(:tokens)) AS lost \gset
\set completed :received - :lost
