# Of two settlements under one token, the second waits, and loses if the first
# commits.  A renewal keeps the token good.

setup
{
    SELECT FROM sb.create_queue('q', lock_duration => '1 h');
    SELECT FROM sb.send('q', 'm');
    CREATE TABLE lease AS SELECT lock_token FROM sb.receive('q');
}
teardown
{
    SELECT FROM sb.drop_entity('q');
    DROP TABLE lease;
}

session s1
setup { BEGIN; }
step complete1 { SELECT sb.complete(lock_token) FROM lease; }
step abandon1 { SELECT sb.abandon(lock_token) FROM lease; }
step dead_letter1 { SELECT sb.dead_letter(lock_token) FROM lease; }
step renew1 { SELECT sb.renew_lock(lock_token) > now() AS renewed FROM lease; }
step commit1 { COMMIT; }
step rollback1 { ROLLBACK; }

session s2
step complete2 { SELECT sb.complete(lock_token) FROM lease; }
step batch2 { SELECT sb.complete_batch(ARRAY[lock_token]) = ARRAY[lock_token] AS lost FROM lease; }
step renew2 { SELECT sb.renew_lock(lock_token) > now() AS renewed FROM lease; }
step show { SELECT entity, state FROM sb.messages WHERE entity ~ '^q(/|$)'; }

permutation complete1 complete2 commit1 show
permutation complete1 complete2 rollback1 show
permutation abandon1 complete2 commit1 show
permutation dead_letter1 batch2 commit1 show
permutation renew1 complete2 commit1 show
permutation renew1 renew2 commit1 show
permutation complete1 renew2 commit1 show
permutation complete1 renew2 rollback1 show
