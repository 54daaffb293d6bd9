/*
 * stats.h
 *		How many messages an entity holds, cheaply.
 */
#ifndef SBMSG_STATS_STATS_H
#define SBMSG_STATS_STATS_H

#include "schedule/task.h"
#include "stats/counter.h"
#include "storage/table.h"

typedef struct Stats
{
	int64 counts[NUM_COUNTERS];
	TimestampTz oldest_at; /* these two are NEVER if there is none */
	TimestampTz last_received_at;
	bool is_exact;
} Stats;

/* The rows that one query may read, before it makes do with estimates. */
#define STATS_ROW_BUDGET 200000

extern Stats sbmsg_stats_read(Store *store, const Entity *entity, int64 *row_budget);
extern TaskResult sbmsg_stats_recount(Store *store, const Entity *entity, int *budget);

#endif
