\if :batch = 1
INSERT INTO queue (body) VALUES (repeat('x', :body_size));
\else
INSERT INTO queue (body) SELECT repeat('x', :body_size) FROM generate_series(1, :batch);
\endif
