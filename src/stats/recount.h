/*
 * recount.h
 *		How many messages an entity holds, cheaply.
 */
#ifndef SBMSG_STATS_RECOUNT_H
#define SBMSG_STATS_RECOUNT_H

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

extern Stats sbmsg_recount_stats(Store *store, const Entity *entity, int64 *row_budget);
extern TimestampTz sbmsg_recount_if_wanted(Store *store, const Entity *entity);

#endif
