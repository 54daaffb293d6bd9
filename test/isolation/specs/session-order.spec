# Two connections with one token still get the messages in order.

setup
{
    SELECT FROM sb.create_queue('q', requires_session => true, lock_duration => '1 h');
    SELECT FROM sb.send_batch('q', ARRAY['a1', 'a2', 'a3'], session_id => 'a');
    CREATE TABLE held AS SELECT session_token AS token FROM sb.accept_session('q', 'a');
    CREATE TABLE lease (lock_token uuid);
}
teardown
{
    SELECT FROM sb.drop_entity('q');
    DROP TABLE held, lease;
    DO $$ BEGIN ASSERT sb.audit() = 0; END $$;
}

session s1
step begin1 { BEGIN; }
step lock1 { INSERT INTO lease SELECT lock_token FROM held, sb.receive('q', session_token => token); }
step delete1 { SELECT body FROM held, sb.receive('q', mode => 'receive_and_delete', session_token => token); }
step complete1 { SELECT FROM lease, sb.complete(lock_token); }
step abandon1 { SELECT FROM lease, sb.abandon(lock_token); }
step delay1 { SELECT FROM lease, sb.abandon(lock_token, delay => '1 h'); }
step set1 { SELECT FROM held, sb.set_session_state(token, '\x01'); }
step save1 { SAVEPOINT s; }
step undo1 { ROLLBACK TO s; }
step prepare1 { PREPARE TRANSACTION 'session-order'; }
step commit1 { COMMIT; }
step rollback1 { ROLLBACK; }

session s2
step repeatable2 { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM held; }
step receive2 { SELECT body, delivery_count FROM held, sb.receive('q', session_token => token); }
step complete2 { SELECT FROM lease, sb.complete(lock_token); }
step get2 { SELECT sb.get_session_state(token) FROM held; }
step set2 { SELECT FROM held, sb.set_session_state(token, '\x02'); }
step rollback_prepared2 { ROLLBACK PREPARED 'session-order'; }
step commit2 { COMMIT; }

# A receive that may yet roll back holds back what follows.
permutation begin1 lock1 receive2 commit1 receive2
permutation begin1 lock1 receive2 rollback1 receive2
permutation begin1 delete1 receive2 rollback1 receive2
permutation begin1 save1 lock1 receive2 undo1 receive2 commit1
permutation begin1 lock1 prepare1 receive2 rollback_prepared2 receive2
permutation begin1 lock1 abandon1 receive2 commit1 receive2

# Until an abandon commits, its message is just unsettled.  Then it is next.
permutation lock1 begin1 abandon1 receive2 commit1 receive2
permutation lock1 begin1 delay1 receive2 commit1 receive2

# An old snapshot neither skips an abandoned message nor repeats a taken one.
permutation lock1 repeatable2 abandon1 receive2 commit2 receive2
permutation repeatable2 delete1 receive2 commit2

# One message is settled once.
permutation lock1 begin1 complete1 complete2 commit1

# A reader of the state does not wait, and writers take turns.
permutation set2 begin1 set1 get2 commit1 get2
permutation begin1 set1 get2 set2 commit1 get2
permutation repeatable2 set1 set2 commit2 get2
