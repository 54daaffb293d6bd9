/*
 * state.c
 *		A message as it now stands: its row, its rolled-back deliveries and its session's lock.
 *
 * A lapse and a rollback write nothing, so a row alone does not say what state its message is in.
 * Peeks, purges, the views and the counts all ask sbmsg_state_current(), and so agree.
 */
#include "postgres.h"

#include "storage/procarray.h"

#include "message/lease.h"
#include "message/state.h"
#include "storage/catalog.h"
#include "storage/lookup.h"
#include "storage/row_state.h"

const char *const sbmsg_state_names[NUM_MESSAGE_STATES] = {
	[MESSAGE_ACTIVE] = "active",
	[MESSAGE_LOCKED] = "locked",
	[MESSAGE_SCHEDULED] = "scheduled",
	[MESSAGE_DEFERRED] = "deferred",
};

/* Returns when a delivery that was rolled back may be tried again. */
static TimestampTz
retry_time(const LedgerEntry *entry)
{
	return entry->returned_at + entry->pause;
}

/*
 * Brings the delivery count and retry delay of a copy of a row up to date with rollbacks, and
 * returns true if its latest delivery was rolled back.  For a message of a main subqueue, "seen" is
 * set to the ledger's entry, which a claim of the message needs.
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
	if (seen->pause != 0 &&
		(message->available_at == NEVER || message->available_at < retry_time(seen)))
		message->available_at = retry_time(seen);
	return true;
}

/*
 * Returns when a session's lock ends, or NEVER if it has ended or lapsed.  A lock that any open
 * transaction has pinned cannot lapse, so the time may be past.
 */
static TimestampTz
session_lock_end(Store *store, const Entity *entity, int64 lock_number, TimestampTz now)
{
	TimestampTz end = NEVER;
	MessageLookup lookup;
	Message lock;

	sbmsg_lookup_open(&lookup, store);
	if (sbmsg_lookup_find(&lookup, MailboxOf(entity->id, SUBQUEUE_SESSION_LOCK), lock_number,
						  &lock) &&
		(sbmsg_message_is_locked(&lock, now) ||
		 sbmsg_row_is_pinned(store, lock.tid, TransactionIdIsInProgress)))
		end = lock.lease.until;
	sbmsg_lookup_close(&lookup);
	return end;
}

/*
 * Returns the status that a message's own fields give at that time.  That is the whole truth only
 * for a message that this call has just written; for a stored row, use sbmsg_state_current().
 */
MessageStatus
sbmsg_state_as_written(const Message *message, TimestampTz now)
{
	bool has_delay = message->available_at != NEVER;
	MessageStatus status = {
		.state = MESSAGE_ACTIVE,
		.delivery_count = message->delivery_count,
		.locked_until = NEVER,
		.available_at =
			message->deferred ? NEVER : (has_delay ? message->available_at : message->enqueued_at),
		.valid_until = NEVER,
	};

	if (sbmsg_message_is_locked(message, now))
	{
		status.state = MESSAGE_LOCKED;
		status.locked_until = status.valid_until = message->lease.until;
		status.locked_by = message->lease.pid;
		status.available_at = Max(status.available_at, message->lease.until);
	}
	else if (message->deferred)
		status.state = MESSAGE_DEFERRED;
	else if (sbmsg_message_subqueue(message) == SUBQUEUE_SCHEDULED)
		status.state = MESSAGE_SCHEDULED;
	else if (has_delay && message->available_at > now)
	{
		status.state = MESSAGE_SCHEDULED;
		status.valid_until = message->available_at;
	}
	return status;
}

/*
 * Returns how a stored row of the entity stands at that time.  The row may be a session's lock,
 * which is "locked" for exactly as long as the messages that were leased under it are.
 */
MessageStatus
sbmsg_state_current(Store *store, const Entity *entity, const Message *row, TimestampTz now)
{
	Message message = *row;
	LedgerEntry seen;

	Assert(MailboxEntity(row->mailbox) == entity->id);
	if (sbmsg_message_subqueue(row) == SUBQUEUE_SESSION_LOCK)
		message.lease.session_lock = row->sequence_number;
	if (message.lease.session_lock != 0)
	{
		message.lease.until = session_lock_end(store, entity, message.lease.session_lock, now);
		if (message.lease.until == NEVER)
			sbmsg_lease_clear(&message);
	}

	/* The ledger is in the primary's shared memory, so a replica knows of no rollback. */
	if (!sbmsg_catalog_is_replica())
		sbmsg_state_add_rollbacks(entity, &message, &seen);
	return sbmsg_state_as_written(&message, now);
}
