-- A large body is stored once, and freed when its last copy goes: no sooner.

\ir topic_helpers.psql

-- Ten kilobytes that do not compress.
CREATE FUNCTION large(seed text) RETURNS text
RETURN (SELECT string_agg(md5(seed || n), '' ORDER BY n) FROM generate_series(1, 320) n);

CREATE VIEW storage AS
SELECT format('%s shared', count(*)) FROM sb.shared_body;

SELECT sb.create_topic('t');
SELECT sb.create_subscription('t', 'a') AS a, sb.create_subscription('t', 'b') AS b,
       sb.create_subscription('t', 'c', action => 'SET changed = TRUE') AS c \gset

SELECT sb.send('t', large('one'));
SELECT is((TABLE storage), '1 shared', 'three copies share one body');
SELECT is_empty('SELECT 1 FROM sb.stored_message WHERE body IS NOT NULL', 'and have none of their own');
SELECT ok((SELECT body FROM sb.peek(:'a')) = large('one'), 'peek shows it');
SELECT sb.complete(lock_next(:'a'));
SELECT ok(take(:'c') = large('one'), 'so does receive_and_delete');
CALL eventually('TABLE storage', '1 shared', 'the worker keeps it for the last copy');

SELECT sb.abandon(lock_next(:'b'), properties => '{"tried": 1}');
SELECT sb.defer(lock_next(:'b')) AS deferred \gset
SELECT sb.dead_letter(lock_token) FROM sb.receive_deferred(:'b', ARRAY[:deferred::bigint]);
BEGIN;
SELECT sb.complete(lock_next(:'b' || '/$deadletterqueue'));
ROLLBACK;
CALL eventually('TABLE storage', '1 shared', 'through abandon, defer, dead-lettering and a rollback');
SELECT ok(take(:'b' || '/$deadletterqueue') = large('one'), 'the dead letter is whole');
CALL eventually('TABLE storage', '0 shared', 'the last copy takes the body with it');

BEGIN;
SELECT sb.send('t', large('undone'));
ROLLBACK;
SELECT is((TABLE storage), '0 shared', 'a rolled-back send leaves no body');
SELECT count(*) FROM sb.explain_route('t', large('rehearsed'));
SELECT is((TABLE storage), '0 shared', 'nor does explain_route');

BEGIN;
SELECT sb.send('t', large('binary')::bytea);
SELECT count(*) FILTER (WHERE body IS NULL AND body_bytes = large('binary')::bytea) AS whole
FROM unnest(ARRAY[:'a', :'b', :'c']) s, sb.receive(s, mode => 'receive_and_delete') \gset
COMMIT;
SELECT is(:whole, 3, 'a binary body stays binary');
CALL eventually('TABLE storage', '0 shared', 'a body sent and consumed in one transaction is freed');

SELECT sb.send('t', large('perishable'), ttl => '20 ms');
CALL eventually('TABLE storage', '0 shared', 'expiry frees a body');

-- Forwarding
SELECT sb.create_topic('next'), sb.create_topic('void'), sb.create_queue('graveyard');
SELECT sb.create_subscription('next', 'x'), sb.create_subscription('next', 'y');
SELECT sb.send('t', large('moved'));
SELECT sb.dead_letter(lock_next(:'c'));
SELECT sb.alter_entity(:'a', forward_to => 'next'), sb.alter_entity(:'b', forward_to => 'void'),
       sb.alter_entity(:'c', forward_dead_letters_to => 'graveyard');
CALL eventually($$whereabouts(large('moved'))$$, 'graveyard next/subscriptions/x next/subscriptions/y',
    'drained copies keep their body');
CALL eventually('TABLE storage', '1 shared', 'which is still stored once');
SELECT sb.send('t', large('inline'));
SELECT is((TABLE storage), '2 shared', 'as is one forwarded within the send');

-- Drops
SELECT sb.drop_entity('next');
CALL eventually('SELECT count(*) FROM sb.stored_message', '2', 'a dropped topic''s copies are purged');
CALL eventually('TABLE storage', '2 shared', 'and the bodies that others need are kept');
SELECT ok(take('graveyard') = large('moved') AND held(:'c') = large('inline'), 'whole');
SELECT sb.drop_entity(:'c');
CALL eventually('TABLE storage', '0 shared', 'dropping the last subscription frees a body');

-- Scheduled messages
SELECT sb.create_topic('later'), sb.create_queue('sink', default_ttl => '10 ms');
SELECT sb.create_subscription('later', 'x'), sb.create_subscription('later', 'y', forward_dead_letters_to => 'sink');
SELECT sb.send('later', large('scheduled'), delay => '10 ms');
CALL eventually($$whereabouts(large('scheduled'))$$, 'later/subscriptions/x later/subscriptions/y', 'activation fans out');
SELECT is((TABLE storage), '1 shared', 'with one body');
SELECT sb.complete(lock_next('later/subscriptions/x')), sb.dead_letter(lock_next('later/subscriptions/y'));
CALL eventually('TABLE storage', '0 shared', 'a last copy that is forwarded and expires frees it');

SELECT is(sb.audit(), 0::bigint, 'no hint needed repair');
SELECT * FROM finish();
