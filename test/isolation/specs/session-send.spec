# A sender never waits for a session, and its message is never left in a session
# that nobody would be offered.

setup
{
    SELECT FROM sb.create_queue('q', requires_session => true, lock_duration => '1 h');
    CREATE TABLE held AS SELECT session_token AS token FROM sb.accept_session('q', 'a');
}
teardown
{
    SELECT FROM sb.drop_entity('q');
    DROP TABLE held;
    DO $$ BEGIN ASSERT sb.audit() = 0; END $$;
}

session sender
step begin_send { BEGIN; }
step send { SELECT FROM sb.send('q', 'late', session_id => 'a'); }
step prepare_send { PREPARE TRANSACTION 'session-send'; }
step commit_send { COMMIT; }
step rollback_send { ROLLBACK; }

session holder
step begin { BEGIN; }
step repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM held; }
step receive { SELECT body FROM held, sb.receive('q', 9, session_token => token); }
step close { SELECT FROM held, sb.close_session(token); }
step lapse { SELECT FROM held, pg_sleep_until(sb.renew_session(token, '10 ms')); }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session other
step send_other { SELECT FROM sb.send('q', 'other', session_id => 'a'); }
step send_expiring { SELECT FROM sb.send('q', 'expiring', session_id => 'a', ttl => '10 ms'); }
step outlive { SELECT FROM pg_sleep(0.02); }
step commit_prepared { COMMIT PREPARED 'session-send'; }
step try { SELECT session_id FROM sb.accept_session('q'); }
step take
{
    SELECT (SELECT string_agg(body, ' ') FROM sb.receive('q', 9, '1 min', 'receive_and_delete', NULL, session_token)) AS bodies,
           sb.close_session(session_token)
    FROM sb.accept_session('q', wait => '1 min');
}

# The sender saw the lock, and commits after it has ended.
permutation begin_send send close try commit_send take try
permutation begin_send send lapse try commit_send take
permutation begin_send send prepare_send close try commit_prepared take
permutation begin_send send close rollback_send try

# The sender saw the session on offer, and it has since been emptied.
permutation close send_other begin_send send take try commit_send take
permutation close send_expiring begin_send send outlive try commit_send take

# The send comes during the close.
permutation begin close send try commit take try
permutation begin close send rollback try receive
permutation begin begin_send close send commit try commit_send take

# The closer's snapshot does not show the message.
permutation repeatable send receive close commit take

# The sender that offered the session rolls back.
permutation close begin_send send send_other rollback_send take

# An open send does not hold back a later one, and is then first in line.
permutation begin_send send send_other receive commit_send receive
permutation begin_send send send_other commit_send receive
