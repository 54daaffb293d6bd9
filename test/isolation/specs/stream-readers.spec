# One transaction has a stream's position at a time, and trimming respects one that is being made or moved back.

setup
{
	CREATE FUNCTION take(stream text, count integer) RETURNS text
	RETURN (SELECT string_agg(body, ' ' ORDER BY ordinality)
			FROM sb.receive('t/subscriptions/' || stream, count, mode => 'receive_and_delete') WITH ORDINALITY);

	-- The worker serves a topic when its scheduled message is due, and trims it then if a read was 200 ms ago.
	CREATE PROCEDURE await_worker() LANGUAGE plpgsql AS $$
	BEGIN
		PERFORM pg_sleep(0.2);
		PERFORM sb.send('t', 'marker', scheduled_at => clock_timestamp() + '1 ms');
		FOR try IN 1..3000 LOOP
			COMMIT;
			IF NOT EXISTS (SELECT FROM sb.messages WHERE entity = 't') THEN
				RETURN;
			END IF;
			PERFORM pg_sleep(0.01);
		END LOOP;
		RAISE 'the worker did not come';
	END $$;

	DO $$ BEGIN
		PERFORM sb.create_topic('t'), sb.create_subscription('t', 's', stream => true), sb.create_subscription('t', 'slow', stream => true);
		PERFORM sb.send_batch('t', ARRAY['1', '2', '3']);
	END $$;
}

teardown
{
	DO $$ BEGIN PERFORM sb.drop_entity('t'); END $$;
	DROP ROUTINE take, await_worker;
}

session a
step a_begin		{ BEGIN; }
step a_take			{ SELECT take('s', 1); }
step a_savepoint	{ SAVEPOINT s; }
step a_undo			{ ROLLBACK TO s; }
step a_seek			{ DO $$ BEGIN PERFORM sb.seek('t/subscriptions/s', '-infinity'); END $$; }
step a_create		{ DO $$ BEGIN PERFORM sb.create_subscription('t', 'new', stream => true); END $$; }
step a_commit		{ COMMIT; }
step a_rollback		{ ROLLBACK; }
step a_prepare		{ PREPARE TRANSACTION 'stream-readers'; }
step a_decide_no	{ ROLLBACK PREPARED 'stream-readers'; }

session b
step b_take			{ SELECT take('s', 10); }
step b_take_slow	{ SELECT take('slow', 10); }
step b_take_new		{ SELECT take('new', 10); }
step b_purge		{ SELECT sb.purge('t/subscriptions/s'); }
step b_seek			{ DO $$ BEGIN PERFORM sb.seek('t/subscriptions/s', '-infinity'); END $$; }
step b_send			{ DO $$ BEGIN PERFORM sb.send('t', '4'); END $$; }
step b_drop			{ DO $$ BEGIN PERFORM sb.drop_entity('t/subscriptions/s'); END $$; }
step worker			{ CALL await_worker(); }

# Others find nothing, and do not wait.
permutation a_begin a_take b_take b_purge b_take_slow a_take a_commit b_take
permutation a_begin a_take b_take a_rollback b_take
permutation a_begin a_savepoint a_take b_take a_undo b_take a_take a_commit
permutation a_begin a_take a_prepare b_take a_decide_no b_take
permutation a_begin a_take b_drop a_commit

# A seek does wait.
permutation a_begin a_take b_seek a_commit b_take

# What an open read has passed is not trimmed.
permutation a_begin a_take b_take_slow worker a_rollback b_take

# Nor is what an open seek or creation needs, though every committed position has passed it.
permutation b_take a_begin a_seek b_take_slow worker a_commit b_take
permutation a_begin a_create b_send b_take b_take_slow worker a_commit b_take_new
