/*
 * counts.c
 *		Adds what each transaction has done to its entities' counts.
 */
#include "postgres.h"

#include "shmem/transaction.h"
#include "stats/counts.h"
#include "stats/quota.h"
#include "stats/shared_counts.h"
#include "storage/message.h"

/* Our part of a transaction's changes to an entity is an int64 for each counter. */
static Subject subject;

/* Returns the counts of an entry that the caller has locked. */
SharedCounts *
sbmsg_shared_counts(SharedEntity *shared)
{
	return sbmsg_shared_part(shared, &subject);
}

/* Returns a copy of an entity's counts. */
SharedCounts
sbmsg_counts_read(EntityId entity)
{
	SharedEntity *shared = sbmsg_shared_lock_to_read(entity);
	SharedCounts counts = {.last_received_at = NEVER};

	if (shared != NULL)
	{
		counts = *sbmsg_shared_counts(shared);
		sbmsg_shared_unlock(shared);
	}
	return counts;
}

/* Adds to one of an entity's counters when this transaction commits. */
void
sbmsg_counts_add(EntityId entity, Counter counter, int64 change)
{
	int64 *changes = sbmsg_pending_part(sbmsg_pending_for(entity), &subject);

	Assert(counter < NUM_GAUGES || change >= 0);
	changes[counter] += change;
}

/* Returns what this transaction has added to a counter so far. */
int64
sbmsg_counts_own_change(EntityId entity, Counter counter)
{
	int64 sum = 0;

	for (Pending *pending = sbmsg_pending_find(entity); pending != NULL;
		 pending = pending->shadowed)
		sum += ((const int64 *) sbmsg_pending_part(pending, &subject))[counter];
	return sum;
}

/* Notes that an entity has just been made, and so needs no first recount. */
void
sbmsg_counts_note_empty(EntityId entity)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);
	SharedCounts *counts = sbmsg_shared_counts(shared);

	counts->has_recount = true;
	counts->recount =
		(Recount){.oldest_at = NEVER, .valid_until = NEVER, .changes_before = counts->changes};
	sbmsg_quota_note_empty(shared);
	sbmsg_shared_unlock(shared);
}

/*
 * A row counts in the state that it was written in.  Time may have changed that since, as when a
 * lease has lapsed, but its removal must take away from the gauge that its writing added to.
 */
static void
count_version(const Message *message, int sign)
{
	EntityId entity = MailboxEntity(message->mailbox);
	Subqueue subqueue = sbmsg_message_subqueue(message);

	sbmsg_counts_add(entity, GAUGE_BYTES, (int64) sign * message->size);
	if (sbmsg_subqueue_has_messages(subqueue))
		sbmsg_counts_add(
			entity,
			sbmsg_counts_gauge_for(subqueue, sbmsg_state_as_written(message, DT_NOBEGIN).state),
			sign);
}

static void
version_added(Store *store, const Message *message)
{
	count_version(message, 1);
}

static void
version_removed(Store *store, const Message *message)
{
	count_version(message, -1);

	/* A lapse writes nothing, so it is counted by the write that does away with the old lease. */
	if (message->lease.nonce != 0 && sbmsg_message_subqueue(message) == SUBQUEUE_MAIN &&
		!sbmsg_message_is_locked(message, store->now))
		sbmsg_counts_add(MailboxEntity(message->mailbox), TOTAL_LAPSED, 1);
}

static void
create(SharedEntity *shared)
{
	sbmsg_shared_counts(shared)->last_received_at = NEVER;
}

static void
reset(SharedEntity *shared)
{
	SharedCounts *counts = sbmsg_shared_counts(shared);

	counts->has_recount = false;
	counts->recount_is_running = false;
	counts->next_recount_at = DT_NOBEGIN;
	counts->resets++;
}

static void
merge(void *outer, const void *inner)
{
	for (int counter = 0; counter < NUM_COUNTERS; counter++)
		((int64 *) outer)[counter] += ((const int64 *) inner)[counter];
}

/* Nobody hears how a prepared transaction ends, so it counts as if it will commit. */
static void
apply(SharedEntity *shared, Pending *pending, XactEvent event)
{
	const int64 *changes = sbmsg_pending_part(pending, &subject);
	SharedCounts *counts = sbmsg_shared_counts(shared);

	counts->changes++;
	if (event == XACT_EVENT_ABORT)
		return;
	merge(counts->sums, changes);
	if (changes[TOTAL_RECEIVED] > 0)
		counts->last_received_at = sbmsg_now();
}

/* Registers the subject, and has the gauges follow the message table. */
void
sbmsg_counts_init(void)
{
	static MessageObserver observer = {.version_added = version_added,
									   .version_removed = version_removed};

	subject = (Subject){
		.shared_size = sizeof(SharedCounts),
		.create = create,
		.reset = reset,
		.pending_size = NUM_COUNTERS * sizeof(int64),
		.merge = merge,
		.apply = apply,
	};
	sbmsg_subject_register(&subject);
	sbmsg_message_observe(&observer);
}
