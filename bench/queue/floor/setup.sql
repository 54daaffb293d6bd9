-- Not a queue: each client deletes the rows that it inserted.
CREATE TABLE queue (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, body text NOT NULL);

CREATE VIEW stored AS SELECT count(*) FROM queue;

ALTER DATABASE :DBNAME SET enable_seqscan = off;
ALTER DATABASE :DBNAME SET enable_bitmapscan = off;
ALTER DATABASE :DBNAME SET plan_cache_mode = force_generic_plan;
