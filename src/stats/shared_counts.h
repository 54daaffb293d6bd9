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

/* The result of counting an entity's rows. */
typedef struct Recount
{
	int64 gauges[NUM_GAUGES];
	int64 oldest_number; /* of the messages that wait their turn */
	TimestampTz oldest_at;
	TimestampTz valid_until; /* if no transaction ends meanwhile */
	int64 rows_read;
} Recount;

typedef struct SharedCounts
{
	int64 sums[NUM_COUNTERS]; /* of what transactions have committed */
	uint64 changes;			  /* rises whenever one ends */
	TimestampTz last_received_at;

	bool has_recount;
	Recount recount;
	int64 sums_at_recount[NUM_GAUGES];
	uint64 changes_at_recount;
	TimestampTz next_recount_at; /* the worker's, of an entity that is costly to count */
	bool recount_is_wanted;
} SharedCounts;

extern SharedCounts *sbmsg_shared_counts(SharedEntity *shared);
extern int64 sbmsg_counts_own_change(EntityId entity, Counter counter);

#endif
