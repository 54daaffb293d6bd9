WITH completed AS (DELETE FROM queue WHERE id = ANY (:ids) RETURNING 1)
SELECT count(*) AS completed FROM completed \gset
