\if :batch = 1
SELECT sb.send('bench', repeat('x', 256));
\else
SELECT count(*) FROM sb.send_batch('bench', array_fill(repeat('x', 256), ARRAY[:batch]));
\endif
