-- The head of a long tail is scanned apart, by a guess at how its numbers are spread.
-- However wrong the guess, each message comes once and in order.
SELECT no_plan();

CREATE FUNCTION try_gaps(name text, gaps bigint[]) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    sent bigint[] := '{}';
    received bigint[] := '{}';
    batch bigint[];
    gap bigint;
BEGIN
    PERFORM sb.create_queue(name);
    FOREACH gap IN ARRAY gaps LOOP
        PERFORM setval('sb.sequence_number_seq', nextval('sb.sequence_number_seq') + gap, false);
        sent := sent || sb.send(name);
    END LOOP;
    FOR size IN 1 .. cardinality(gaps) LOOP
        batch := ARRAY(SELECT sequence_number FROM sb.receive(name, size));
        EXIT WHEN batch = '{}';
        received := received || batch;
        RETURN QUERY SELECT fail(name || ': a batch is short')
            WHERE cardinality(batch) < size AND cardinality(received) < cardinality(sent);
    END LOOP;
    RETURN NEXT is(received, sent, name);
END $$;

CREATE FUNCTION gaps(gap bigint, total integer) RETURNS bigint[] RETURN array_fill(gap, ARRAY[total]);

SELECT try_gaps('even', gaps(0, 600));
SELECT try_gaps('sparse_then_dense', gaps(1000, 300) || gaps(0, 300));
SELECT try_gaps('dense_then_sparse', gaps(0, 3000) || gaps(10, 20));

SELECT is(sb.audit(), 0::bigint, 'no hint needed repair');
SELECT * FROM finish();
