# A pause and a rate neither wait for receivers nor hold them up.  The rate of
# "slow" allows one delivery in all the time that this takes.

setup
{
	DO $$ BEGIN
		PERFORM sb.create_queue('q'), sb.create_queue('slow', max_rate => 0.000001);
		PERFORM sb.send_batch('q', ARRAY['a', 'b', 'c']), sb.send_batch('slow', ARRAY['a', 'b', 'c']);
	END $$;
}
teardown { DO $$ BEGIN PERFORM sb.drop_entity('q'), sb.drop_entity('slow'); END $$; }

session admin
step begin_admin { BEGIN; }
step pause { SELECT FROM sb.alter_entity('q', paused => true); }
step resume { SELECT FROM sb.alter_entity('q', paused => false); }
step limit { SELECT FROM sb.alter_entity('q', max_rate => 0.000001); }
step deploy
{
	SELECT change FROM sb.apply_topology(json_build_object('entities',
		ARRAY[json_build_object('entity', 'q', 'kind', 'queue', 'metadata', 'new')]));
}
step commit_admin { COMMIT; }
step rollback_admin { ROLLBACK; }
step other_slow { SELECT body FROM sb.receive('slow', 10); }

session app
step begin { BEGIN; }
step begin_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step receive { SELECT body FROM sb.receive('q'); }
step hold { SELECT body FROM sb.receive('q') WHERE set_config('test.token', lock_token::text, false) <> ''; }
step complete { SELECT FROM sb.complete(current_setting('test.token')::uuid); }
step slow { SELECT body FROM sb.receive('slow', 10); }
step operator_pause { SELECT FROM sb.alter_entity('q', paused => true); }
step commit { COMMIT; }
step rollback { ROLLBACK; }

# The work in hand is finished, and no more is given out, whatever the snapshot.
permutation begin_repeatable hold pause receive complete commit resume receive
permutation begin_repeatable hold limit receive receive commit

# A pause counts from its commit.
permutation begin_admin pause receive commit_admin receive
permutation begin_admin pause rollback_admin receive

# What is rolled back during a pause waits for its end.
permutation begin receive pause rollback receive resume receive

# A deploy that read the queue before the pause committed does not undo it.
permutation begin operator_pause deploy commit receive

# Consumers share the rate from the moment of a delivery, however its transaction ends.
permutation begin slow other_slow commit other_slow
permutation begin slow rollback other_slow
