\set lease random(1, 1000000000000000000)
WITH received AS (
    UPDATE queue
    SET visible_at = now() + interval '1 min', lease = :lease, delivery_count = delivery_count + 1
    WHERE id = ANY (ARRAY(SELECT id FROM queue WHERE visible_at <= now()
                          ORDER BY id LIMIT :batch FOR UPDATE SKIP LOCKED))
    RETURNING id, body)
SELECT coalesce(array_agg(id), '{}') AS ids, sum(octet_length(body)) AS bytes :lease_setting FROM received \gset
WITH completed AS (DELETE FROM queue WHERE id = ANY (:ids) AND lease = :lease RETURNING 1)
SELECT count(*) AS completed FROM completed \gset
