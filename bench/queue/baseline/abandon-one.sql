\set lease random(1, 1000000000000000000)
WITH received AS (
    UPDATE queue
    SET visible_at = now() + interval '1 min', lease = :lease, delivery_count = delivery_count + 1
    WHERE id = (SELECT id FROM queue WHERE visible_at <= now() ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)
    RETURNING id)
SELECT coalesce(array_agg(id), '{}') AS ids FROM received \gset
UPDATE queue SET visible_at = '-infinity', lease = NULL WHERE id = ANY (:ids) AND lease = :lease;
