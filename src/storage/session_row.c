/*
 * session_row.c
 *		The rows that stand for a session: its tickets, its lock and its state.
 *
 * They live in the message table, in subqueues of their own, so lanes, waiters, quotas, dumps and
 * drops treat them like messages.  A ticket is the session's place in the line of those to be
 * accepted.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/builtins.h"

#include "storage/message_scan.h"
#include "storage/row_state.h"
#include "storage/sequence.h"
#include "storage/session_row.h"

/* Begins a scan of a session's tickets, locks or states, newest first. */
void
sbmsg_session_row_scan(MessageScan *scan, Session session, Subqueue subqueue, Snapshot snapshot)
{
	sbmsg_message_scan_session_backward(scan, session.store, snapshot,
										MailboxOf(session.entity->id, subqueue), session.id);
}

/*
 * A renewal that commits during a scan can hide both versions of its row, so we look that up by
 * number.
 */
static void
look_for_successor(SessionRow *latest, Session session, MailboxId mailbox, int64 number)
{
	sbmsg_lookup_open(&latest->lookup, session.store);
	latest->lookup_is_open = true;
	latest->exists = sbmsg_lookup_find(&latest->lookup, mailbox, number, &latest->row);
}

/*
 * Finds a session's latest ticket, lock or state, committed or not.  Close the result when done
 * with it.
 *
 * Each new lock or state has a higher number than the last.  So we scan backward, and stop at the
 * first number that was ever committed, without passing the dead rows of all the earlier ones.
 * That may overlook an older ticket, and then the caller at worst adds another.
 */
void
sbmsg_session_row_open(SessionRow *latest, Session session, Subqueue subqueue)
{
	Message *row = &latest->row;
	int64 dead_number = 0;
	bool was_deleted = false;

	*latest = (SessionRow){0};
	sbmsg_session_row_scan(&latest->scan, session, subqueue,
						   sbmsg_row_any_state_snapshot(session.store, &latest->any_state));
	while (sbmsg_message_scan_next(&latest->scan, row) && row->sequence_number >= dead_number)
	{
		RowState state = sbmsg_message_scan_row_state(&latest->scan);

		/*
		 * Another sender's uncommitted ticket may yet roll back, so each sender needs one of its
		 * own.
		 */
		if (state.fate == HEAPTUPLE_DEAD ||
			(subqueue == SUBQUEUE_TICKET && state.fate == HEAPTUPLE_INSERT_IN_PROGRESS &&
			 !row->is_own))
			continue;
		if (state.fate == HEAPTUPLE_RECENTLY_DEAD ||
			TransactionIdIsCurrentTransactionId(state.deleter))
		{
			dead_number = row->sequence_number;
			was_deleted |= !state.was_updated;
			continue;
		}
		latest->exists = true;
		latest->in_progress_xid =
			state.fate == HEAPTUPLE_INSERT_IN_PROGRESS && !row->is_own ? state.xmin : state.deleter;
		return;
	}
	if (dead_number != 0 && !was_deleted)
		look_for_successor(latest, session, MailboxOf(session.entity->id, subqueue), dead_number);
}

/* Ends the scans that found a session's row.  The row's pointers are not good afterwards. */
void
sbmsg_session_row_close(SessionRow *latest)
{
	if (latest->lookup_is_open)
		sbmsg_lookup_close(&latest->lookup);
	sbmsg_message_scan_close(&latest->scan);
}

/* Returns the key under whose lock a session's lock and state are written; see key_lock.h. */
RowKey
sbmsg_session_key(Session session)
{
	return (RowKey){TABLE_MESSAGE, session.entity->id, text_to_cstring(session.id)};
}

/*
 * Returns a new ticket, lock or state for the caller to fill in and insert.  For a lock or state
 * the caller must hold the session's key lock, so that the order of their numbers is that of their
 * lives.
 */
Message
sbmsg_session_row_new(Session session, Subqueue subqueue)
{
	int64 number = sbmsg_sequence_next_number();

	Assert(subqueue == SUBQUEUE_TICKET ||
		   sbmsg_key_is_locked(session.store, sbmsg_session_key(session)));
	return (Message){
		.mailbox = MailboxOf(session.entity->id, subqueue),
		.sequence_number = number,
		.enqueued_sequence_number = number,
		.enqueued_at = session.store->now,
		.available_at = NEVER,
		.expires_at = NEVER,
		.scheduled_at = NEVER,
		.has_session = true,
		.content = {.fields[FIELD_SESSION_ID] = session.id, .body = cstring_to_text("")},
	};
}

/*
 * Locks a session's key.  Hold it from looking for a lock or state until the new one is inserted.
 */
LOCKTAG
sbmsg_session_key_lock(Session session)
{
	return sbmsg_key_lock(session.store, sbmsg_session_key(session));
}
