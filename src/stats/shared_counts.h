/*
 * shared_counts.h
 *		The counts' part of an entity's shared entry.
 *
 * Private to this folder.
 */
#ifndef SBMSG_STATS_SHARED_COUNTS_H
#define SBMSG_STATS_SHARED_COUNTS_H

#include "shmem/entry.h"
#include "stats/counter.h"
#include "storage/message_scan.h"

/* The result of counting an entity's rows. */
typedef struct Recount
{
	int64 gauges[NUM_GAUGES];
	int64 oldest_number; /* of the messages that wait their turn */
	TimestampTz oldest_at;
	TimestampTz valid_until; /* if no transaction ends meanwhile */
	int64 rows_read;

	/* What SharedCounts said just before the count's first snapshot. */
	int64 sums_before[NUM_GAUGES];
	uint64 changes_before;
} Recount;

/* A count that the worker has begun, and does a slice at a time. */
typedef struct RunningRecount
{
	Recount so_far;
	MessagePosition next;
	TimestampTz started_at;
	Duration time_spent;
} RunningRecount;

typedef struct SharedCounts
{
	int64 sums[NUM_COUNTERS]; /* of what transactions have committed */
	uint64 changes;			  /* rises whenever one ends */
	uint32 resets;			  /* rises whenever the tables have changed behind our back */
	TimestampTz last_received_at;

	bool has_recount;
	Recount recount;			 /* the latest that is complete */
	TimestampTz next_recount_at; /* before this, the worker is not asked for another */
	bool recount_is_wanted;
	bool recount_is_running;
	RunningRecount running;
} SharedCounts;

extern SharedCounts *sbmsg_shared_counts(SharedEntity *shared);
extern SharedCounts sbmsg_counts_read(EntityId entity);
extern int64 sbmsg_counts_own_change(EntityId entity, Counter counter);

#endif
