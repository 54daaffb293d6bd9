/*
 * figures.h
 *		What is counted for each entity; see broker/census.c.
 */
#ifndef SBMSG_FIGURES_H
#define SBMSG_FIGURES_H

#include "clock.h"

/* In the order of the columns of sb._stats().  Gauges come first. */
typedef enum Figure
{
	GAUGE_ACTIVE,
	GAUGE_LOCKED,
	GAUGE_SCHEDULED,
	GAUGE_DEFERRED,
	GAUGE_DEAD_LETTERED,
	GAUGE_BYTES,
	TOTAL_SENT,
	TOTAL_RECEIVED,
	TOTAL_COMPLETED,
	TOTAL_ABANDONED,
	TOTAL_DEAD_LETTERED,
	TOTAL_EXPIRED,
	TOTAL_FORWARDED,
	TOTAL_UNROUTED,
	TOTAL_DUPLICATE
} Figure;

#define NUM_GAUGES TOTAL_SENT
#define NUM_FIGURES (TOTAL_DUPLICATE + 1)

/* The result of counting an entity's rows. */
typedef struct Census
{
	int64 gauges[NUM_GAUGES];
	int64 oldest_number; /* of the messages that wait their turn */
	TimestampTz oldest_at;
	TimestampTz valid_until; /* if no transaction ends meanwhile */
	int64 rows_read;
} Census;

typedef struct Figures
{
	int64 sums[NUM_FIGURES]; /* of what transactions have committed */
	uint64 changes;			 /* rises whenever one ends */
	TimestampTz last_received_at;

	bool has_census;
	Census census;
	int64 sums_at_census[NUM_GAUGES];
	uint64 changes_at_census;
	TimestampTz next_census_at; /* the worker's, of an entity that is costly to count */
	bool census_is_wanted;
} Figures;

#endif
