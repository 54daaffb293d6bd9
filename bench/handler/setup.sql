CREATE EXTENSION sbmsg;
SELECT sb.create_queue('bench');

CREATE TABLE handled (at timestamptz NOT NULL DEFAULT clock_timestamp(), body text);

CREATE FUNCTION handle(message sb.message) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO handled (body) VALUES (message.body);
END
$$;

CREATE VIEW stored AS SELECT count(*) FROM sb.messages;
