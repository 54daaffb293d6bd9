# A committed change of rules applies to the next send on another connection,
# whatever that one's snapshot.  An open or rolled-back change never does.

setup
{
	DO $$ BEGIN
		PERFORM sb.create_topic('t'), sb.create_subscription('t', 'old', filter => 'n = 1');
	END $$;
}

teardown
{
	DO $$ BEGIN PERFORM sb.drop_entity('t'); END $$;
}

session sender
step begin_rc	{ BEGIN ISOLATION LEVEL READ COMMITTED; }
step begin_rr	{ BEGIN ISOLATION LEVEL REPEATABLE READ; }
step send		{ SELECT n, copies FROM generate_series(1, 2) n, sb.send_batch('t', ARRAY[n], properties => jsonb_build_object('n', n)); }
step done		{ COMMIT; }
step stored		{ SELECT entity, string_agg(body, ' ' ORDER BY sequence_number) AS bodies, sb.audit() FROM sb.messages GROUP BY 1 ORDER BY 1; }

session admin
setup			{ BEGIN; }
step replace	{ DO $$ BEGIN PERFORM sb.create_rule('t/subscriptions/old', '$Default', filter => 'n = 2', or_replace => true); END $$; }
step drop_rule	{ DO $$ BEGIN PERFORM sb.drop_rule('t/subscriptions/old', '$Default'); END $$; }
step subscribe	{ DO $$ BEGIN PERFORM sb.create_subscription('t', 'new'); END $$; }
step commit		{ COMMIT; }
step rollback	{ ROLLBACK; }

permutation send replace send commit send stored
permutation begin_rc send replace commit send done stored
permutation begin_rr send replace commit send done stored
permutation begin_rr send subscribe commit send done stored
permutation begin_rc send drop_rule commit send done stored

# The sender first reads the rules while the change is open.
permutation replace subscribe send commit send stored
permutation replace subscribe send rollback send stored
