# A subscription that starts in the past gets each message once and in order,
# whenever its sender begins and ends.

setup
{
	DO $$ BEGIN
		PERFORM sb.create_topic('t', retain => '1 day', duplicate_window => '1 day'), sb.send('t', 'old');
	END $$;

	-- Returns once the worker has decided that no late message can be left.
	CREATE PROCEDURE await_end() LANGUAGE plpgsql AS $$
	BEGIN
		FOR try IN 1 .. 6000 LOOP
			IF NOT EXISTS (SELECT FROM sb.log_position p JOIN sb.stored_entity e ON e.id = p.reader / 8
						   WHERE e.kind = 'subscription') THEN
				RETURN;
			END IF;
			COMMIT;
			PERFORM pg_sleep(0.01);
		END LOOP;
		RAISE 'the worker did not end the catching up';
	END $$;
}

teardown
{
	DO $$ BEGIN PERFORM sb.drop_entity('t'); END $$;
	DROP PROCEDURE await_end;
}

session sender
step begin		{ BEGIN; }
step send		{ DO $$ BEGIN PERFORM sb.send('t', 'unaware', 'id'); END $$; }
step undo		{ SAVEPOINT s; DO $$ BEGIN PERFORM sb.send('t', 'undone'); END $$; ROLLBACK TO s; }
step send_again	{ DO $$ BEGIN PERFORM sb.send('t', 'aware'); END $$; }
step prepare	{ PREPARE TRANSACTION 'history'; }
step finish		{ COMMIT PREPARED 'history'; }
step commit		{ COMMIT; }

# A send of the same id waits for this one, after it has planned its copies.
session rival
step take_id	{ BEGIN; DO $$ BEGIN PERFORM sb.send('t', 'rival', 'id'); END $$; }
step give_up	{ ROLLBACK; }

session admin
step open		{ BEGIN; }
step open_rr	{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sb.history; }
step subscribe	{ DO $$ BEGIN PERFORM sb.create_subscription('t', 's', start_at => '-infinity'); END $$; }
step close		{ COMMIT; }
step let_worker_look	{ SELECT pg_sleep(0.45); }
step await_end	{ CALL await_end(); }
step take		{ SELECT string_agg(body, ' ') AS bodies, sb.audit() FROM sb.receive('t/subscriptions/s', 100, mode => 'receive_and_delete'); }

# The sender is open when the subscription is made, and sends again afterwards.
permutation begin send undo subscribe send_again commit await_end take

# It is prepared, and ends after the old message has been received.
permutation begin send prepare subscribe let_worker_look take finish await_end take

# It begins and ends while the subscription is uncommitted.
permutation open subscribe send close send_again await_end take

# It ends after the creator's snapshot was taken.
permutation open_rr send subscribe close await_end take

# It is in the middle of its call, and has yet to write its row.
permutation take_id send subscribe let_worker_look give_up await_end take
