-- Each subscriber has a range of the queue's keys, so that one index serves
-- both to find its oldest message and to complete one.
CREATE TABLE subscribers AS
SELECT n::bigint << 48 AS first_id, (n + 1)::bigint << 48 AS end_id FROM generate_series(1, 10) n;
ANALYZE subscribers;
CREATE SEQUENCE message_number;

-- Only the key is indexed, and pages are left half empty, so that taking a
-- lease is a HOT update.
CREATE TABLE queue (
    id bigint PRIMARY KEY,
    enqueued_at timestamptz NOT NULL DEFAULT now(),
    visible_at timestamptz NOT NULL DEFAULT '-infinity',
    lease bigint,
    delivery_count int NOT NULL DEFAULT 0,
    body text NOT NULL
) WITH (fillfactor = 48, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);

CREATE VIEW stored AS SELECT count(*) FROM queue;

-- A queue's statistics are always out of date.  Keep it on its index, and
-- plan each statement once.
ALTER DATABASE :DBNAME SET enable_seqscan = off;
ALTER DATABASE :DBNAME SET enable_bitmapscan = off;
ALTER DATABASE :DBNAME SET plan_cache_mode = force_generic_plan;
