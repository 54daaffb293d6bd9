# A stream never skips the message of a sender that is slow, and never gives one twice.

setup
{
	CREATE FUNCTION take(count integer) RETURNS text
	RETURN (SELECT string_agg(body, ' ' ORDER BY ordinality)
			FROM sb.receive('t/subscriptions/s', count, mode => 'receive_and_delete') WITH ORDINALITY);
	CREATE PROCEDURE send(body text) LANGUAGE plpgsql AS $$ BEGIN PERFORM sb.send('t', body); END $$;
	DO $$ BEGIN PERFORM sb.create_topic('t'), sb.create_subscription('t', 's', stream => true); END $$;
}

teardown
{
	DO $$ BEGIN PERFORM sb.drop_entity('t'); END $$;
	DROP ROUTINE take, send;
}

session a
step a_begin		{ BEGIN; }
step a1				{ CALL send('a1'); }
step a2				{ CALL send('a2'); }
step a_savepoint	{ SAVEPOINT s; }
step a_undo			{ ROLLBACK TO s; }
step a_take			{ SELECT take(10); }
step a_commit		{ COMMIT; }
step a_rollback		{ ROLLBACK; }
step a_prepare		{ PREPARE TRANSACTION 'stream-senders'; }
step a_decide_yes	{ COMMIT PREPARED 'stream-senders'; }
step a_decide_no	{ ROLLBACK PREPARED 'stream-senders'; }

session b
step b_begin		{ BEGIN; }
step b1				{ CALL send('b1'); }
step b_commit		{ COMMIT; }

session c
step c1				{ CALL send('c1'); }
step c2				{ CALL send('c2'); }

session reader
step take			{ SELECT take(10); }
step take_one		{ SELECT take(1); }
step peek			{ SELECT string_agg(body, ' ') FROM sb.peek('t/subscriptions/s', 10); }
step purge_topic	{ SELECT sb.purge('t'); }
step purge_one		{ SELECT sb.purge('t', max_messages => 1); }
step snapshot		{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sb.rules; }
step serializable	{ BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM sb.rules; }
step commit			{ COMMIT; }

# A slow sender holds nobody up, and comes first once it has committed.
permutation a_begin a1 c1 take a2 c2 a_commit peek take take
permutation a_begin a1 c1 take a_rollback c2 take
permutation a_begin a1 a_prepare c1 take take a_decide_yes take take
permutation a_begin a1 a_prepare c1 take a_decide_no take

# The first row that was passed may be gone while its sender goes on.
permutation a_begin a_savepoint a1 c1 take a_undo a2 c2 take a_commit take

# The rows of several come in the order of their sends, over any number of batches.
permutation a_begin b_begin a1 b1 a2 c1 take b_commit a_commit take_one take_one take
permutation a_begin b_begin a1 b1 a2 c1 take b_commit take a_commit take

# A sender may read its own row out of a gap.
permutation a_begin a1 c1 take a_take a_rollback take
permutation a_begin a1 c1 take a_take a2 a_commit take

# A purge takes what is committed, in a gap or not, and leaves what is not.
permutation a_begin b_begin a1 c1 take b1 a2 c2 a_commit purge_topic b_commit take
permutation a_begin a1 a2 c1 take c2 a_commit purge_one take

# What an old snapshot cannot see is left for a later one.
permutation a_begin a1 c1 snapshot a_commit c2 take commit take
permutation a_begin a1 c1 serializable a_commit c2 take commit take

# The position is the latest, whatever the snapshot.
permutation c1 snapshot a_take c2 take commit take
