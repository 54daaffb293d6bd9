/*
 * end.c
 *		Ending a session's lock, and taking back what was leased under it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/procarray.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "entity/lifetime.h"
#include "maintenance/retire.h"
#include "session/end.h"
#include "session/ticket.h"
#include "stats/counts.h"
#include "storage/message.h"
#include "storage/message_scan.h"
#include "storage/row_state.h"

/*
 * Clears the lease of a message that was unsettled when its session's lock lapsed, or retires it.
 * "lapsed_at" is NEVER if the lock was closed instead, and the delivery then does not count.
 */
static void
take_back(Session session, const Message *row, TimestampTz lapsed_at)
{
	Message message = *row;
	Retirement retirement;
	bool is_written;

	sbmsg_lease_clear(&message);
	if (lapsed_at == NEVER)
		message.delivery_count--;
	else if (!message.deferred && session.entity->retry_delay != 0)
		message.available_at =
			lapsed_at +
			sbmsg_lease_retry_delay(session.entity, message.delivery_count, row->lease.nonce);

	/*
	 * Everybody who works under the lock has pinned it, and we have deleted it, so only a purge can
	 * be changing the row.  We wait for that, and if it commits there is nothing left to do.
	 */
	retirement = sbmsg_retire_cause(session.entity, &message, session.store->now);
	if (retirement != RETIRE_NOT)
		is_written = sbmsg_retire_message(session.store, session.entity, row, message, retirement,
										  ON_CONFLICT_WAIT);
	else
		is_written =
			sbmsg_message_update(session.store, session.entity, row, &message, ON_CONFLICT_WAIT);
	if (is_written && lapsed_at != NEVER)
		sbmsg_counts_add(session.entity->id, TOTAL_LAPSED, 1);
}

/* Frees a session whose lock row the caller has just deleted, and puts it back in line. */
static void
free_session(Session session, int64 lock_number, TimestampTz lapsed_at)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "sbmsg session", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller;
	MessageScan unsettled;
	Message row;

	sbmsg_message_scan_session_lock(&unsettled, session.store, sbmsg_store_latest_snapshot(),
									MailboxOf(session.entity->id, SUBQUEUE_MAIN), session.id,
									lock_number);
	caller = MemoryContextSwitchTo(scratch);
	while (sbmsg_message_scan_next(&unsettled, &row))
	{
		take_back(session, &row, lapsed_at);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	sbmsg_message_scan_close(&unsettled);

	/* A ticket that a sender added meanwhile would put the session ahead of its turn. */
	sbmsg_ticket_remove_all(session);
	sbmsg_ticket_after_removal(session);
}

/*
 * Ends a lock at its holder's wish.  Waits for other transactions that work under the same token,
 * and raises an error if the lock is lost.
 */
void
sbmsg_session_close(const SessionLock *lock)
{
	Session session = lock->session;
	MessageLookup lookup;
	Message row;

	sbmsg_lookup_open(&lookup, session.store);
	do
	{
		if (!sbmsg_session_lock_find_row(&lookup, session.entity, lock->token.sequence_number,
										 &row))
			sbmsg_session_report_lost();
	} while (!sbmsg_message_delete(session.store, session.entity, &row, ON_CONFLICT_WAIT));
	sbmsg_lookup_close(&lookup);
	free_session(session, lock->token.sequence_number, NEVER);
}

/*
 * Ends a lock, given its row, as if its holder had closed it, and returns true.  Returns false,
 * without waiting, if it has lapsed or if another transaction works under it.
 */
bool
sbmsg_session_break(Session session, const Message *lock)
{
	Assert(sbmsg_message_subqueue(lock) == SUBQUEUE_SESSION_LOCK);
	if (!sbmsg_message_is_locked(lock, session.store->now) ||
		!sbmsg_message_delete(session.store, session.entity, lock, ON_CONFLICT_SKIP))
		return false;
	free_session(session, lock->sequence_number, NEVER);
	return true;
}

/*
 * Ends a lock, given its row, and returns true.  Returns false, without waiting, if it has not
 * lapsed or if any transaction still works under it, this one included.
 */
bool
sbmsg_session_end_if_lapsed(Session session, const Message *lock)
{
	Assert(sbmsg_message_subqueue(lock) == SUBQUEUE_SESSION_LOCK);

	/* The deletion would fail on a pin too, but only after taking a transaction id. */
	if (sbmsg_message_is_locked(lock, session.store->now) ||
		sbmsg_row_is_pinned(session.store, lock->tid, TransactionIdIsInProgress) ||
		!sbmsg_message_delete(session.store, session.entity, lock, ON_CONFLICT_SKIP))
		return false;

	/* The entity has been in use for as long as the lock was held. */
	sbmsg_lifetime_note_use(session.store, session.entity);
	free_session(session, lock->sequence_number, lock->lease.until);
	return true;
}

static SweepAction
end_lapsed(Sweep *sweep, Message *lock)
{
	Maintenance *maintenance = sweep->state;
	Session session = {sweep->store, sweep->entity, sbmsg_message_session_id(lock)};

	if (maintenance->budget <= 0)
		return sbmsg_maintenance_put_off(maintenance);
	return sbmsg_maintenance_spend(maintenance, sbmsg_session_end_if_lapsed(session, lock));
}

/* Ends the entity's lapsed session locks, oldest first and within the budget. */
void
sbmsg_session_end_lapsed_locks(Maintenance *maintenance)
{
	sbmsg_maintenance_sweep(maintenance, TIMER_LANE(SUBQUEUE_SESSION_LOCK), end_lapsed);
}

/* Has the session a message that its next holder could receive? */
static bool
has_live_message(Session session)
{
	MessageScan scan;
	Message message;
	bool found = false;

	sbmsg_session_row_scan(&scan, session, SUBQUEUE_MAIN, GetActiveSnapshot());
	while (!found && sbmsg_message_scan_next(&scan, &message))
		found = !message.deferred &&
				sbmsg_retire_cause(session.entity, &message, session.store->now) == RETIRE_NOT;
	sbmsg_message_scan_close(&scan);
	return found;
}

typedef struct OneLock
{
	Maintenance *maintenance;
	bool has_ended;
} OneLock;

/*
 * A session cannot be accepted without ending its lapsed lock.  So a call that has used up its
 * budget on idle sessions may overdraw it, by as much again, for those that have messages.
 */
static SweepAction
end_one_lapsed(Sweep *sweep, Message *lock)
{
	OneLock *one = sweep->state;
	Maintenance *maintenance = one->maintenance;
	Session session = {sweep->store, sweep->entity, sbmsg_message_session_id(lock)};

	if (one->has_ended)
		return SWEEP_STOP;
	if (maintenance->budget <= 0 &&
		!(maintenance->postpones && maintenance->budget > -CALL_BUDGET &&
		  has_live_message(session)))
		return sbmsg_maintenance_put_off(maintenance);
	one->has_ended = sbmsg_session_end_if_lapsed(session, lock);
	return sbmsg_maintenance_spend(maintenance, one->has_ended);
}

/* Ends at most one lapsed lock, for a caller who looks for a session.  Returns true if it has. */
bool
sbmsg_session_end_next_lapsed_lock(Maintenance *maintenance)
{
	OneLock one = {maintenance};
	Sweep sweep =
		sbmsg_maintenance_new_sweep(maintenance, TIMER_LANE(SUBQUEUE_SESSION_LOCK), end_one_lapsed);

	sweep.state = &one;
	sbmsg_sweep(&sweep);
	return one.has_ended;
}
