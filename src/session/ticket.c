/*
 * ticket.c
 *		Keeps each session that has messages in the line of those to be accepted.
 *
 * The invariant: a session with a message that is not deferred is "attended",
 * meaning that it has a ticket or a lock.  A sender stores its message, and then
 * adds a ticket unless it sees such a row that nobody is deleting.  Whoever
 * deletes such a row does that first, and then looks for messages, committed or
 * not.  So of any two, at least one sees what the other did, and neither waits.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/builtins.h"
#include "access/xact.h"
#include "utils/memutils.h"

#include "lane/sweep.h"
#include "session/ticket.h"
#include "storage/message.h"
#include "storage/message_scan.h"
#include "storage/row_state.h"

static bool
has_undisputed_row(Session session, Subqueue subqueue)
{
	SessionRow latest;

	sbmsg_session_row_open(&latest, session, subqueue);
	sbmsg_session_row_close(&latest);

	/* The finder does not tell whether somebody is deleting the row. */
	return latest.exists && !TransactionIdIsValid(latest.in_progress_xid) && !latest.lookup_is_open;
}

static bool
is_attended(Session session)
{
	return has_undisputed_row(session, SUBQUEUE_TICKET) || has_undisputed_row(session, SUBQUEUE_SESSION_LOCK);
}

/* "not_before" is NEVER for a ticket that is good at once. */
void
sbmsg_ticket_insert(Session session, TimestampTz not_before)
{
	Message ticket = sbmsg_session_row_new(session, SUBQUEUE_TICKET);

	ticket.available_at = not_before;
	sbmsg_message_insert(session.store, session.entity, &ticket);
}

/* Deletes the tickets since the last dead one.  The caller must restore the invariant. */
void
sbmsg_ticket_remove_all(Session session)
{
	SnapshotData any_state;
	MessageScan scan;
	Message ticket;

	sbmsg_session_row_scan(&scan, session, SUBQUEUE_TICKET, sbmsg_any_state_snapshot(session.store, &any_state));
	while (sbmsg_message_scan_next(&scan, &ticket))
	{
		RowState state = sbmsg_message_scan_row_state(&scan);

		if (state.fate == HEAPTUPLE_RECENTLY_DEAD || TransactionIdIsCurrentTransactionId(state.deleter))
			break;
		if (state.fate == HEAPTUPLE_LIVE || (state.fate == HEAPTUPLE_INSERT_IN_PROGRESS && ticket.is_own))
			sbmsg_message_delete(session.store, session.entity, &ticket, ON_CONFLICT_SKIP);
	}
	sbmsg_message_scan_close(&scan);
}

/* The sender's half of the invariant. */
static void
ensure_ticket(Store *store, const Entity *entity, const Message *message)
{
	Session session = {store, entity, sbmsg_message_session_id(message)};

	if (!is_attended(session))
		sbmsg_ticket_insert(session, NEVER);
}

/* Has the tickets follow the message table.  Call while the library is being loaded. */
void
sbmsg_ticket_init(void)
{
	static MessageObserver observer = {.joined_session = ensure_ticket};

	sbmsg_message_observe(&observer);
}

/* Call after deleting a ticket or a lock. */
void
sbmsg_ticket_after_removal(Session session)
{
	NextWakeup wakeup = NO_WAKEUP;
	Sweep sweep = {session.store, session.entity, SESSION_LANE, sbmsg_sweep_stop_at_first, .wakeup = &wakeup, .session_id = session.id};

	if (!is_attended(session) && (sbmsg_sweep(&sweep) || wakeup.blocked))
		sbmsg_ticket_insert(session, NEVER);
}

static bool
snapshot_has_row(Session session, Subqueue subqueue, Snapshot snapshot)
{
	MessageScan scan;
	Message row;
	bool found;

	sbmsg_session_row_scan(&scan, session, subqueue, snapshot);
	found = sbmsg_message_scan_next(&scan, &row);
	sbmsg_message_scan_close(&scan);
	return found;
}

/* Any one snapshot shows a ticket or a lock for each session that has messages. */
int64
sbmsg_ticket_audit(Store *store, const Entity *entity)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "sbmsg audit session", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller;
	Session session = {store, entity};
	MessageScan scan;
	Message message;
	int64 forgotten = 0;

	sbmsg_message_scan_sessions(&scan, store, sbmsg_latest_snapshot(), MailboxOf(entity->id, SUBQUEUE_MAIN), NULL);
	caller = MemoryContextSwitchTo(scratch);
	while (sbmsg_message_scan_next(&scan, &message))
	{
		if (message.deferred || (session.id != NULL && sbmsg_message_has_session_id(&message, session.id)))
			continue;
		MemoryContextReset(scratch);
		session.id = sbmsg_message_session_id(&message);
		if (snapshot_has_row(session, SUBQUEUE_TICKET, sbmsg_message_scan_snapshot(&scan)) ||
			snapshot_has_row(session, SUBQUEUE_SESSION_LOCK, sbmsg_message_scan_snapshot(&scan)))
			continue;
		forgotten++;
		if (!XactReadOnly)
			sbmsg_ticket_insert(session, NEVER);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	sbmsg_message_scan_close(&scan);
	return forgotten;
}
