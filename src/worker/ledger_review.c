/*
 * ledger_review.c
 *		Does for good what receivers that roll back can only do for a moment.
 */
#include "postgres.h"

#include "maintenance/retire.h"
#include "message/state.h"
#include "schedule/database.h"
#include "shmem/xid.h"
#include "storage/cache.h"
#include "storage/lookup.h"
#include "worker/ledger_review.h"
#include "worker/progress.h"

/* Retires the entry's message if it is spent.  Returns false to be tried again. */
static bool
review_entry(MessageLookup *lookup, const LedgerEntry *entry)
{
	Store *store = lookup->store;
	const Entity *entity = sbmsg_entity_by_id(store, MailboxEntity(entry->mailbox));
	Retirement retirement;
	LedgerEntry seen;
	Message row;
	Message recalled;
	bool counts;

	if (sbmsg_xid_is_running(entry->claimant))
		return false;

	/* The claimant may have activated the message, and rolled that back too. */
	if (entity != NULL && sbmsg_lookup_find(lookup, MailboxOf(entity->id, SUBQUEUE_SCHEDULED), entry->key.id, &row))
		return false;
	if (entity == NULL || !sbmsg_lookup_find(lookup, entry->mailbox, entry->sequence_number, &row))
	{
		sbmsg_ledger_discard(entry);
		return true;
	}

	recalled = row;
	counts = sbmsg_state_add_rollbacks(entity, &recalled, &seen);
	retirement = sbmsg_message_is_locked(&row, store->now) ? RETIRE_NOT : sbmsg_retire_cause(entity, &recalled, store->now);

	/* The entry outlives the move, which may yet fail; the next review ends it. */
	if (retirement != RETIRE_NOT)
	{
		sbmsg_retire_message(store, entity, &row, recalled, retirement, ON_CONFLICT_SKIP);
		return false;
	}
	if (!counts)
		sbmsg_ledger_discard(entry);
	return true;
}

/* Takes the reported entries of one entity, or all entries if that is zero. */
static TimestampTz
review_ledger(Store *store, EntityId entity)
{
	List *entries = sbmsg_ledger_list(entity != 0);
	TimestampTz again = NEVER;
	MessageLookup lookup;
	ListCell *cell;

	sbmsg_lookup_open(&lookup, store);
	foreach(cell, entries)
	{
		const LedgerEntry *entry = lfirst(cell);

		if ((entity == 0 || MailboxEntity(entry->mailbox) == entity) && !review_entry(&lookup, entry))
			again = store->now + TASK_BLOCKED_DELAY;
	}
	sbmsg_lookup_close(&lookup);
	return again;
}

/* Reviews the entries that receivers have reported, one entity in each task. */
TaskResult
sbmsg_ledger_review_reported(Store *store, Task *task)
{
	List *entities = sbmsg_ledger_reported_entities();
	EntityId first = task->position.entity;
	ListCell *cell;

	foreach(cell, entities)
	{
		EntityId id = *(EntityId *) lfirst(cell);

		if (id < first)
			continue;
		sbmsg_progress_set_entity(store, task, id);
		if (review_ledger(store, id) != NEVER)
			sbmsg_schedule_task(TASK_LEDGER, store->now + TASK_BLOCKED_DELAY);
		if (cell != list_last_cell(entities))
		{
			task->position.entity++;
			return sbmsg_task_more();
		}
	}
	return sbmsg_task_done(NEVER);
}

/* Frees the entries of messages that went by other ways than a delivery. */
TaskResult
sbmsg_ledger_review_all(Store *store, Task *task)
{
	return sbmsg_task_done(review_ledger(store, 0));
}
