/*
 * recount.c
 *		How many messages an entity holds, cheaply.
 *
 * A count stays exact until a transaction on the entity ends, or a lease or a
 * delay does, so a quiet entity costs nothing.  A small one is then counted again.
 * For a large one we add what has been committed since, and ask the worker for a
 * new count: the sums miss the lapse of a lease, which writes nothing.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "lane/sweep.h"
#include "message/state.h"
#include "schedule/entity.h"
#include "shmem/transaction.h"
#include "stats/recount.h"
#include "stats/shared_counts.h"
#include "storage/message_scan.h"
#include "storage/row_state.h"

/* The rows, dead ones included, that a caller reads of one entity. */
#define MAX_ROWS_READ 20000

/* The worker spends at most one part in this on counting an entity, and on all. */
#define RECOUNT_TIME_SHARE 50
#define WORKER_TIME_SHARE 10

static bool
waits_its_turn(const Message *message)
{
	return sbmsg_message_subqueue(message) == SUBQUEUE_MAIN && !message->deferred;
}

static void
enumerate(Recount *recount, Store *store, const Entity *entity, Message *message)
{
	Subqueue subqueue = sbmsg_message_subqueue(message);
	TimestampTz now = store->now;

	recount->gauges[GAUGE_BYTES] += message->size;
	if (!sbmsg_subqueue_has_messages(subqueue))
		return;
	sbmsg_state_bring_up_to_date(store, entity, message);
	recount->gauges[sbmsg_counts_gauge_for(subqueue, sbmsg_message_state(message, now))]++;

	if (subqueue == SUBQUEUE_MAIN && message->lease.nonce != 0 && message->lease.until > now)
		recount->valid_until = Min(recount->valid_until, message->lease.until);
	else if (subqueue == SUBQUEUE_MAIN && message->available_at > now)
		recount->valid_until = Min(recount->valid_until, message->available_at);
	if (waits_its_turn(message) && recount->oldest_at == NEVER)
	{
		recount->oldest_number = message->sequence_number;
		recount->oldest_at = message->enqueued_at;
	}
}

/* COMMIT PREPARED tells nobody, so a count that meets an open transaction does not keep. */
static bool
is_counted(Recount *recount, const MessageScan *scan)
{
	RowState state = sbmsg_message_scan_row_state(scan);

	if (state.fate == HEAPTUPLE_LIVE && state.visible)
		return true;
	if (sbmsg_row_is_dead(state) && !sbmsg_message_scan_row_is_visible(scan, GetActiveSnapshot()))
		return false;
	recount->valid_until = DT_NOBEGIN;
	return sbmsg_message_scan_row_is_visible(scan, GetActiveSnapshot());
}

/* Reads dead rows too, in order to know their cost.  Returns false if it gave up. */
static bool
count_rows(Store *store, const Entity *entity, int64 max_rows, Recount *recount)
{
	bool is_replica = sbmsg_is_replica();
	SnapshotData any_state;
	MessageScan scan;
	Message message;

	*recount = (Recount){.oldest_at = NEVER, .valid_until = NEVER};
	PushActiveSnapshot(sbmsg_latest_snapshot());
	sbmsg_message_scan_entity(&scan, store, is_replica ? GetActiveSnapshot() : sbmsg_any_state_snapshot(store, &any_state), entity->id, FIRST_MESSAGE);
	while (sbmsg_message_scan_next(&scan, &message) && ++recount->rows_read <= max_rows)
	{
		if (is_replica || is_counted(recount, &scan))
			enumerate(recount, store, entity, &message);
	}
	sbmsg_message_scan_close(&scan);
	PopActiveSnapshot();
	return recount->rows_read <= max_rows;
}

static SharedCounts
read_counts(EntityId entity)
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

/* "before" was read ahead of the count's snapshot. */
static void
publish(EntityId entity, const SharedCounts *before, const Recount *recount, TimestampTz next_recount_at)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);
	SharedCounts *counts = sbmsg_shared_counts(shared);

	/* A rewind meanwhile asks for a count that begins after it. */
	if (counts->has_recount || sbmsg_is_replica() || counts->changes_at_recount == before->changes_at_recount)
	{
		counts->has_recount = true;
		counts->recount_is_wanted = false;
		counts->recount = *recount;
		memcpy(counts->sums_at_recount, before->sums, sizeof(counts->sums_at_recount));
		counts->changes_at_recount = before->changes;
		counts->next_recount_at = next_recount_at;
	}
	sbmsg_shared_unlock(shared);
}

static bool
take_recount(Store *store, const Entity *entity, const SharedCounts *before, int64 max_rows, Recount *recount)
{
	TimestampTz started = sbmsg_now();
	TimestampTz ended;

	if (!count_rows(store, entity, max_rows, recount))
		return false;
	ended = sbmsg_now();
	if (sbmsg_is_replica() ? recount->rows_read > MAX_ROWS_READ : !sbmsg_pending_exists(entity->id))
		publish(entity->id, before, recount, ended + (ended - started) * RECOUNT_TIME_SHARE);
	return true;
}

/* For the worker.  Returns when to ask again, or NEVER. */
TimestampTz
sbmsg_recount_if_wanted(Store *store, const Entity *entity)
{
	static TimestampTz rest_until;
	SharedCounts before = read_counts(entity->id);
	TimestampTz started;
	Recount recount;

	if (!before.recount_is_wanted)
		return NEVER;
	started = sbmsg_now();
	if (started < rest_until)
		return rest_until;
	take_recount(store, entity, &before, PG_INT64_MAX, &recount);
	rest_until = sbmsg_now() + (sbmsg_now() - started) * WORKER_TIME_SHARE;
	return NEVER;
}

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
	waits = sbmsg_lookup_find(&lookup, MailboxOf(entity, SUBQUEUE_MAIN), number, &message) && waits_its_turn(&message);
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

	if (recount->gauges[GAUGE_ACTIVE] + recount->gauges[GAUGE_LOCKED] + recount->gauges[GAUGE_SCHEDULED] == 0)
		return NEVER;
	if (recount->oldest_at != NEVER && (entity->requires_session || still_waits(store, entity->id, recount->oldest_number)))
		return recount->oldest_at;
	PushActiveSnapshot(sbmsg_latest_snapshot());
	sbmsg_sweep(&(Sweep){store, entity, lane, note_age, &oldest_at});
	PopActiveSnapshot();
	return oldest_at;
}

static Recount
estimate(const SharedCounts *counts, EntityId entity)
{
	Recount recount = counts->recount;

	for (int gauge = 0; gauge < NUM_GAUGES; gauge++)
		recount.gauges[gauge] += counts->sums[gauge] - counts->sums_at_recount[gauge] + sbmsg_counts_own_change(entity, gauge);

	/* What was written as locked or delayed may have been counted as active. */
	for (int gauge = GAUGE_LOCKED; gauge <= GAUGE_SCHEDULED; gauge++)
		recount.gauges[GAUGE_ACTIVE] += Min(recount.gauges[gauge], 0);
	for (int gauge = 0; gauge < NUM_GAUGES; gauge++)
		recount.gauges[gauge] = Max(recount.gauges[gauge], 0);
	return recount;
}

static void
ask_for_recount(Store *store, EntityId entity, int64 rows_read)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);
	SharedCounts *counts = sbmsg_shared_counts(shared);

	counts->recount.rows_read = Max(counts->recount.rows_read, rows_read);
	if (counts->next_recount_at <= store->now)
	{
		counts->recount_is_wanted = true;
		sbmsg_schedule_entity_locked(shared, DT_NOBEGIN);
	}
	sbmsg_shared_unlock(shared);
}

/* The worker counts a large entity too, in case the caller is cancelled first. */
static void
take_first_recount(Store *store, const Entity *entity, const SharedCounts *counts, Recount *recount)
{
	if (take_recount(store, entity, counts, MAX_ROWS_READ, recount))
		return;
	ask_for_recount(store, entity->id, 0);
	take_recount(store, entity, counts, PG_INT64_MAX, recount);
}

/* A replica hears of no commit, so a large entity's count simply stands for a while. */
static bool
replica_recount(Store *store, const Entity *entity, const SharedCounts *counts, Recount *recount)
{
	*recount = counts->recount;
	return !(counts->has_recount && store->now < counts->next_recount_at) &&
		   take_recount(store, entity, counts, PG_INT64_MAX, recount);
}

static int64
message_count(const Recount *recount)
{
	int64 count = 0;

	for (int gauge = 0; gauge < GAUGE_BYTES; gauge++)
		count += recount->gauges[gauge];
	return count;
}

/* Returns true if the result is exact. */
static bool
current_recount(Store *store, const Entity *entity, const SharedCounts *counts, int64 *row_budget, Recount *recount)
{
	int64 max_rows = Min(*row_budget, MAX_ROWS_READ);
	Recount counted = {0};

	if (sbmsg_is_replica())
		return replica_recount(store, entity, counts, recount);
	if (!counts->has_recount)
	{
		take_first_recount(store, entity, counts, recount);
		return true;
	}

	*recount = estimate(counts, entity->id);
	if (counts->changes == counts->changes_at_recount && store->now < recount->valid_until && !sbmsg_pending_exists(entity->id))
		return true;

	/* The last count's dead rows may still be there; its live ones may not. */
	if (message_count(recount) + recount->rows_read - message_count(&counts->recount) <= max_rows)
	{
		bool is_complete = take_recount(store, entity, counts, max_rows, &counted);

		*row_budget -= counted.rows_read;
		if (is_complete)
		{
			*recount = counted;
			return true;
		}
	}
	recount->oldest_at = estimate_oldest(store, entity, recount);
	ask_for_recount(store, entity->id, counted.rows_read);
	return false;
}

/* The entity's own, without those of a topic's subscriptions. */
Stats
sbmsg_recount_stats(Store *store, const Entity *entity, int64 *row_budget)
{
	SharedCounts counts = read_counts(entity->id);
	Recount recount;
	Stats stats = {.is_exact = current_recount(store, entity, &counts, row_budget, &recount)};

	for (int counter = 0; counter < NUM_COUNTERS; counter++)
		stats.counts[counter] = counter < NUM_GAUGES ? recount.gauges[counter] : counts.sums[counter] + sbmsg_counts_own_change(entity->id, counter);
	stats.oldest_at = recount.oldest_at;
	stats.last_received_at = counts.last_received_at;
	return stats;
}
