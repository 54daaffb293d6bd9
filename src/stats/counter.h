/*
 * counter.h
 *		What is counted for each entity.
 */
#ifndef SBMSG_STATS_COUNTER_H
#define SBMSG_STATS_COUNTER_H

#include "message/state.h"

/* In the order of the columns of sb._stats().  Gauges come first. */
typedef enum Counter
{
	GAUGE_ACTIVE = MESSAGE_ACTIVE,
	GAUGE_LOCKED = MESSAGE_LOCKED,
	GAUGE_SCHEDULED = MESSAGE_SCHEDULED,
	GAUGE_DEFERRED = MESSAGE_DEFERRED,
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
	TOTAL_DUPLICATE,
	TOTAL_LAPSED
} Counter;

#define NUM_GAUGES TOTAL_SENT
#define NUM_COUNTERS (TOTAL_LAPSED + 1)

/* The gauge in which a message counts. */
static inline Counter
sbmsg_counts_gauge_for(Subqueue subqueue, MessageState state)
{
	return subqueue == SUBQUEUE_DEAD || subqueue == SUBQUEUE_TRANSFER_DEAD ? GAUGE_DEAD_LETTERED
																		   : (Counter) state;
}

#endif
