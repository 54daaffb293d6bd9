/*
 * recount.c
 *		Counts an entity's messages by reading them.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "message/state.h"
#include "schedule/entity.h"
#include "shmem/transaction.h"
#include "stats/recount.h"
#include "stats/tally.h"
#include "storage/catalog.h"

/* The worker spends at most one part in this on counting an entity, and on all. */
#define ENTITY_TIME_SHARE 50
#define WORKER_TIME_SHARE 10

/*
 * A count in slices is discarded if the gauges have moved by more than one part in this during it.
 */
#define MAX_DRIFT 32

typedef struct Counting
{
	const Entity *entity;
	Recount *recount;
} Counting;

static void
count_message(Tally *tally, Message *message)
{
	Recount *recount = ((Counting *) tally->sums)->recount;
	const Entity *entity = ((Counting *) tally->sums)->entity;
	Store *store = tally->store;
	Subqueue subqueue = sbmsg_message_subqueue(message);
	MessageStatus status;

	recount->gauges[GAUGE_BYTES] += message->size;
	if (!sbmsg_subqueue_has_messages(subqueue))
		return;
	status = sbmsg_state_current(store, entity, message, store->now);
	recount->gauges[sbmsg_counts_gauge_for(subqueue, status.state)]++;
	if (subqueue == SUBQUEUE_MAIN)
		recount->valid_until = Min(recount->valid_until, status.valid_until);
	if (sbmsg_recount_waits_its_turn(message) && recount->oldest_at == NEVER)
	{
		recount->oldest_number = message->sequence_number;
		recount->oldest_at = message->enqueued_at;
	}
}

static Recount
empty_recount(const SharedCounts *before)
{
	Recount recount = {.oldest_at = NEVER, .valid_until = NEVER, .changes_before = before->changes};

	memcpy(recount.sums_before, before->sums, sizeof(recount.sums_before));
	return recount;
}

/* Adds rows to a count, under a new snapshot.  Returns false if the tally's budget ran out. */
static bool
count_rows(Tally *tally, const Entity *entity, Recount *recount)
{
	Counting counting = {entity, recount};
	int64 budget = tally->budget;
	bool is_complete;

	tally->count = count_message;
	tally->sums = &counting;
	PushActiveSnapshot(sbmsg_store_latest_snapshot());
	is_complete = sbmsg_tally_entity(tally, entity->id);
	PopActiveSnapshot();
	tally->sums = NULL;
	recount->rows_read += budget - tally->budget;

	/* The open transaction may be prepared, and then its end would not raise "changes". */
	if (tally->met_open_transaction)
		recount->valid_until = DT_NOBEGIN;
	return is_complete;
}

static void
publish(SharedCounts *counts, const Recount *recount, Duration time_spent)
{
	counts->has_recount = true;
	counts->recount = *recount;
	counts->recount_is_wanted = counts->recount_is_running = false;
	counts->next_recount_at = sbmsg_now() + time_spent * ENTITY_TIME_SHARE;
}

/*
 * A message that moves ahead of the position, as to the dead letters, is counted there and is in
 * the sums too.  If many have, the last count with the sums is nearer the truth than this one.
 */
static bool
is_spoiled(const SharedCounts *counts, const Recount *recount)
{
	int64 messages = 0;
	int64 drift = 0;

	for (int gauge = 0; gauge < GAUGE_BYTES; gauge++)
	{
		int64 change = counts->sums[gauge] - recount->sums_before[gauge];

		messages += recount->gauges[gauge];
		drift += Max(change, -change);
	}
	return counts->has_recount && drift > messages / MAX_DRIFT;
}

/*
 * Counts an entity under one snapshot, with this transaction's changes, and keeps the result for
 * others if it can serve them.  Returns false if there are more rows than "max_rows".
 */
bool
sbmsg_recount_now(Store *store, const Entity *entity, int64 max_rows, Recount *recount)
{
	SharedCounts before = sbmsg_counts_read(entity->id);
	Tally tally = {store, FIRST_MESSAGE, max_rows, NEVER};
	TimestampTz started = sbmsg_now();

	*recount = empty_recount(&before);
	if (!count_rows(&tally, entity, recount))
		return false;

	/* A replica cannot keep a count up to date, so it keeps only those that were costly. */
	if (sbmsg_catalog_is_replica() ? recount->rows_read > MAX_ROWS_RECOUNTED
								   : !sbmsg_pending_exists(entity->id))
	{
		SharedEntity *shared = sbmsg_catalog_is_replica() ? sbmsg_shared_lock(entity->id)
														  : sbmsg_shared_lock_to_read(entity->id);

		if (shared == NULL)
			return true;
		if (sbmsg_shared_counts(shared)->resets == before.resets || sbmsg_catalog_is_replica())
			publish(sbmsg_shared_counts(shared), recount, sbmsg_now() - started);
		sbmsg_shared_unlock(shared);
	}
	return true;
}

/*
 * Asks the worker to count an entity, unless its last count was too recent.  "rows_read" is how
 * many the caller read before it gave up, which spares the next caller the attempt.
 */
void
sbmsg_recount_request(Store *store, EntityId entity, int64 rows_read)
{
	SharedEntity *shared = sbmsg_shared_lock_to_read(entity);
	SharedCounts *counts;

	if (shared == NULL)
		return;
	counts = sbmsg_shared_counts(shared);
	counts->recount.rows_read = Max(counts->recount.rows_read, rows_read);
	if (counts->next_recount_at <= store->now)
	{
		counts->recount_is_wanted = true;
		sbmsg_schedule_entity_locked(shared, AT_ONCE);
	}
	sbmsg_shared_unlock(shared);
}

/*
 * Does a slice of the count that somebody has asked for, if any.  Only the worker calls this, so
 * nobody else moves the position.
 */
TaskResult
sbmsg_recount_slice(Store *store, const Entity *entity, int *budget)
{
	static TimestampTz rest_until;
	SharedCounts before = sbmsg_counts_read(entity->id);
	RunningRecount running = before.running;
	TimestampTz started = sbmsg_now();
	SharedEntity *shared;
	SharedCounts *counts;
	Tally tally;
	bool is_complete;

	if (!before.recount_is_wanted)
		return sbmsg_task_done(NEVER);
	if (!before.recount_is_running)
	{
		if (started < rest_until)
			return sbmsg_task_done(rest_until);
		running = (RunningRecount){empty_recount(&before), FIRST_MESSAGE, started};
	}

	/* What is sent during the count is in the sums, so counting it here would count it twice. */
	tally = (Tally){store, running.next, *budget,
					before.changes == running.so_far.changes_before ? NEVER : running.started_at,
					.is_slice = true};
	is_complete = count_rows(&tally, entity, &running.so_far);
	*budget = (int) tally.budget;
	running.next = tally.next;
	running.time_spent += sbmsg_now() - started;
	if (is_complete)
		rest_until = sbmsg_now() + running.time_spent * WORKER_TIME_SHARE;

	shared = sbmsg_shared_lock(entity->id);
	counts = sbmsg_shared_counts(shared);
	if (counts->resets != before.resets || !counts->recount_is_wanted)

		/* Start over, unless a caller has counted it all. */
		is_complete = !counts->recount_is_wanted;
	else if (is_complete)
		publish(counts, is_spoiled(counts, &running.so_far) ? &before.recount : &running.so_far,
				running.time_spent);
	else
	{
		counts->running = running;
		counts->recount_is_running = true;
	}
	sbmsg_shared_unlock(shared);
	return is_complete ? sbmsg_task_done(NEVER) : sbmsg_task_more();
}
