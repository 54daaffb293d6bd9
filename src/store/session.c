/*
 * session.c
 *		The rows that stand for a session: its tickets, its lock and its state.
 *
 * They live in the message table, in subqueues of their own, so lanes, waiters,
 * quotas, dumps and drops treat them like messages.  A ticket is the session's
 * place in the line of those to be accepted.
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

#include "store/row_state.h"
#include "store/session.h"
#include "store/sweep.h"

/* More conditions may follow, on the session lock and the sequence number. */
void
sbmsg_session_cursor_open(IndexCursor *cursor, Session session, Subqueue subqueue, Snapshot snapshot)
{
	sbmsg_cursor_open(cursor, session.store, INDEX_MESSAGE_SESSION, snapshot);
	sbmsg_cursor_where(cursor, 1, BTEqualStrategyNumber, MailboxOf(session.entity->id, subqueue));
	sbmsg_cursor_where_text(cursor, 2, text_to_cstring(session.id));
}

/* A renewal that commits during a scan can hide both versions of its row. */
static void
look_for_successor(SessionRow *latest, Session session, MailboxId mailbox, int64 number)
{
	sbmsg_finder_open(&latest->finder, session.store);
	latest->finder_is_open = true;
	latest->exists = sbmsg_finder_find(&latest->finder, mailbox, number, &latest->row);
}

/*
 * Each new lock or state has a higher number than the last, so we scan backward,
 * and stop at the first number that was ever committed.  The dead rows of all
 * earlier ones cost nothing.  An older ticket may be overlooked, harmlessly.
 */
void
sbmsg_session_row_open(SessionRow *latest, Session session, Subqueue subqueue)
{
	Message *row = &latest->row;
	int64 dead_number = 0;
	bool was_deleted = false;

	*latest = (SessionRow){0};
	sbmsg_session_cursor_open(&latest->cursor, session, subqueue, sbmsg_any_state_snapshot(session.store, &latest->any_state));
	latest->cursor.direction = BackwardScanDirection;
	while (sbmsg_message_next(&latest->cursor, row) && row->sequence_number >= dead_number)
	{
		RowState state = sbmsg_row_state(latest->cursor.row);

		/* Senders side by side each look for a ticket of their own. */
		if (state.fate == HEAPTUPLE_DEAD ||
			(subqueue == SUBQUEUE_TICKET && state.fate == HEAPTUPLE_INSERT_IN_PROGRESS && !row->is_own))
			continue;
		if (state.fate == HEAPTUPLE_RECENTLY_DEAD || TransactionIdIsCurrentTransactionId(state.deleter))
		{
			dead_number = row->sequence_number;
			was_deleted |= !state.was_updated;
			continue;
		}
		latest->exists = true;
		latest->decider = state.fate == HEAPTUPLE_INSERT_IN_PROGRESS && !row->is_own ? state.xmin : state.deleter;
		return;
	}
	if (dead_number != 0 && !was_deleted)
		look_for_successor(latest, session, MailboxOf(session.entity->id, subqueue), dead_number);
}

void
sbmsg_session_row_close(SessionRow *latest)
{
	if (latest->finder_is_open)
		sbmsg_finder_close(&latest->finder);
	sbmsg_cursor_close(&latest->cursor);
}

Message
sbmsg_session_row_new(Session session, Subqueue subqueue)
{
	int64 number = sbmsg_store_next_number();

	return (Message){
		.mailbox = MailboxOf(session.entity->id, subqueue),
		.sequence_number = number,
		.enqueued_sequence_number = number,
		.enqueued_at = session.store->now,
		.available_at = NEVER,
		.expires_at = NEVER,
		.scheduled_at = NEVER,
		.has_session = true,
		.content = {.fields[FIELD_SESSION_ID] = session.id, .body = cstring_to_text("")}};
}

/* Held from looking for a lock or state until the new one is numbered and inserted. */
LOCKTAG
sbmsg_session_key_lock(Session session)
{
	return sbmsg_key_lock(session.store, TABLE_MESSAGE, session.entity->id, text_to_cstring(session.id));
}

static bool
has_undisputed_row(Session session, Subqueue subqueue)
{
	SessionRow latest;

	sbmsg_session_row_open(&latest, session, subqueue);
	sbmsg_session_row_close(&latest);

	/* The finder does not tell whether somebody is deleting the row. */
	return latest.exists && !TransactionIdIsValid(latest.decider) && !latest.finder_is_open;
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
sbmsg_tickets_remove(Session session)
{
	SnapshotData any_state;
	IndexCursor cursor;
	Message ticket;

	sbmsg_session_cursor_open(&cursor, session, SUBQUEUE_TICKET, sbmsg_any_state_snapshot(session.store, &any_state));
	cursor.direction = BackwardScanDirection;
	while (sbmsg_message_next(&cursor, &ticket))
	{
		RowState state = sbmsg_row_state(cursor.row);

		if (state.fate == HEAPTUPLE_RECENTLY_DEAD || TransactionIdIsCurrentTransactionId(state.deleter))
			break;
		if (state.fate == HEAPTUPLE_LIVE || (state.fate == HEAPTUPLE_INSERT_IN_PROGRESS && ticket.is_own))
			sbmsg_message_delete(session.store, session.entity, &ticket, ON_CONFLICT_SKIP);
	}
	sbmsg_cursor_close(&cursor);
}

/* Call after putting any message into a main subqueue. */
void
sbmsg_session_after_arrival(Store *store, const Entity *entity, const Message *message)
{
	Session session = {store, entity};

	if (!sbmsg_message_is_in_session(message))
		return;
	session.id = sbmsg_message_session_id(message);
	if (!is_attended(session))
		sbmsg_ticket_insert(session, NEVER);
}

/* Call after deleting a ticket or a lock. */
void
sbmsg_session_after_removal(Session session)
{
	Outlook outlook = EMPTY_OUTLOOK;
	Sweep sweep = {session.store, session.entity, SESSION_LANE, sbmsg_stop_at_first, .outlook = &outlook, .session_id = session.id};

	if (!is_attended(session) && (sbmsg_sweep(&sweep) || outlook.blocked))
		sbmsg_ticket_insert(session, NEVER);
}
