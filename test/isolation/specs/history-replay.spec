# A replay and the worker's trimming do not wait for each other, and the replayed
# messages stay whole when their history goes.

setup
{
	DO $$ BEGIN
		PERFORM sb.create_queue('q', retain => '1 day'), sb.create_queue('again');
		PERFORM sb.send('q', repeat(n::text, 5000)) FROM generate_series(1, 3) n;
		PERFORM sb.purge('q');
	END $$;

	-- An index whose entries can be made only while advisory lock 1 is free.
	CREATE FUNCTION gate(bigint) RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS $$
	BEGIN
		PERFORM pg_advisory_xact_lock_shared(1);
		RETURN $1;
	END $$;
	CREATE INDEX gate ON sb.stored_message (gate(mailbox));

	CREATE TABLE old_bodies AS SELECT body_id FROM sb.finished_message;
	CREATE PROCEDURE await_trim() LANGUAGE plpgsql AS $$
	BEGIN
		FOR try IN 1 .. 6000 LOOP
			IF NOT EXISTS (SELECT FROM sb.shared_body b JOIN old_bodies o ON o.body_id = b.id) THEN
				RETURN;
			END IF;
			COMMIT;
			PERFORM pg_sleep(0.01);
		END LOOP;
		RAISE 'the worker did not trim';
	END $$;
}

teardown
{
	DO $$ BEGIN PERFORM sb.drop_entity('q'), sb.drop_entity('again'); END $$;
	DROP INDEX sb.gate;
	DROP ROUTINE gate, await_trim;
	DROP TABLE old_bodies;
}

session replayer
step begin		{ BEGIN; }
step replay		{ SELECT sb.replay('q', '-infinity', destination => 'again'); }
step commit		{ COMMIT; }
step take		{ SELECT left(body, 1), length(body) FROM sb.receive('again', 10, mode => 'receive_and_delete'); }

session admin
step close_gate	{ SELECT pg_advisory_lock(1); }
step shorten	{ SELECT count(body_id) FROM old_bodies; DO $$ BEGIN PERFORM sb.alter_entity('q', retain => '1 microsecond'); END $$; }
step await_trim	{ CALL await_trim(); }
step vacuum		{ VACUUM sb.finished_message, sb.shared_body; }
step open_gate	{ SELECT pg_advisory_unlock(1); }

# The history goes after the replay, but before its commit.
permutation begin replay shorten await_trim vacuum commit take

# It goes while the replay is at its first message.
permutation close_gate replay shorten await_trim vacuum open_gate take
