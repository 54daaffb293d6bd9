# Purge and redrive pass over what others are changing, and others over what they
# have taken.  Each message ends up in one place, and sb.stats shows only commits.

setup
{
	DO $$ BEGIN
		PERFORM sb.create_queue('q', lock_duration => '1 h');
		PERFORM sb.send_batch('q', ARRAY['x', 'y', 'a', 'b']);
		PERFORM sb.dead_letter(lock_token) FROM sb.receive('q', 2);
	END $$;
}

teardown
{
	DO $$ BEGIN PERFORM sb.drop_entity('q'); END $$;
}

session operator
setup				{ BEGIN; }
step snapshot		{ SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sb.messages; }
step purge			{ SELECT sb.purge('q'); }
step purge_locked	{ SELECT sb.purge('q', states => ARRAY['locked']); }
step redrive		{ SELECT sb.redrive('q/$deadletterqueue'); }
step commit			{ COMMIT; }
step rollback		{ ROLLBACK; }

session other
step o_begin		{ BEGIN; }
step o_send			{ SELECT copies FROM sb.send_batch('q', ARRAY['c']); }
step o_receive		{ SELECT body FROM sb.receive('q'), set_config('test.token', lock_token::text, false); }
step o_complete		{ SELECT cardinality(sb.complete_batch(ARRAY[current_setting('test.token')::uuid])) AS lost; }
step o_receive_dead	{ SELECT body FROM sb.receive('q/$deadletterqueue'); }
step o_redrive_one	{ SELECT sb.redrive('q/$deadletterqueue', 1); }
step o_purge_dead	{ SELECT sb.purge('q/$deadletterqueue'); }
step o_drain		{ SELECT string_agg(body, ' ') AS bodies FROM sb.receive('q', 10, mode => 'receive_and_delete'); }
step o_commit		{ COMMIT; }
step o_rollback		{ ROLLBACK; }

session observer
step stats			{ SELECT active, locked, dead_lettered, sent_total, sb.audit() FROM sb.stats; }

permutation purge stats o_send o_drain commit stats
permutation purge o_drain rollback o_drain
permutation o_begin o_receive o_send purge commit stats o_commit stats
permutation snapshot o_receive o_send purge commit stats
permutation o_receive purge_locked o_complete commit stats
permutation o_receive purge_locked o_complete rollback stats

permutation redrive stats o_receive_dead o_purge_dead o_send o_drain commit o_drain stats
permutation redrive o_receive_dead rollback o_receive_dead stats
permutation o_begin o_redrive_one redrive commit o_commit o_drain stats
permutation o_begin o_receive_dead redrive commit o_rollback stats
permutation snapshot o_purge_dead redrive commit stats
