# Senders to an entity with a quota do not wait for each other, so transactions
# in flight may overshoot it.  Once they commit, it refuses more.

setup
{
	DO $$ BEGIN
		PERFORM sb.create_queue('q', max_size_bytes => 1500), sb.create_topic('t', max_size_bytes => 1500);
		PERFORM sb.create_subscription('t', 's');
	END $$;
}

teardown
{
	DO $$ BEGIN PERFORM sb.drop_entity('q'), sb.drop_entity('t'); END $$;
}

session a
setup			{ BEGIN; }
step a_send		{ SELECT entity, copies FROM unnest(ARRAY['q', 't']) entity, sb.send_batch(entity, ARRAY[repeat('a', 1000)]); }
step a_commit	{ COMMIT; }
step a_rollback	{ ROLLBACK; }

session b
step b_begin	{ BEGIN; }
step b_queue	{ SELECT copies FROM sb.send_batch('q', ARRAY[repeat('b', 1000)]); }
step b_topic	{ SELECT copies FROM sb.send_batch('t', ARRAY[repeat('b', 1000)]); }
step b_commit	{ COMMIT; }
step stored		{ SELECT entity, count(*), sb.audit() FROM sb.messages GROUP BY 1 ORDER BY 1; }

permutation b_begin a_send b_queue b_topic a_commit b_commit b_queue b_topic stored
permutation a_send a_commit b_queue b_topic stored
permutation a_send a_rollback b_queue b_topic stored
