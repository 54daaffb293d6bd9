# A subscription that is not durable ends when its last consumer leaves, beside
# others who join it, send to it or create it again.

setup
{
	DO $$ BEGIN PERFORM sb.create_topic('t'); END $$;
}

teardown
{
	DO $$ BEGIN PERFORM sb.drop_entity('t'); END $$;
}

session creator
setup
{
	DO $$ BEGIN PERFORM sb.create_subscription('t', 's', durable => false); PERFORM sb.send_batch('t', ARRAY['a', 'b']); END $$;
}
step c_begin		{ BEGIN; }
step c_detach		{ DO $$ BEGIN PERFORM sb.detach('t/subscriptions/s'); END $$; }
step c_commit		{ COMMIT; }
step c_subscribe	{ SELECT sb.create_subscription('t', 's', durable => false, if_not_exists => true); }

session other
step o_begin		{ BEGIN; }
step o_snapshot		{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sb.messages WHERE entity LIKE 't/%'; }
step o_receive		{ SELECT body FROM sb.receive('t/subscriptions/s'); }
step o_subscribe	{ SELECT sb.create_subscription('t', 's', durable => false, if_not_exists => true); }
step o_detach		{ DO $$ BEGIN PERFORM sb.detach('t/subscriptions/s'); END $$; }
step o_send			{ SELECT copies FROM sb.send_batch('t', ARRAY['c']); }
step o_commit		{ COMMIT; }
step o_rollback		{ ROLLBACK; }

session observer
step peek			{ SELECT string_agg(body, ',') AS bodies FROM sb.peek('t/subscriptions/s'); }
step reaped
{
	DO $$ BEGIN
		WHILE EXISTS (SELECT FROM sb.stored_entity WHERE path = 't/subscriptions/s') LOOP
			PERFORM pg_sleep(0.01);
		END LOOP;
	END $$;
}

# Joining just in time, by a receive or by a definition, and just too late.
permutation c_begin c_detach o_receive c_commit peek o_detach peek
permutation c_begin c_detach o_subscribe c_commit peek o_detach peek
permutation o_begin o_receive c_detach o_rollback peek
permutation c_detach o_receive
permutation o_snapshot c_detach o_receive o_rollback

# A send that overlaps the end succeeds, and the next subscription gets none of it.
permutation c_begin c_detach o_send c_commit o_send
permutation o_begin o_send c_detach reaped c_subscribe o_send o_commit peek
permutation o_snapshot c_detach o_send o_commit

# Two who create it again share the new one.  An attempt that is undone revives nothing.
permutation c_detach o_begin o_subscribe c_subscribe o_commit o_detach peek c_detach peek
permutation c_detach o_begin o_subscribe c_subscribe o_rollback peek
permutation c_detach o_begin o_subscribe o_rollback peek reaped
