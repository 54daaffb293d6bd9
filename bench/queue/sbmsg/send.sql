\if :batch = 1
SELECT sb.send('bench', repeat('x', :body_size));
\else
SELECT count(*) FROM sb.send_batch('bench', array_fill(repeat('x', :body_size), ARRAY[:batch]));
\endif
