CREATE EXTENSION pgq;
SELECT pgq.create_queue('bench');

-- Every call of the ticker makes a tick, so its period alone sets the delay.
SELECT pgq.set_queue_config('bench', 'ticker_max_lag', '0'), pgq.set_queue_config('bench', 'ticker_idle_period', '0');

-- Plans made for a table of one tick would be slow ever after.
INSERT INTO pgq.tick (tick_queue, tick_id, tick_event_seq)
SELECT queue_id, nextval(queue_tick_seq), 1 FROM pgq.queue, generate_series(1, 1000);

CREATE TABLE subscribers AS SELECT n, 's' || n AS name FROM generate_series(1, 10) n;
SELECT pgq.register_consumer('bench', name) FROM subscribers;

-- Reads and finishes every batch that is ready, and counts the events.
CREATE FUNCTION consume(subscriber text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    batch bigint;
    events bigint := 0;
BEGIN
    LOOP
        batch := pgq.next_batch('bench', subscriber);
        EXIT WHEN batch IS NULL;
        events := events + (SELECT count(octet_length(ev_data)) FROM pgq.get_batch_events(batch));
        PERFORM pgq.finish_batch(batch);
    END LOOP;
    RETURN events;
END
$$;

CREATE VIEW stored AS SELECT sum(pending_events) FROM pgq.get_consumer_info('bench');

-- As for the baseline: plans made while the tables are empty must stay good.
ALTER DATABASE :DBNAME SET enable_seqscan = off;
