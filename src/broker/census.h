/*
 * census.h
 *		How many messages an entity holds, cheaply.
 */
#ifndef SBMSG_CENSUS_H
#define SBMSG_CENSUS_H

#include "shmem/figures.h"
#include "store/entity.h"

typedef struct Stats
{
	int64 figures[NUM_FIGURES];
	TimestampTz oldest_at; /* these two are NEVER if there is none */
	TimestampTz last_received_at;
	bool is_exact;
} Stats;

/* The rows that one query may read, before it makes do with estimates. */
#define STATS_ROW_BUDGET 200000

extern Stats sbmsg_stats_of(Store *store, const Entity *entity, int64 *row_budget);
extern TimestampTz sbmsg_census_if_wanted(Store *store, const Entity *entity);

#endif
