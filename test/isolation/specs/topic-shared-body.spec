# Subscriptions settle copies of one large body in overlapping transactions.
# Neither waits, and the body is freed if, and only if, both copies are gone.

setup
{
	-- The worker goes through bodies in order, so it has seen all others once it has freed a new one.
	CREATE PROCEDURE await_clean_up() LANGUAGE plpgsql AS $$
	BEGIN
		PERFORM sb.create_topic('marker'), sb.create_subscription('marker', 'a'), sb.create_subscription('marker', 'b');
		PERFORM sb.send('marker', repeat('m', 1000));
		PERFORM sb.drop_entity('marker');
		FOR try IN 1..3000 LOOP
			IF NOT EXISTS (SELECT FROM sb.shared_body WHERE body LIKE 'm%')
			   AND NOT EXISTS (SELECT FROM sb.dropped_entity WHERE NOT sealed) THEN
				RETURN;
			END IF;
			COMMIT;
			PERFORM pg_sleep(0.01);
		END LOOP;
		RAISE 'the worker did not clean up';
	END $$;

	DO $$ BEGIN
		PERFORM sb.create_topic('t'), sb.create_subscription('t', 'a'), sb.create_subscription('t', 'b');
		PERFORM sb.send('t', repeat('x', 10000));
	END $$;
}

teardown
{
	DO $$ BEGIN PERFORM sb.drop_entity('t'); END $$;
	DROP PROCEDURE await_clean_up;
}

session a
step a_begin	{ BEGIN; }
step a_complete	{ SELECT length(body), sb.complete(lock_token) FROM sb.receive('t/subscriptions/a'); }
step a_commit	{ COMMIT; }

session b
step b_begin	{ BEGIN; }
step b_snapshot	{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT length(body) FROM sb.peek('t/subscriptions/b'); }
step b_complete	{ SELECT length(body), sb.complete(lock_token) FROM sb.receive('t/subscriptions/b'); }
step b_reject	{ SELECT length(body), sb.dead_letter(lock_token) FROM sb.receive('t/subscriptions/b'); }
step b_commit	{ COMMIT; }
step b_rollback	{ ROLLBACK; }

# Each permutation first waits for the last one's topic to be purged.
session observer
step clean_up	{ CALL await_clean_up(); }
step stored		{ SELECT count(*) AS bodies, (SELECT array_agg(length(body)) FROM sb.messages) AS copies, sb.audit() FROM sb.shared_body; }

# Each sees the other's copy still there.
permutation clean_up a_begin b_begin a_complete b_complete a_commit b_commit clean_up stored

# The worker looks while the last settlement is undecided.
permutation clean_up b_begin b_complete a_complete clean_up stored b_commit clean_up stored
permutation clean_up b_begin b_complete a_complete clean_up b_rollback clean_up stored
permutation clean_up b_begin b_reject a_complete clean_up b_commit clean_up stored

# The last to settle has a snapshot that shows both copies.
permutation clean_up b_snapshot a_complete clean_up b_complete b_commit clean_up stored
