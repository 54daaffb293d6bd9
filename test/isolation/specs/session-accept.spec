# A session has one holder, and nobody waits to find that out.

setup
{
    SELECT FROM sb.create_queue('q', requires_session => true, lock_duration => '1 h');
    SELECT FROM unnest(ARRAY['a1', 'b1', 'a2']) body, sb.send('q', body, session_id => left(body, 1));
}
teardown
{
    SELECT FROM sb.drop_entity('q');
}

session s1
step begin1 { BEGIN; }
step serializable1 { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step next1 { SELECT session_id FROM sb.accept_session('q'); }
step named1 { SELECT session_id FROM sb.accept_session('q', 'a'); }
step empty1 { SELECT session_id FROM sb.accept_session('q', 'new'); }
step work1
{
    SELECT body, sb.set_session_state(session_token, 'x'), sb.close_session(session_token)
    FROM sb.accept_session('q'), sb.receive('q', mode => 'receive_and_delete', session_token => session_token);
}
step save1 { SAVEPOINT s; }
step undo1 { ROLLBACK TO s; }
step prepare1 { PREPARE TRANSACTION 'session-accept'; }
step commit1 { COMMIT; }
step rollback1 { ROLLBACK; }

session s2
step repeatable2 { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sb.sessions; }
step serializable2 { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step next2 { SELECT session_id FROM sb.accept_session('q'); }
step named2 { SELECT session_id FROM sb.accept_session('q', 'a'); }
step empty2 { SELECT session_id FROM sb.accept_session('q', 'new'); }
step work2
{
    SELECT body, sb.set_session_state(session_token, 'x'), sb.close_session(session_token)
    FROM sb.accept_session('q'), sb.receive('q', mode => 'receive_and_delete', session_token => session_token);
}
step state2
{
    SELECT sb.get_session_state(session_token),
           (SELECT count(*) FROM sb.receive('q', 9, session_token => session_token)) AS messages
    FROM sb.accept_session('q', 'a');
}
step rollback_prepared2 { ROLLBACK PREPARED 'session-accept'; }
step commit_prepared2 { COMMIT PREPARED 'session-accept'; }
step commit2 { COMMIT; }

# Two accepts, in each form.
permutation begin1 next1 named2 next2 next2 commit1 named2
permutation begin1 named1 next2 next2 rollback1 next2
permutation begin1 empty1 empty2 rollback1 empty2

# Savepoints and prepared transactions.
permutation begin1 save1 next1 next2 undo1 next2 next1 commit1
permutation begin1 next1 prepare1 next2 named2 rollback_prepared2 next2
permutation begin1 next1 prepare1 commit_prepared2 named2 next2 next2

# A consumer that has closed its session holds it until it commits.
permutation begin1 work1 named2 next2 next2 commit1 work2
permutation begin1 work1 rollback1 work2

# Locks and states are the latest, whatever the snapshot.
permutation repeatable2 next1 next2 named2 commit2
permutation repeatable2 work1 state2 commit2

# Serializable consumers of different sessions both commit.
permutation serializable1 serializable2 work1 work2 commit1 commit2
