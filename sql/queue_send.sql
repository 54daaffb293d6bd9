-- What is sent is what is received.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/refusal.psql

SELECT sb.create_queue('q');
CREATE TEMP VIEW received AS SELECT * FROM sb.receive('q', 100, mode => 'receive_and_delete');
CREATE TEMP TABLE orders (id integer, item text);

-- Bodies
SELECT count(number) FROM (VALUES
    (sb.send('q', 'untyped')),
    (sb.send('q', 'thé ☕'::text)),
    (sb.send('q', 'varchar'::varchar)),
    (sb.send('q', '{"b": 1,  "a": 2}'::json)),
    (sb.send('q', '{"b": 1,  "a": 2}'::jsonb)),
    (sb.send('q', '[1]'::jsonb, content_type => 'application/cloudevents+json')),
    (sb.send('q', '\x00ff'::bytea)),
    (sb.send('q', body_bytes => '\x00fe')),
    (sb.send('q', ''::bytea)),
    (sb.send('q', (42, 'tea')::orders)),
    (sb.send('q', ROW(1, 'x'))),
    (sb.send('q', 12.50)),
    (sb.send('q', ARRAY[1, 2])),
    (sb.send('q', date '2030-01-31')),
    (sb.send('q', ''::text)),
    (sb.send('q', NULL)),
    (sb.send('q'))) sent (number);
SELECT body, body_bytes, content_type FROM received;

-- A domain is sent like its base type.
CREATE DOMAIN pg_temp.document AS jsonb;
CREATE DOMAIN pg_temp.blob AS bytea;
SELECT sb.send('q', '{}'::pg_temp.document) < sb.send('q', '\x01'::pg_temp.blob);
SELECT body, body_bytes, content_type FROM received;

-- A trigger's row
CREATE FUNCTION pg_temp.announce() RETURNS trigger LANGUAGE plpgsql AS
$$ BEGIN PERFORM sb.send('q', NEW, subject => TG_OP); RETURN NULL; END $$;
CREATE TRIGGER announce AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION pg_temp.announce();
INSERT INTO orders VALUES (1, 'tea'), (2, NULL);
SELECT subject, body, content_type FROM received;

-- Every field, and none, as peek, the view and receive show them
SELECT sb.send('q', 'full'::text, message_id => 'id', correlation_id => 'correlation', session_id => 'session',
    subject => 'subject', content_type => 'text/plain', to_address => 'to', reply_to => 'reply',
    reply_to_session_id => 'reply session', partition_key => 'key', ttl => '1h', envelope => '\x005370',
    properties => '{"n": 5}', property_types => '{"n": "int16"}') AS number \gset
SELECT to_jsonb(m) - '{available_at, locked_by, dead_lettered_at, consumer}'::text[] = to_jsonb(p) - 'lock_token' FROM sb.messages m, sb.peek('q') p;
\x on
SELECT entity, sequence_number = :number AS number, lock_token, locked_until, delivery_count, body, body_bytes,
       properties, message_id, correlation_id, session_id, subject, content_type, to_address, reply_to,
       reply_to_session_id, partition_key, expires_at - enqueued_at AS ttl, scheduled_at,
       enqueued_sequence_number = :number AS enqueued_number, hop_count, last_error, dead_letter_reason,
       dead_letter_description, dead_letter_source, property_types, envelope
FROM received;
\x off
SELECT sb.send('q') < sb.send('q');
SELECT count(DISTINCT message_id), bool_and(message_id ~ '^[0-9a-f]{32}$') FROM sb.peek('q');
SELECT properties, num_nonnulls(correlation_id, session_id, subject, content_type, to_address, reply_to,
    reply_to_session_id, partition_key, expires_at, scheduled_at, property_types, envelope) FROM received;

-- Ids need not be unique, and are measured in characters.
SELECT count(sb.send('q', message_id => id, session_id => id, partition_key => id))
FROM repeat('é', 128) id, generate_series(1, 2);
SELECT length(message_id), length(session_id), length(partition_key) FROM received;

-- Properties keep their types.
SELECT sb.send('q', properties => '{"number": 5, "text": "5", "real": 1.50, "yes": true, "nothing": null,
    "Case": 1, "case": 2, "big": 9223372036854775807}') > 0;
SELECT properties, property_types FROM received;
SELECT sb.send('q',
    properties => '{"at": "2030-01-31T09:30:00Z", "id": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
                    "raw": "AP8=", "ratio": 2, "small": -128, "plain": 1}',
    property_types => '{"at": "timestamp", "id": "uuid", "raw": "binary", "ratio": "double", "small": "int8"}') > 0;
SELECT key, value, property_types ->> key FROM received LEFT JOIN jsonb_each(properties) ON true ORDER BY key;

-- A batch keeps its order, and its fields apply to every body.
CREATE TEMP TABLE batch AS
SELECT * FROM sb.send_batch('q', '{c, NULL, a}'::text[], message_ids => '{3, 2, 1}', correlation_id => 'correlation',
    session_id => 'session', subject => 'subject', content_type => 'text/plain', to_address => 'to',
    reply_to => 'reply', reply_to_session_id => 'reply session', partition_key => 'key', ttl => '1h',
    envelope => '\x01', properties => '{"n": 5}', property_types => '{"n": "int16"}') WITH ORDINALITY;
SELECT ordinality, b.message_id, copies, duplicate, r.message_id, body, correlation_id, session_id, subject,
       content_type, to_address, reply_to, reply_to_session_id, partition_key, expires_at - enqueued_at,
       envelope, properties, property_types
FROM batch b FULL JOIN received r USING (sequence_number) ORDER BY sequence_number;
SELECT count(DISTINCT message_id) FROM sb.send_batch('q', ARRAY['{"a": 1}', '2']::jsonb[]);
SELECT count(*) FROM sb.send_batch('q', ARRAY['\x00', '\x01']::bytea[]);
SELECT count(*) FROM sb.send_batch('q', ARRAY[(1, 'tea')::orders]);
SELECT count(*) FROM sb.send_batch('q', '[5:6]={7, 8}'::integer[], message_ids => '{x, y}');
SELECT count(*) FROM sb.send_batch('q', '{}'::text[]);
SELECT count(*) FROM sb.send_batch('q', NULL::text[]);
SELECT body, body_bytes, content_type FROM received;

-- parse_json gives null where a cast would fail.
SELECT body, sb.parse_json(body)
FROM unnest(ARRAY['{"a": [1]}', '"text"', 'null', '', 'tea', '{"a":', '1 2', '"\u0000"', '"\ud800"', '1e1000000', NULL]) body;
SELECT sb.parse_json(repeat('[', 1000000));

SELECT sb.drop_entity('q');
SELECT sb.audit();
