SELECT pgq.unregister_consumer('bench', name) FROM subscribers WHERE n > 1;

-- Asking for a least count of 0 makes one batch of many empty ticks.  Like a
-- lease, taking a batch or finishing an empty one need not be flushed.
CREATE FUNCTION pg_temp.receive() RETURNS TABLE (batch bigint, body text) LANGUAGE plpgsql AS $$
BEGIN
    SET LOCAL synchronous_commit = off;
    SELECT batch_id INTO batch FROM pgq.next_batch_custom('bench', 's1', NULL, 0, NULL);
    IF batch IS NOT NULL THEN
        RETURN QUERY SELECT batch, ev_data FROM pgq.get_batch_events(batch);
        IF NOT FOUND THEN
            PERFORM pgq.finish_batch(batch);
        END IF;
    END IF;
END
$$;

PREPARE send(text) AS SELECT pgq.insert_event('bench', 'message', $1);
PREPARE receive AS SELECT * FROM pg_temp.receive();
PREPARE complete(bigint) AS SELECT pgq.finish_batch($1);
