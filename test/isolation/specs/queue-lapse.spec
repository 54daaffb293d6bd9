# A lock cannot be lost while the transaction that took it is open.

setup
{
    SELECT FROM sb.create_queue('q');
    SELECT FROM sb.send('q', 'm');
    CREATE TABLE lease (lock_token uuid);
}
teardown
{
    SELECT FROM sb.drop_entity('q');
    DROP TABLE lease;
}

session holder
step begin { BEGIN; }
step lock { INSERT INTO lease SELECT lock_token FROM sb.receive('q', lock_duration => '10 ms'); }
step outstay { SELECT pg_sleep(0.03); }
step complete { SELECT sb.complete(lock_token) FROM lease; }
step commit { COMMIT; }

# The worker may hold a lapsed message for a moment, hence the wait.
session rival
setup { BEGIN; }
step try { SELECT body FROM sb.receive('q'); }
step take { SELECT body, delivery_count FROM sb.receive('q', wait => '1 min'); }
step show { SELECT body FROM sb.peek('q'); }
teardown { COMMIT; }

permutation begin lock outstay try complete commit show

# After the commit it can be, and the late settlement does not wait for the rival.
permutation begin lock outstay try commit take complete show
permutation lock outstay complete take
