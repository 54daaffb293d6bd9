/*
 * ticket.c
 *		Keeps each session that has messages in the line of those to be accepted.
 *
 * The invariant is that a session with a message that is not deferred has a ticket or a lock.  A
 * sender stores its message, and then adds a ticket unless it sees such a row that nobody is
 * deleting.  Whoever deletes such a row does that first, and then looks for messages, committed or
 * not.  So of any two, at least one sees what the other did, and neither waits.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "lane/sweep.h"
#include "message/state.h"
#include "session/ticket.h"
#include "storage/lane_scan.h"
#include "storage/message.h"
#include "storage/message_scan.h"

/* Finding a session's next rows takes a few index probes, each worth reading several rows. */
#define AUDIT_SESSION_COST 20

/*
 * Finds the session's latest row in that subqueue, whose pointers must not be used.  Returns false
 * if there is none, or if another transaction may be about to take it away.
 */
static bool
find_undisputed_row(Session session, Subqueue subqueue, Message *row)
{
	SessionRow latest;

	sbmsg_session_row_open(&latest, session, subqueue);
	sbmsg_session_row_close(&latest);

	/* Of a row that was found by number, we do not know whether somebody is deleting it. */
	*row = latest.row;
	return latest.exists && !TransactionIdIsValid(latest.in_progress_xid) && !latest.lookup_is_open;
}

static SweepAction
note_delay(Sweep *sweep, Message *row)
{
	Message current = *row;
	LedgerEntry seen;

	sbmsg_state_add_rollbacks(sweep->entity, &current, &seen);
	*(TimestampTz *) sweep->state = current.available_at;
	return SWEEP_STOP;
}

/*
 * Will accepts come to the ticket as soon as its session has something to receive?  They jump over
 * one that they have postponed as useless.  And a ticket's timer is right only while the session's
 * first message waits as long, which it no longer does once it has been purged or rescheduled.
 */
static bool
is_good_ticket(Session session, const Message *ticket)
{
	TimestampTz delayed_until = NEVER;

	if (sbmsg_sweep_is_postponed(session.entity->id, READY_LANE(SUBQUEUE_TICKET),
								 ticket->sequence_number))
		return false;
	if (ticket->available_at == NEVER || ticket->available_at <= session.store->now)
		return true;
	sbmsg_sweep(&(Sweep){session.store, session.entity, SESSION_LANE, note_delay, &delayed_until,
						 .session_id = session.id});
	return delayed_until != NEVER && delayed_until >= ticket->available_at;
}

static bool
has_ticket_or_lock(Session session)
{
	Message row;

	return (find_undisputed_row(session, SUBQUEUE_TICKET, &row) && is_good_ticket(session, &row)) ||
		   find_undisputed_row(session, SUBQUEUE_SESSION_LOCK, &row);
}

/*
 * Puts the session at the end of the line, and lets nobody take it before that time, which is NEVER
 * for a ticket that is good at once.  A session may have more than one ticket.
 */
void
sbmsg_ticket_insert(Session session, TimestampTz not_before)
{
	Message ticket = sbmsg_session_row_new(session, SUBQUEUE_TICKET);

	Assert(session.entity->requires_session);
	ticket.available_at = not_before;
	sbmsg_message_insert(session.store, session.entity, &ticket);
}

/*
 * Deletes a session's tickets, without waiting.  The caller must have the session's lock, or go on
 * to call sbmsg_ticket_after_removal().
 *
 * A busy session leaves a long row of dead tickets, so we go backward and stop at the first of
 * them.  A live one that this overlooks is deleted by the accept that meets it.
 */
void
sbmsg_ticket_remove_all(Session session)
{
	SnapshotData any_state;
	MessageScan scan;
	Message ticket;

	sbmsg_session_row_scan(&scan, session, SUBQUEUE_TICKET,
						   sbmsg_row_any_state_snapshot(session.store, &any_state));
	while (sbmsg_message_scan_next(&scan, &ticket))
	{
		RowState state = sbmsg_message_scan_row_state(&scan);

		if (state.fate == HEAPTUPLE_RECENTLY_DEAD ||
			TransactionIdIsCurrentTransactionId(state.deleter))
			break;
		if (state.fate == HEAPTUPLE_LIVE ||
			(state.fate == HEAPTUPLE_INSERT_IN_PROGRESS && ticket.is_own))
			sbmsg_message_delete(session.store, session.entity, &ticket, ON_CONFLICT_SKIP);
	}
	sbmsg_message_scan_close(&scan);
}

/* Keeps the invariant after a message has joined a session. */
static void
ensure_ticket(Store *store, const Entity *entity, const Message *message)
{
	Session session = {store, entity, sbmsg_message_session_id(message)};

	if (!has_ticket_or_lock(session))
		sbmsg_ticket_insert(session, NEVER);
}

/* Has the tickets follow the message table.  Call while the library is being loaded. */
void
sbmsg_ticket_init(void)
{
	static MessageObserver observer = {.joined_session = ensure_ticket};

	sbmsg_message_observe(&observer);
}

/* Keeps the invariant after the caller has deleted a ticket or a lock of the session. */
void
sbmsg_ticket_after_removal(Session session)
{
	NextWakeup wakeup = NO_WAKEUP;
	Sweep sweep = {session.store,	  session.entity,
				   SESSION_LANE,	  sbmsg_sweep_stop_at_first,
				   .wakeup = &wakeup, .session_id = session.id};

	if (!has_ticket_or_lock(session) && (sbmsg_sweep(&sweep) || wakeup.blocked))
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

/*
 * Moves the position on to the next session that has rows, dead or alive.  Returns false at the
 * end.
 */
static bool
advance_to_next_session(Store *store, const Entity *entity, TicketAuditPosition *position)
{
	SnapshotData any_state;
	MessageScan scan;
	Message message;
	bool found;

	sbmsg_message_scan_sessions(&scan, store, sbmsg_row_any_state_snapshot(store, &any_state),
								MailboxOf(entity->id, SUBQUEUE_MAIN),
								position->has_begun ? position->session_id : NULL);
	found = sbmsg_message_scan_next(&scan, &message);
	if (found)
	{
		char *id = text_to_cstring(sbmsg_message_session_id(&message));

		if (strlcpy(position->session_id, id, sizeof(position->session_id)) >=
			sizeof(position->session_id))
			elog(ERROR, "a session id in \"%s\" is longer than any that can be sent", entity->path);
		position->has_begun = true;
	}
	sbmsg_message_scan_close(&scan);
	return found;
}

/*
 * Does the active snapshot show a message that waits in the session, from *next_number on?  Sets
 * that to where to go on if the budget has run out first, and otherwise to zero.
 */
static bool
find_waiting_message(Session session, int64 *next_number, int *budget)
{
	int64 from_number = *next_number;
	bool found = false;
	LaneScan scan;
	LaneScanItem item;
	LaneKey key;
	Message message;

	*next_number = 0;
	sbmsg_lane_scan_open(&scan, session.store, ORDER_BY_NUMBER_IN_SESSION,
						 MailboxOf(session.entity->id, SUBQUEUE_MAIN), session.id);
	sbmsg_lane_scan_seek(&scan, (LaneKey){0, from_number}, (LaneKey){0, PG_INT64_MAX});
	while (!found && (item = sbmsg_lane_scan_next(&scan, &key, &message)) != LANE_SCAN_END)
	{
		if (--*budget < 0 && key.number > from_number)
		{
			*next_number = key.number;
			break;
		}
		found = item == LANE_SCAN_ROW && !message.deferred &&
				sbmsg_lane_scan_row_is_visible(&scan, GetActiveSnapshot());
	}
	sbmsg_lane_scan_close(&scan);
	return found;
}

/*
 * Does the session at the position break the invariant?  A look at the latest state clears most
 * sessions cheaply.  But that look can fall between two writes of a transaction that is in
 * progress, so only a snapshot, which shows all of them or none, can show a fault.
 */
static bool
lacks_ticket(Session session, TicketAuditPosition *position, int *budget)
{
	if (position->next_number == 0 && has_ticket_or_lock(session))
		return false;
	return find_waiting_message(session, &position->next_number, budget) &&
		   !snapshot_has_row(session, SUBQUEUE_TICKET, GetActiveSnapshot()) &&
		   !snapshot_has_row(session, SUBQUEUE_SESSION_LOCK, GetActiveSnapshot());
}

/*
 * Checks the invariant for the entity's sessions, in order of id, as a task.  Adds to *lost the
 * number of those that lack a ticket, and gives them one unless the transaction is read-only.
 */
TaskResult
sbmsg_ticket_audit(Store *store, const Entity *entity, TicketAuditPosition *position, int *budget,
				   int64 *lost)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "sbmsg ticket audit", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller;
	bool has_session;

	Assert(entity->requires_session);
	PushActiveSnapshot(sbmsg_store_latest_snapshot());
	caller = MemoryContextSwitchTo(scratch);
	while ((has_session =
				position->next_number != 0 || advance_to_next_session(store, entity, position)))
	{
		Session session = {store, entity, cstring_to_text(position->session_id)};

		*budget -= AUDIT_SESSION_COST;
		if (lacks_ticket(session, position, budget))
		{
			++*lost;
			*budget -= TASK_WRITE_COST;
			if (!XactReadOnly)
				sbmsg_ticket_insert(session, NEVER);
		}
		if (*budget <= 0)
			break;
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	PopActiveSnapshot();
	return has_session ? sbmsg_task_more() : sbmsg_task_done(NEVER);
}
