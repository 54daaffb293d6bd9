\if :batch = 1
INSERT INTO queue (body) VALUES (repeat('x', 256)) RETURNING id \gset
\else
WITH sent AS (INSERT INTO queue (body) SELECT repeat('x', 256) FROM generate_series(1, :batch) RETURNING id)
SELECT array_agg(id) AS ids FROM sent \gset
\endif
