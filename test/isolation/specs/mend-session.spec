# A session's lock is broken only while nobody works under it, so two holders never
# overlap.  A session goes on once its delay has been ended, whatever became of its ticket.

setup
{
	DO $$ BEGIN
		PERFORM sb.create_queue('q', requires_session => true, lock_duration => '1 h');
		PERFORM sb.send_batch('q', ARRAY['a1', 'a2'], session_id => 'a');
	END $$;
	CREATE TABLE held AS SELECT session_token FROM sb.accept_session('q', 'a');
	CREATE FUNCTION take(token uuid, max_messages integer) RETURNS text LANGUAGE plpgsql AS $$
	BEGIN
		RETURN (SELECT string_agg(body || ':' || delivery_count, ' ') FROM sb.receive('q', max_messages, session_token => token));
	EXCEPTION WHEN SQLSTATE 'SB005' THEN
		RETURN 'lost';
	END $$;
}

teardown
{
	DROP TABLE held;
	DROP FUNCTION take;
	DO $$ BEGIN PERFORM sb.drop_entity('q'); END $$;
}

session operator
step begin			{ BEGIN; }
step unlock			{ SELECT sb.unlock('q', session_id => 'a'); }
step edit_second	{ SELECT count(sb.edit('q', sequence_number, 'edited')) FROM sb.messages WHERE body = 'a2'; }
step purge_delayed	{ SELECT sb.purge('q', states => ARRAY['scheduled']); }
step commit			{ COMMIT; }
step rollback		{ ROLLBACK; }

session holder
step h_begin		{ BEGIN; }
step h_receive		{ SELECT take(session_token, 1) FROM held; }
step h_receive_all	{ SELECT take(session_token, 10) FROM held; }
step h_delay
{
	DO $$ BEGIN
		PERFORM sb.abandon(m.lock_token, delay => '1 h') FROM held h, sb.receive('q', session_token => h.session_token) m;
		PERFORM sb.close_session(session_token) FROM held;
	END $$;
}
step h_commit		{ COMMIT; }

session next
step n_begin		{ BEGIN; }
step n_look			{ SELECT count(*) FROM sb.accept_session('q'); }
step n_take			{ SELECT take(session_token, 10), sb.audit() FROM sb.accept_session('q', wait => '30 s'); }
step n_finish
{
	DO $$
	DECLARE
		token uuid := session_token FROM sb.accept_session('q', wait => '30 s');
	BEGIN
		PERFORM sb.complete(lock_token) FROM sb.receive('q', session_token => token);
		PERFORM sb.close_session(token);
	END $$;
}
step n_send			{ SELECT copies FROM sb.send_batch('q', ARRAY['a3'], session_id => 'a'); }
step n_commit		{ COMMIT; }

session reader
step r_snapshot		{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM held; }
step r_commit		{ COMMIT; }

permutation h_receive begin unlock n_look commit h_receive n_take
permutation h_begin h_receive unlock h_commit unlock n_take
permutation begin unlock h_receive commit n_take
permutation begin unlock h_receive rollback n_look

# An edit that has yet to commit holds back the rest of its session.
permutation begin edit_second h_receive_all commit h_receive_all

# The snapshot keeps the dead tickets that hide the one with the timer from the accept.
permutation r_snapshot h_delay n_look purge_delayed n_finish r_commit n_send n_take

# The purge cannot delete a ticket that an open transaction has written.
permutation r_snapshot h_delay n_begin n_look purge_delayed n_commit n_finish r_commit n_send n_take
