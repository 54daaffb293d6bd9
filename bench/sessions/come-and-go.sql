DO $$
DECLARE
    token uuid;
BEGIN
    SET synchronous_commit = off;
    FOR hundred IN 1 .. :sessions / 100 LOOP
        PERFORM sb.send('bench', repeat('x', 256), session_id => gen_random_uuid()::text) FROM generate_series(1, 100);
        COMMIT;
        FOR n IN 1 .. 100 LOOP
            SELECT session_token INTO STRICT token FROM sb.accept_session('bench');
            PERFORM sb.complete(lock_token) FROM sb.receive('bench', session_token => token);
            PERFORM sb.close_session(token);
            COMMIT;
        END LOOP;
    END LOOP;
    RESET synchronous_commit;
END
$$;
