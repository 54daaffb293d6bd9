# A receive takes only what the statement's snapshot sees, so a join finds each
# message's business row.  A conflict is a skip, never a serialization failure.

setup
{
    SELECT FROM sb.create_queue('q');
    CREATE TABLE orders AS SELECT unnest(ARRAY['a', 'b']) AS id;
    SELECT FROM orders, sb.send('q', id);
    CREATE TABLE lease (lock_token uuid);
}
teardown
{
    SELECT FROM sb.drop_entity('q');
    DROP TABLE orders, lease;
}

session s1
step repeatable1 { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM orders; }
step serializable1 { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM orders; }
step receive1 { SELECT body, id FROM sb.receive('q', 10) LEFT JOIN orders ON id = body; }
step stall1
{
    SELECT body, id
    FROM sb.receive('q' || pg_advisory_xact_lock(1)::text, 10) LEFT JOIN orders ON id = body;
}
step send1 { DO $$ BEGIN PERFORM sb.send('q', 'from s1'); END $$; }
step complete1 { SELECT sb.complete(lock_token) FROM lease; }
step commit1 { COMMIT; }

session s2
step serializable2 { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step hold2 { BEGIN; SELECT pg_advisory_xact_lock(1); }
step order2 { INSERT INTO orders VALUES ('new'); DO $$ BEGIN PERFORM sb.send('q', 'new'); END $$; }
step send2 { DO $$ BEGIN PERFORM sb.send('q', 'from s2'); END $$; }
step lock2 { INSERT INTO lease SELECT lock_token FROM sb.receive('q'); }
step delete2 { SELECT body FROM sb.receive('q', mode => 'receive_and_delete'); }
step renew2 { SELECT sb.renew_lock(lock_token) > now() AS renewed FROM lease; }
step commit2 { COMMIT; }

# An order that commits after the snapshot waits for the next one.
permutation hold2 order2 stall1 commit2 receive1
permutation repeatable1 order2 receive1 commit1 receive1

# The snapshot still shows a message that has been taken.
permutation repeatable1 delete2 receive1 commit1
permutation repeatable1 lock2 receive1 commit1
permutation serializable1 delete2 receive1 commit1

# Settling goes by the latest state.
permutation lock2 repeatable1 renew2 complete1 commit1
permutation lock2 serializable1 renew2 complete1 commit1

# Two serializable transactions that each receive and send both commit.
permutation serializable1 serializable2 delete2 receive1 send1 send2 commit1 commit2
