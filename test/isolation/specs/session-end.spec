# The end of a session lock: a close, a renewal or a lapse against an accept,
# and against a transaction that is working under that lock.

setup
{
    SELECT FROM sb.create_queue('q', requires_session => true, lock_duration => '1 h');
    SELECT FROM sb.send_batch('q', ARRAY['a1', 'a2'], session_id => 'a');
    CREATE TABLE held AS SELECT session_token AS token FROM sb.accept_session('q', 'a');
}
teardown
{
    SELECT FROM sb.drop_entity('q');
    DROP TABLE held;
    DO $$ BEGIN ASSERT sb.audit() = 0; END $$;
}

session holder
step begin { BEGIN; }
step receive { SELECT body FROM held, sb.receive('q', session_token => token); }
step set_state { SELECT FROM held, sb.set_session_state(token, 'x'); }
step renew { SELECT FROM held, sb.renew_session(token); }
step close { SELECT FROM held, sb.close_session(token); }
step save { SAVEPOINT s; }
step undo { ROLLBACK TO s; }
step commit { COMMIT; }
step rollback { ROLLBACK; }

# Another connection with the same token.
session twin
step shorten { SELECT FROM held, sb.renew_session(token, '1 s'); }
step lapse { SELECT FROM held, sb.renew_session(token, '10 ms'); }
step outstay { SELECT FROM pg_sleep_until((SELECT locked_until FROM sb.sessions)); }
step twin_renew { SELECT FROM held, sb.renew_session(token); }
step twin_close { SELECT FROM held, sb.close_session(token); }
step twin_receive { SELECT body FROM held, sb.receive('q', session_token => token); }

# The worker may hold a lapsed session for a moment, hence the wait.
session rival
step try_next { SELECT session_id FROM sb.accept_session('q'); }
step try_named { SELECT session_id FROM sb.accept_session('q', 'a'); }
step take
{
    SELECT body, delivery_count
    FROM sb.accept_session('q', wait => '1 min'), sb.receive('q', 9, '1 min', session_token => session_token);
}

# A close counts once it commits.
permutation receive begin close try_next try_named commit take
permutation receive begin close try_next rollback try_next receive
permutation begin save close try_next undo twin_receive commit try_next

# A lock does not lapse under an open transaction that has used it.
permutation begin receive lapse outstay try_next try_named receive commit take
permutation begin receive lapse outstay try_next rollback take
permutation begin set_state lapse outstay try_next close commit take
permutation begin save receive lapse outstay undo take commit

# Nor under an open renewal.
permutation begin shorten renew outstay try_next try_named commit try_next receive
permutation begin shorten renew outstay try_next rollback take

# A close waits for the work under its lock, and the other way round.
permutation begin receive twin_close commit take
permutation begin renew twin_close commit take
permutation begin close twin_receive commit take
permutation begin close twin_receive rollback
permutation begin close twin_renew commit
permutation begin close twin_close commit
