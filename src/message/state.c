/*
 * state.c
 *		A message as it now stands: its row, its rolled-back deliveries and its session's lock.
 */
#include "postgres.h"

#include "access/xact.h"

#include "message/lease.h"
#include "message/state.h"
#include "storage/row_state.h"

/* When a delivery that was rolled back may be tried again. */
TimestampTz
sbmsg_state_retry_time(const LedgerEntry *entry)
{
	return entry->returned_at + entry->pause;
}

/*
 * Brings a message's delivery count and retry delay up to date with rollbacks.
 * Returns true if its latest delivery was rolled back.
 */
bool
sbmsg_state_add_rollbacks(const Entity *entity, Message *message, LedgerEntry *seen)
{
	if (sbmsg_message_subqueue(message) != SUBQUEUE_MAIN)
		return false;
	if (!sbmsg_ledger_read(entity, message, seen))
		return message->lease.was_rolled_back;
	message->delivery_count = Max(message->delivery_count, seen->delivery_count);

	/* A rollback may have restored an earlier lease, whose own retry delay must end too. */
	if (seen->pause != 0 && (message->available_at == NEVER || message->available_at < sbmsg_state_retry_time(seen)))
		message->available_at = sbmsg_state_retry_time(seen);
	return true;
}

/* Finds a lock's row, if it has not lapsed for this transaction. */
bool
sbmsg_state_find_session_lock(MessageLookup *lookup, const Entity *entity, int64 lock_number, Message *row)
{
	Store *store = lookup->store;

	return sbmsg_lookup_find(lookup, MailboxOf(entity->id, SUBQUEUE_SESSION_LOCK), lock_number, row) &&
		   (sbmsg_message_is_locked(row, sbmsg_now()) || sbmsg_row_is_pinned(store, row->tid, TransactionIdIsCurrentTransactionId));
}

/* When a lock ends, which may be past if we have it pinned; NEVER if it is lost. */
TimestampTz
sbmsg_state_session_lock_end(Store *store, const Entity *entity, int64 lock_number)
{
	MessageLookup lookup;
	Message row;
	TimestampTz end;

	sbmsg_lookup_open(&lookup, store);
	end = sbmsg_state_find_session_lock(&lookup, entity, lock_number, &row) ? row.lease.until : NEVER;
	sbmsg_lookup_close(&lookup);
	return end;
}

/* Adds what the row does not say: its session lock's end, and rolled-back deliveries. */
void
sbmsg_state_bring_up_to_date(Store *store, const Entity *entity, Message *message)
{
	LedgerEntry seen;

	if (message->lease.session_lock != 0)
	{
		message->lease.until = sbmsg_state_session_lock_end(store, entity, message->lease.session_lock);
		if (message->lease.until == NEVER)
			sbmsg_lease_clear(message);
	}
	if (!sbmsg_is_replica())
		sbmsg_state_add_rollbacks(entity, message, &seen);
}
