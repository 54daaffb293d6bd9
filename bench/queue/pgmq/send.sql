\if :batch = 1
SELECT pgmq.send('bench', to_jsonb(repeat('x', :body_size)));
\else
SELECT count(*) FROM pgmq.send_batch('bench', array_fill(to_jsonb(repeat('x', :body_size)), ARRAY[:batch]));
\endif
