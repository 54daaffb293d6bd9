CREATE EXTENSION pgmq;
SELECT pgmq.create('bench');

CREATE VIEW stored AS SELECT count(*) FROM pgmq.q_bench;

-- As for the baseline.  pgmq plans its statements on every call regardless.
ALTER DATABASE :DBNAME SET enable_seqscan = off;
ALTER DATABASE :DBNAME SET enable_bitmapscan = off;
