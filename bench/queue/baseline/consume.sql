\set lease random(1, 1000000000000000000)
\if :batch = 1
\set id 0
\set completed 0
UPDATE queue
SET visible_at = now() + interval '1 min', lease = :lease, delivery_count = delivery_count + 1
WHERE id = (SELECT id FROM queue WHERE visible_at <= now() ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)
RETURNING id, octet_length(body) AS bytes :lease_setting \aset
\if :id
DELETE FROM queue WHERE id = :id AND lease = :lease RETURNING 1 AS completed \aset
\endif
\else
WITH received AS (
    UPDATE queue
    SET visible_at = now() + interval '1 min', lease = :lease, delivery_count = delivery_count + 1
    WHERE id = ANY (ARRAY(SELECT id FROM queue WHERE visible_at <= now()
                          ORDER BY id LIMIT :batch FOR UPDATE SKIP LOCKED))
    RETURNING id, body)
SELECT coalesce(array_agg(id), '{}') AS ids, sum(octet_length(body)) AS bytes :lease_setting FROM received \gset
WITH completed AS (DELETE FROM queue WHERE id = ANY (:ids) AND lease = :lease RETURNING 1)
SELECT count(*) AS completed FROM completed \gset
\endif
