\if :batch = 1
SELECT pgmq.send('bench', to_jsonb(repeat('x', 256)));
\else
SELECT count(*) FROM pgmq.send_batch('bench', array_fill(to_jsonb(repeat('x', 256)), ARRAY[:batch]));
\endif
