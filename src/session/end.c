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
#include "message/state.h"
#include "session/end.h"
#include "session/ticket.h"
#include "storage/message.h"
#include "storage/message_scan.h"
#include "storage/row_state.h"

/* "lapsed_at" is NEVER after a close, which does not count the delivery. */
static void
take_back(Session session, const Message *row, TimestampTz lapsed_at)
{
	Message message = *row;
	Retirement retirement;

	sbmsg_lease_clear(&message);
	if (lapsed_at == NEVER)
		message.delivery_count--;
	else if (!message.deferred && session.entity->retry_delay != 0)
		message.available_at = lapsed_at + sbmsg_lease_retry_delay(session.entity, message.delivery_count, row->lease.nonce);

	/* Only a purge can be in the way, and if that commits there is nothing to do. */
	retirement = sbmsg_retire_cause(session.entity, &message, session.store->now);
	if (retirement != RETIRE_NOT)
		sbmsg_retire_message(session.store, session.entity, row, message, retirement, ON_CONFLICT_WAIT);
	else
		sbmsg_message_update(session.store, session.entity, row, &message, ON_CONFLICT_WAIT);
}

/* Follows the deletion of a lock's row. */
static void
let_go(Session session, int64 lock_number, TimestampTz lapsed_at)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "sbmsg session", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller;
	MessageScan unsettled;
	Message row;

	sbmsg_message_scan_session_lock(&unsettled, session.store, sbmsg_latest_snapshot(), MailboxOf(session.entity->id, SUBQUEUE_MAIN), session.id, lock_number);
	caller = MemoryContextSwitchTo(scratch);
	while (sbmsg_message_scan_next(&unsettled, &row))
	{
		take_back(session, &row, lapsed_at);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	sbmsg_message_scan_close(&unsettled);

	sbmsg_ticket_remove_all(session);
	sbmsg_ticket_after_removal(session);
}

void
sbmsg_session_close(const SessionLock *lock)
{
	Session session = lock->session;
	MessageLookup lookup;
	Message row;

	sbmsg_lookup_open(&lookup, session.store);
	do
	{
		if (!sbmsg_session_lock_find_row(&lookup, session.entity, lock->token.sequence_number, &row))
			sbmsg_session_report_lost();
	} while (!sbmsg_message_delete(session.store, session.entity, &row, ON_CONFLICT_WAIT));
	sbmsg_lookup_close(&lookup);
	let_go(session, lock->token.sequence_number, NEVER);
}

/* Returns false if a transaction still has the lock, this one included. */
bool
sbmsg_session_end_if_lapsed(Session session, const Message *lock)
{
	/* The deletion would fail on a pin too, but only after taking a transaction id. */
	if (sbmsg_message_is_locked(lock, session.store->now) ||
		sbmsg_row_is_pinned(session.store, lock->tid, TransactionIdIsInProgress) ||
		!sbmsg_message_delete(session.store, session.entity, lock, ON_CONFLICT_SKIP))
		return false;

	/* The entity has been in use for as long as the lock was held. */
	sbmsg_lifetime_note_use(session.store, session.entity);
	let_go(session, lock->sequence_number, lock->lease.until);
	return true;
}

static SweepAction
end_lapsed(Sweep *sweep, Message *lock)
{
	Maintenance *maintenance = sweep->state;
	Session session = {sweep->store, sweep->entity, sbmsg_message_session_id(lock)};

	if (maintenance->budget <= 0)
		return SWEEP_STOP;
	return sbmsg_maintenance_spend(maintenance, sbmsg_session_end_if_lapsed(session, lock));
}

void
sbmsg_session_end_lapsed_locks(Maintenance *maintenance)
{
	sbmsg_maintenance_sweep(maintenance, TIMER_LANE(SUBQUEUE_SESSION_LOCK), end_lapsed);
}
