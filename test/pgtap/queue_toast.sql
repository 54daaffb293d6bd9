-- Values too large for a row survive every change of state.
\ir include/queue.psql
SELECT no_plan();

-- Hashes do not compress, so they are stored out of line.
CREATE FUNCTION noise(seed text, length integer) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(md5(seed || i), '') FROM generate_series(1, length / 32) i;
$$;
CREATE TABLE originals AS
SELECT message_id, body, body_bytes, noise('subject', 10000) AS subject, noise('envelope', 50000)::bytea AS envelope,
       jsonb_build_object('large', noise('property', 20000)) AS properties
FROM (VALUES ('external', noise('text', 300000), NULL), ('compressed', repeat('é', 20000), NULL),
             ('binary', NULL, noise('bytes', 300000)::bytea)) bodies (message_id, body, body_bytes);

CREATE FUNCTION digest(message anyelement) RETURNS text LANGUAGE sql AS $$
    SELECT md5((message.message_id, message.body, message.body_bytes, message.subject, message.envelope,
                message.properties -> 'large')::text);
$$;
SELECT array_agg(digest(o)) AS digests FROM originals o \gset

CREATE FUNCTION intact(source text, digests text[], description text) RETURNS text LANGUAGE sql AS $$
    SELECT bag_eq(format('SELECT digest(m) FROM %s m', source), digests, description);
$$;

SELECT sb.create_queue('q');
SELECT sb.send('q', body, body_bytes => body_bytes, message_id => message_id, subject => subject,
               envelope => envelope, properties => properties, delay => '10ms') FROM originals;
DROP TABLE originals;
SELECT intact('sb.messages', :'digests', 'a message does not depend on the table that it was read from');
SELECT eventually($$count(*) FROM sb.messages WHERE state = 'active' AND sequence_number <> enqueued_sequence_number$$,
    '3', 'the messages are activated');

CREATE TABLE held AS SELECT * FROM sb.receive('q', 3);
SELECT intact('held', :'digests', 'received');
SELECT sb.renew_lock(lock_token), sb.abandon(lock_token, error => noise('error', 4000), properties => '{"try": 2}') FROM held;
SELECT intact($$sb.peek('q')$$, :'digests', 'renewed and abandoned');
SELECT sb.release(lock_token) FROM sb.receive('q', 3);
CALL lapse('q', 3);
VACUUM sb.stored_message, sb.shared_body;
SELECT intact($$sb.peek('q')$$, :'digests', 'released, lapsed and vacuumed');

SELECT array_agg(sb.defer(lock_token, properties => '{"try": 3}')) AS numbers FROM sb.receive('q', 3) \gset
BEGIN;
SELECT sb.complete(lock_token) FROM sb.receive_deferred('q', :'numbers');
ROLLBACK;
TRUNCATE held;
INSERT INTO held SELECT * FROM sb.receive_deferred('q', :'numbers');
SELECT intact('held', :'digests', 'deferred, completed and rolled back');
VACUUM FULL sb.stored_message, sb.shared_body;
SELECT sb.dead_letter(lock_token, noise('reason', 4000), noise('description', 4000)) FROM held;

TRUNCATE held;
INSERT INTO held SELECT * FROM sb.receive('q/$deadletterqueue', 3, mode => 'receive_and_delete');
VACUUM sb.stored_message, sb.shared_body;
SELECT intact('held', :'digests', 'rewritten while locked, dead-lettered and deleted');
SELECT ok(bool_and(last_error = noise('error', 4000) AND dead_letter_description = noise('description', 4000)),
    'with what the settlements added') FROM held;

SELECT sb.create_queue('brief', default_ttl => '10ms', dead_letter_on_expiry => true);
SELECT sb.send('brief', body, body_bytes => body_bytes, message_id => message_id, subject => subject,
               envelope => envelope, properties => properties) FROM held;
SELECT eventually($$count(*) FROM sb.peek('brief/$deadletterqueue')$$, '3', 'the copies expire');
SELECT bag_eq($$SELECT sb.complete(lock_token)::text || digest(m) FROM sb.receive('brief/$deadletterqueue', 3) m$$,
    :'digests'::text[],
    'expired, and completed by the statement that reads them');

SELECT reltoastrelid::regclass AS toast_table FROM pg_class WHERE oid = 'sb.stored_message'::regclass \gset
SELECT is(count(*), 0::bigint, 'no stored value outlives its message') FROM :toast_table;
SELECT reltoastrelid::regclass AS toast_table FROM pg_class WHERE oid = 'sb.shared_body'::regclass \gset
SELECT eventually('count(*) FROM ' || :'toast_table', '0', 'nor does any part of a shared body');

SELECT is(sb.audit(), 0::bigint, 'the audit repairs nothing');
SELECT * FROM finish();
