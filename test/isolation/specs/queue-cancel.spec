# A scheduled message is cancelled only once.

setup
{
    SELECT FROM sb.create_queue('q');
    CREATE TABLE scheduled AS SELECT sb.send('q', 'm', delay => '1 h') AS number;

    -- The error's own text holds the sequence number, which varies.
    CREATE FUNCTION cancel() RETURNS text LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM sb.cancel_scheduled('q', number) FROM scheduled;
        RETURN 'cancelled';
    EXCEPTION WHEN SQLSTATE 'SB007' THEN
        RETURN 'not found';
    END
    $$;
}
teardown
{
    SELECT FROM sb.drop_entity('q');
    DROP TABLE scheduled;
    DROP FUNCTION cancel;
}

session s1
setup { BEGIN; }
step cancel1 { SELECT cancel(); }
step commit1 { COMMIT; }
step rollback1 { ROLLBACK; }

session s2
step cancel2 { SELECT cancel(); }
step show { SELECT state FROM sb.peek('q'); }

permutation cancel1 cancel2 commit1 show
permutation cancel1 cancel2 rollback1 show
permutation cancel1 show rollback1 show
