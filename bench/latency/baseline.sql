PREPARE send(text) AS INSERT INTO queue (body) VALUES ($1) RETURNING pg_notify('bench', '');
PREPARE receive AS
    UPDATE queue
    SET visible_at = now() + interval '1 min', lease = 1, delivery_count = delivery_count + 1
    WHERE id = (SELECT id FROM queue WHERE visible_at <= now() ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)
    RETURNING id, body, set_config('synchronous_commit', ':lease_commit', true);
PREPARE complete(bigint) AS DELETE FROM queue WHERE id = $1 AND lease = 1;
