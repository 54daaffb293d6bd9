# Move, edit, reschedule and unlock pass over what a receiver is changing, and a
# receiver passes over what they are changing.  Only a settlement ever waits.

setup
{
	DO $$ BEGIN
		PERFORM sb.create_queue('q', lock_duration => '1 h'), sb.create_queue('r');
		PERFORM sb.send_batch('q', ARRAY['delayed', 'a', 'b']);
		PERFORM sb.abandon(lock_token, delay => '1 h') FROM sb.receive('q');
	END $$;
	CREATE TABLE number AS SELECT body, sequence_number AS n FROM sb.messages WHERE entity = 'q';
}

teardown
{
	DROP TABLE number;
	DO $$ BEGIN PERFORM sb.drop_entity('q'), sb.drop_entity('r'); END $$;
}

session operator
setup				{ BEGIN; }
step snapshot		{ SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sb.messages; }
step move			{ SELECT sb.move('q', 'r'); }
step edit			{ SELECT count(sb.edit('q', n, 'edited')) FROM number WHERE body = 'a'; }
step edit_fails
{
	DO $$ BEGIN
		PERFORM sb.edit('q', n, 'edited') FROM number WHERE body = 'a';
	EXCEPTION WHEN SQLSTATE 'SB007' THEN
		RAISE NOTICE 'not to be had';
	END $$;
}
step reschedule		{ SELECT sb.reschedule('q', array_agg(n)) FROM number; }
step unlock			{ SELECT sb.unlock('q'); }
step commit			{ COMMIT; }
step rollback		{ ROLLBACK; }

session other
step o_begin		{ BEGIN; }
step o_receive		{ SELECT body, delivery_count FROM sb.receive('q'), set_config('test.token', lock_token::text, false); }
step o_complete		{ SELECT cardinality(sb.complete_batch(ARRAY[current_setting('test.token')::uuid])) AS lost; }
step o_reschedule	{ SELECT sb.reschedule('q', array_agg(n), now() + '1 day') FROM number; }
step o_commit		{ COMMIT; }
step o_rollback		{ ROLLBACK; }

session observer
step look
{
	SELECT entity, string_agg(concat_ws(':', body, state, delivery_count), ' ' ORDER BY sequence_number) AS messages, sb.audit()
	FROM sb.messages GROUP BY entity ORDER BY entity;
}

permutation move o_receive commit look
permutation move o_receive rollback o_receive look
permutation o_begin o_receive move commit o_rollback look
permutation snapshot o_receive move commit look

permutation edit o_receive commit o_receive
permutation edit rollback o_receive
permutation o_begin o_receive edit_fails o_rollback edit commit o_receive
permutation snapshot o_receive edit_fails commit look

permutation reschedule o_receive commit o_receive
permutation reschedule rollback look
permutation o_begin o_reschedule reschedule o_commit commit look

permutation o_receive unlock o_complete commit o_receive
permutation o_receive unlock o_complete rollback look
permutation o_receive o_begin o_complete unlock o_rollback commit look
permutation o_begin o_receive unlock o_commit unlock commit look
