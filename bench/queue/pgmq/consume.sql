\if :batch = 1
\set id 0
\set completed 0
SELECT msg_id AS id, pg_column_size(message) AS bytes, set_config('synchronous_commit', 'off', true) AS unflushed
FROM pgmq.read('bench', 60, 1) \aset
\if :id
SELECT pgmq.delete('bench', :id::bigint)::int AS completed \gset
\endif
\else
SELECT coalesce(array_agg(msg_id), '{}') AS ids, sum(pg_column_size(message)) AS bytes,
       set_config('synchronous_commit', 'off', true) AS unflushed
FROM pgmq.read('bench', 60, :batch) \gset
SELECT count(*) AS completed FROM pgmq.delete('bench', :ids::bigint[]) \gset
\endif
