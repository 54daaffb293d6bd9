\if :batch = 1
INSERT INTO queue (body) VALUES (repeat('x', 256));
\else
INSERT INTO queue (body) SELECT repeat('x', 256) FROM generate_series(1, :batch);
\endif
