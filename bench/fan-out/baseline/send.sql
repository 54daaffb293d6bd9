WITH sent AS (SELECT nextval('message_number') AS number FROM generate_series(1, :batch))
INSERT INTO queue (id, body) SELECT first_id + number, repeat('x', :body_size) FROM sent, subscribers;
