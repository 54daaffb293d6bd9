# Receivers skip what others are taking, and nobody waits for anybody.

setup
{
    SELECT FROM sb.create_queue('q');
    DO $$ BEGIN PERFORM sb.send_batch('q', ARRAY['a', 'b', 'c']); END $$;
}
teardown { DO $$ BEGIN PERFORM sb.drop_entity('q'); END $$; }

session s1
setup { BEGIN; }
step lock1 { SELECT body, delivery_count FROM sb.receive('q'); }
step delete1 { SELECT body FROM sb.receive('q', 2, mode => 'receive_and_delete'); }
step send1 { DO $$ BEGIN PERFORM sb.send('q', 'from s1'); END $$; }
step save1 { SAVEPOINT s; }
step undo1 { ROLLBACK TO s; }
step commit1 { COMMIT; }
step rollback1 { ROLLBACK; }

session s2
setup { BEGIN; }
step lock2 { SELECT body, delivery_count FROM sb.receive('q', 10); }
step delete2 { SELECT body FROM sb.receive('q', 10, mode => 'receive_and_delete'); }
step send2 { DO $$ BEGIN PERFORM sb.send('q', 'from s2'); END $$; }
step commit2 { COMMIT; }

# Either mode skips the other's messages, before and after its commit.
permutation lock1 lock2 commit1 lock2 commit2
permutation lock1 delete2 commit1 delete2 commit2
permutation delete1 lock2 commit1 lock2 commit2

# What was skipped comes back after a rollback, one a call, and counted.
permutation delete1 lock2 rollback1 lock2 lock2 commit2
permutation save1 lock1 lock2 undo1 lock2 commit1 commit2

# Each sees its own sends only.
permutation send1 send2 lock2 delete1 commit1 commit2
