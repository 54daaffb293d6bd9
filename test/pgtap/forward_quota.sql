-- max_size_bytes.  A message here counts for a little over 1,000 bytes.

\ir topic_helpers.psql

CREATE FUNCTION send_one(path text) RETURNS bigint RETURN sb.send(path, repeat('x', 1000));

-- How many more messages an entity takes.  Keeps none of them.
CREATE FUNCTION room_in(path text) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    accepted integer := 0;
BEGIN
    WHILE accepted < 100 LOOP
        PERFORM send_one(path);
        accepted := accepted + 1;
    END LOOP;
    RAISE '% never filled', path;
EXCEPTION WHEN SQLSTATE 'SB009' THEN
    RETURN accepted;
END $$;

SELECT sb.create_queue('q', max_size_bytes => 3900);
SELECT is(room_in('q'), 3, 'a transaction''s own sends count');
SELECT is(room_in('q'), 3, 'and a rollback frees their room');
SELECT throws_ok($$SELECT sb.send_batch('q', array_fill(repeat('x', 1000), '{4}'))$$, 'SB009', NULL, 'a batch cannot overshoot');
SELECT is(count_in('q'), 0, 'and is refused whole');

SELECT send_one('q'), send_one('q'), sb.send('q', repeat('x', 1000), delay => '1 hour') AS scheduled \gset
SELECT sb.dead_letter(lock_next('q'));
SELECT lock_next('q') AS token \gset
SELECT is(room_in('q'), 0, 'locked, scheduled and dead-lettered messages count');
BEGIN;
SELECT sb.complete(:'token');
SELECT room_in('q') AS before_commit \gset
ROLLBACK;
SELECT is(:before_commit, 1, 'completing frees room for the same transaction');
SELECT is(room_in('q'), 0, 'unless it rolls back');
SELECT sb.complete(:'token');
SELECT is(room_in('q'), 1, 'completing frees room');
SELECT sb.cancel_scheduled('q', :scheduled), length(take('q/$deadletterqueue'));
SELECT is(room_in('q'), 3, 'so do cancelling and taking a dead letter');
SELECT sb.send('q', repeat('x', 3000), ttl => '10 ms');
CALL eventually($$room_in('q')$$, '3', 'and expiry');

SELECT sb.create_queue('later');
SELECT count(send_one('later')) FROM generate_series(1, 5);
SELECT sb.alter_entity('later', max_size_bytes => 7900);
SELECT is(room_in('later'), 2, 'a new limit counts what is already there');
SELECT sb.alter_entity('later', max_size_bytes => 2000);
SELECT is(ARRAY[room_in('later'), count_in('later')], '{0,5}', 'a lower one refuses sends, and removes nothing');
SELECT sb.alter_entity('later', reset => '{max_size_bytes}'), send_one('later');
SELECT sb.alter_entity('later', max_size_bytes => 7900);
SELECT is(room_in('later'), 1, 'sends made while there was no limit count');
SELECT sb.alter_entity('later', forward_to => sb.create_queue('elsewhere'));
CALL eventually($$count_in('elsewhere')$$, '6', 'a full queue drains');
SELECT sb.alter_entity('later', reset => '{forward_to}');
SELECT is(room_in('later'), 7, 'which frees its room');

SELECT sb.create_topic('t', max_size_bytes => 3900);
SELECT sb.create_subscription('t', 'neglected') AS neglected \gset
SELECT count(send_one('t')) FROM generate_series(1, 3);
SELECT sb.dead_letter(lock_next(:'neglected')), sb.create_subscription('t', 'fresh');
SELECT is(room_in('t'), 0, 'one neglected subscription, with its dead letters, fills a topic');
BEGIN;
SELECT sb.drop_entity(:'neglected');
SELECT room_in('t') AS before_commit \gset
ROLLBACK;
SELECT is(ARRAY[:before_commit, room_in('t')], '{3,0}', 'a rolled-back drop frees nothing for good');
SELECT sb.drop_entity(:'neglected');
SELECT is(room_in('t'), 3, 'dropping it frees the room');
CALL eventually('SELECT count(*) FROM sb.dropped_entity', '0', 'its messages are purged');
SELECT is(room_in('t'), 3, 'which does not free the room twice');

SELECT sb.alter_entity('t/subscriptions/fresh', forward_to => 'elsewhere');
SELECT lives_ok($$SELECT send_one('t') FROM generate_series(1, 10)$$, 'forwarded messages take no room in the topic');

SELECT is(sb.audit(), 0::bigint, 'no hint needed repair');
SELECT * FROM finish();
