# An unshared subscription has one consumer at a time.  Joining takes effect at
# once, whatever becomes of the transaction, and leaving at the commit.

setup
{
	DO $$ BEGIN
		PERFORM sb.create_topic('t'), sb.create_subscription('t', 's', shared => false);
		PERFORM sb.send_batch('t', ARRAY['a', 'b']);
		PERFORM sb.detach('t/subscriptions/s');
	END $$;
}

teardown
{
	DO $$ BEGIN PERFORM sb.drop_entity('t'); END $$;
}

session first
step begin			{ BEGIN; }
step receive		{ SELECT body FROM sb.receive('t/subscriptions/s'); }
step detach			{ DO $$ BEGIN PERFORM sb.detach('t/subscriptions/s'); END $$; }
step savepoint		{ SAVEPOINT p; }
step undo			{ ROLLBACK TO p; }
step keep			{ RELEASE p; }
step commit			{ COMMIT; }
step rollback		{ ROLLBACK; }

session second
step rival			{ SELECT body FROM sb.receive('t/subscriptions/s'); }
step rival_deferred	{ SELECT body FROM sb.receive_deferred('t/subscriptions/s', ARRAY[]::bigint[]); }
step rival_detach	{ DO $$ BEGIN PERFORM sb.detach('t/subscriptions/s'); END $$; }
step look
{
	SELECT (SELECT count(*) FROM sb.peek('t/subscriptions/s')) AS peeked,
	       (SELECT count(*) FROM sb.receive('t/subscriptions/s/$deadletterqueue')) AS dead;
}
step deploy			{ SELECT sb.create_subscription('t', 's', shared => false, or_replace => true); }

# Looking, and defining it again, are open to all and claim nothing.
permutation look deploy receive look deploy rival rival_deferred rival_detach rival detach rival receive
permutation begin receive rival rollback rival

permutation receive begin detach rival commit rival
permutation receive begin detach rollback rival
permutation receive begin savepoint detach undo commit rival
permutation receive begin savepoint detach keep commit rival

# A receive after a detach cancels it, unless the receive is undone.
permutation begin receive detach receive commit rival
permutation begin receive detach savepoint receive keep commit rival
permutation begin receive detach savepoint receive undo commit rival
