INSERT INTO queue (body, visible_at, lease, delivery_count) VALUES ('locked', now() + interval '1 day', 0, 1);

CREATE VIEW locked_deliveries AS SELECT max(delivery_count) FROM queue WHERE body = 'locked';
