/*
 * rollbacks.c
 *		The worker's review of an entity's ledger.
 *
 * A receiver that rolls back undoes its own writes too, so only the worker can retire a message
 * for certain when a rollback has used up its deliveries.  The worker also keeps the ledger small:
 * it moves counts from there to the rows, and discards the entries that tell nothing any more.
 *
 * Our own transaction may yet fail, so it never discards the entry of a row that it writes.  The
 * next task comes back to that entry, and finds it void.
 */
#include "postgres.h"

#include "storage/procarray.h"
#include "utils/memutils.h"

#include "maintenance/retire.h"
#include "maintenance/rollbacks.h"
#include "message/lease.h"
#include "message/ledger.h"
#include "message/state.h"
#include "shmem/area.h"
#include "storage/lookup.h"
#include "storage/message.h"

/* An entry costs two look-ups, and one that finds nothing is made twice. */
#define LOOKUP_COST 3

/* Writes a message's rolled-back delivery to its row.  Returns false if another has the row. */
static bool
count_in_row(Store *store, const Entity *entity, const Message *row, Message current)
{
	TimestampTz retry_at = current.available_at;

	sbmsg_lease_clear(&current);
	current.lease.was_rolled_back = true;
	if (!current.deferred && retry_at > store->now)
		current.available_at = retry_at;
	if (!sbmsg_message_update(store, entity, row, &current, ON_CONFLICT_SKIP))
		return false;
	sbmsg_ledger_keep_later_delivery(entity, &current);
	return true;
}

/*
 * A write hides a row from receivers until we commit, and a later message could overtake it.  The
 * first entries are of the messages that receivers want next, so these stay while there is room.
 */
static bool
may_keep_another(const LedgerReview *review)
{
	return review->kept < LEDGER_KEPT_ROLLBACKS && !sbmsg_area_is_nearly_full();
}

/* Does what one entry calls for.  Returns true if that was to write the message's row. */
static bool
review_entry(MessageLookup *lookup, const Entity *entity, LedgerReview *review,
			 const LedgerEntry *entry)
{
	Store *store = lookup->store;
	Retirement retirement;
	LedgerEntry seen;
	Message row;
	Message current;
	bool counts;
	bool is_written;

	/*
	 * A transaction can receive a message that it has sent itself, and roll back only the receive.
	 * Until it ends we cannot see that row, and must not take it for gone.
	 */
	if (TransactionIdIsValid(entry->row_writer) && TransactionIdIsInProgress(entry->row_writer))
	{
		review->is_blocked = true;
		return false;
	}

	/* The claimant may have activated the message, and rolled that back too. */
	if (sbmsg_lookup_find(lookup, MailboxOf(entity->id, SUBQUEUE_SCHEDULED), entry->identity, &row))
	{
		review->is_blocked = true;
		return false;
	}
	if (!sbmsg_lookup_find(lookup, MailboxOf(entity->id, SUBQUEUE_MAIN), entry->sequence_number,
						   &row))
	{
		sbmsg_ledger_discard(entity->id, entry);
		return false;
	}

	/* A receiver may be trying to claim the message, and will put our entry back if it fails. */
	counts = sbmsg_ledger_read(entity, &row, &seen);
	if (seen.returned_at == NEVER)
	{
		review->is_blocked = true;
		return false;
	}
	current = row;
	sbmsg_state_add_rollbacks(entity, &current, &seen);
	retirement = sbmsg_retire_cause(entity, &current, store->now);

	if (sbmsg_message_is_locked(&row, store->now) || (retirement == RETIRE_NOT && !counts))
	{
		if (!counts)
			sbmsg_ledger_discard(entity->id, entry);
		return false;
	}
	if (retirement != RETIRE_NOT)
		is_written =
			sbmsg_retire_message(store, entity, &row, current, retirement, ON_CONFLICT_SKIP);
	else if (!may_keep_another(review))
		is_written = count_in_row(store, entity, &row, current);
	else
	{
		review->kept++;
		return false;
	}
	review->is_blocked |= !is_written;
	return is_written;
}

/*
 * Goes on with the review of an entity's ledger, if one is due.  This is a task of the worker;
 * see schedule/task.h.  Call it at most once in a transaction, and before that has written any of
 * the entity's messages: it would take such a write for committed.
 */
TaskResult
sbmsg_rollbacks_review(Store *store, const Entity *entity, int *budget)
{
	TimestampTz due;
	LedgerReview review = sbmsg_ledger_review_resume(entity->id, store->now, &due);
	LedgerReview at_first_write = {0};
	MemoryContext scratch;
	MemoryContext caller;
	MessageLookup lookup;
	LedgerEntry entry;

	if (!review.is_under_way)
		return sbmsg_task_done(due);

	scratch = AllocSetContextCreate(CurrentMemoryContext, "sbmsg review", ALLOCSET_DEFAULT_SIZES);
	sbmsg_lookup_open(&lookup, store);
	caller = MemoryContextSwitchTo(scratch);
	while (sbmsg_ledger_review_next(entity->id, &review, budget, &entry))
	{
		*budget -= LOOKUP_COST;
		if (review_entry(&lookup, entity, &review, &entry))
		{
			*budget -= TASK_WRITE_COST;
			if (!at_first_write.is_under_way)
			{
				at_first_write = review;
				at_first_write.next = entry.identity;
			}

			/* A dead letter that is forwarded to a topic may make thousands of copies. */
			sbmsg_message_write_gathered(store);
			if (store->insert_limit != 0 && store->inserted >= store->insert_limit)
				*budget = 0;
		}
		MemoryContextReset(scratch);
		if (*budget <= 0)
			break;
	}
	MemoryContextSwitchTo(caller);
	sbmsg_lookup_close(&lookup);
	MemoryContextDelete(scratch);
	return sbmsg_ledger_review_pause(
		entity->id, at_first_write.is_under_way ? at_first_write : review, store->now);
}
