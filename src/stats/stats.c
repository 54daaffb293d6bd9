/*
 * stats.c
 *		How many messages an entity holds, cheaply.
 *
 * A count stays exact until a transaction on the entity ends, or a lease or a delay does, so a
 * quiet entity costs nothing.  A small one is then counted again.  For a large one we add what has
 * been committed since, and ask the worker for a new count, because the sums miss what writes
 * nothing, such as the lapse of a lease.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "lane/sweep.h"
#include "shmem/transaction.h"
#include "stats/quota.h"
#include "stats/recount.h"
#include "stats/stats.h"
#include "storage/catalog.h"
#include "storage/lookup.h"

static SweepAction
note_age(Sweep *sweep, Message *message)
{
	*(TimestampTz *) sweep->state = message->enqueued_at;
	return SWEEP_STOP;
}

static bool
still_waits(Store *store, EntityId entity, int64 number)
{
	MessageLookup lookup;
	Message message;
	bool waits;

	sbmsg_lookup_open(&lookup, store);
	waits = sbmsg_lookup_find(&lookup, MailboxOf(entity, SUBQUEUE_MAIN), number, &message) &&
			sbmsg_recount_waits_its_turn(&message);
	sbmsg_lookup_close(&lookup);
	return waits;
}

/*
 * The oldest of the last count if it is still there, and otherwise the next to be
 * received.  With sessions that is not at hand, so the last count's figure stands.
 */
static TimestampTz
estimate_oldest(Store *store, const Entity *entity, const Recount *recount)
{
	LaneId lane = READY_LANE(entity->requires_session ? SUBQUEUE_TICKET : SUBQUEUE_MAIN);
	TimestampTz oldest_at = NEVER;

	if (recount->gauges[GAUGE_ACTIVE] + recount->gauges[GAUGE_LOCKED] +
			recount->gauges[GAUGE_SCHEDULED] ==
		0)
		return NEVER;
	if (recount->oldest_at != NEVER &&
		(entity->requires_session || still_waits(store, entity->id, recount->oldest_number)))
		return recount->oldest_at;
	PushActiveSnapshot(sbmsg_store_latest_snapshot());
	sbmsg_sweep(&(Sweep){store, entity, lane, note_age, &oldest_at});
	PopActiveSnapshot();
	return oldest_at;
}

/* Returns the last count, with what has been committed since and what we have done. */
static Recount
estimate(const SharedCounts *counts, EntityId entity)
{
	Recount recount = counts->recount;

	for (int gauge = 0; gauge < NUM_GAUGES; gauge++)
		recount.gauges[gauge] += counts->sums[gauge] - counts->recount.sums_before[gauge] +
								 sbmsg_counts_own_change(entity, gauge);

	/*
	 * A message that was written as locked or delayed may have been active by the time of the
	 * count.  Its removal then takes that gauge below zero, where it should have lowered the active
	 * one.
	 */
	for (int gauge = GAUGE_LOCKED; gauge <= GAUGE_SCHEDULED; gauge++)
		recount.gauges[GAUGE_ACTIVE] += Min(recount.gauges[gauge], 0);
	for (int gauge = 0; gauge < NUM_GAUGES; gauge++)
		recount.gauges[gauge] = Max(recount.gauges[gauge], 0);
	return recount;
}

/* With no count to start from there is no estimate, so the caller must read all the rows. */
static void
first_recount(Store *store, const Entity *entity, Recount *recount)
{
	if (sbmsg_recount_now(store, entity, MAX_ROWS_RECOUNTED, recount))
		return;

	/* A caller with a short timeout would never finish, so the worker counts too. */
	sbmsg_recount_request(store, entity->id, 0);
	sbmsg_recount_now(store, entity, PG_INT64_MAX, recount);
}

static int64
message_count(const Recount *recount)
{
	int64 count = 0;

	for (int gauge = 0; gauge < GAUGE_BYTES; gauge++)
		count += recount->gauges[gauge];
	return count;
}

/* Finds the best counts that the budget allows, and returns true if they are exact. */
static bool
current_gauges(Store *store, const Entity *entity, const SharedCounts *counts, int64 *row_budget,
			   Recount *recount)
{
	int64 max_rows = Min(*row_budget, MAX_ROWS_RECOUNTED);
	int64 dead_rows = counts->recount.rows_read - message_count(&counts->recount);
	Recount counted = {0};

	/* A replica hears of no commit, so a large entity's count simply stands for a while. */
	if (sbmsg_catalog_is_replica())
	{
		*recount = counts->recount;
		return !(counts->has_recount && store->now < counts->next_recount_at) &&
			   sbmsg_recount_now(store, entity, PG_INT64_MAX, recount);
	}
	if (!counts->has_recount)
	{
		first_recount(store, entity, recount);
		return true;
	}

	*recount = estimate(counts, entity->id);
	if (counts->changes == recount->changes_before && store->now < recount->valid_until &&
		!sbmsg_pending_exists(entity->id))
		return true;

	/*
	 * The dead rows that the last count met may still be there, and would cost as much as live
	 * ones.
	 */
	if (message_count(recount) + dead_rows <= max_rows)
	{
		bool is_complete = sbmsg_recount_now(store, entity, max_rows, &counted);

		*row_budget -= counted.rows_read;
		if (is_complete)
		{
			*recount = counted;
			return true;
		}

		/* There is at least one more row than we have read. */
		counted.rows_read++;
	}
	recount->oldest_at = estimate_oldest(store, entity, recount);
	sbmsg_recount_request(store, entity->id, counted.rows_read);
	return false;
}

/*
 * Returns an entity's own counts, without those of a topic's subscriptions.  The rows that it reads
 * to make them exact are taken from the budget.
 */
Stats
sbmsg_stats_read(Store *store, const Entity *entity, int64 *row_budget)
{
	SharedCounts counts = sbmsg_counts_read(entity->id);
	Recount recount;
	Stats stats = {.is_exact = current_gauges(store, entity, &counts, row_budget, &recount)};

	for (int counter = 0; counter < NUM_COUNTERS; counter++)
		stats.counts[counter] =
			counter < NUM_GAUGES
				? recount.gauges[counter]
				: counts.sums[counter] + sbmsg_counts_own_change(entity->id, counter);
	stats.oldest_at = recount.oldest_at;
	stats.last_received_at = counts.last_received_at;
	return stats;
}

/*
 * The worker's task: goes on with the counts of an entity that are too large for callers.  The size
 * for a quota comes first, since senders depend on it.
 */
TaskResult
sbmsg_stats_recount(Store *store, const Entity *entity, int *budget)
{
	if (!sbmsg_quota_count_slice(store, entity, budget))
		return sbmsg_task_more();
	return sbmsg_recount_slice(store, entity, budget);
}
