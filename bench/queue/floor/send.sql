\if :batch = 1
INSERT INTO queue (body) VALUES (repeat('x', :body_size)) RETURNING id \gset
\else
WITH sent AS (INSERT INTO queue (body) SELECT repeat('x', :body_size) FROM generate_series(1, :batch) RETURNING id)
SELECT array_agg(id) AS ids FROM sent \gset
\endif
