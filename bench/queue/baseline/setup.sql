-- Only the key is indexed, and pages are left half empty, so that taking a
-- lease is a HOT update.
CREATE TABLE queue (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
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
