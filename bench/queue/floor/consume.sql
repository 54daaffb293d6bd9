\if :batch = 1
DELETE FROM queue WHERE id = :id RETURNING 1 AS completed \gset
\else
WITH completed AS (DELETE FROM queue WHERE id = ANY (:ids) RETURNING 1)
SELECT count(*) AS completed FROM completed \gset
\endif
