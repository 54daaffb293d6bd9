/*
 * lane_id.h
 *		The lanes that each entity has.
 */
#ifndef SBMSG_LANE_LANE_ID_H
#define SBMSG_LANE_LANE_ID_H

#include "model/ids.h"

/* The first so many subqueues have a ready lane, and a timer lane. */
#define NUM_READY_LANES 4
#define NUM_TIMER_LANES 6

/*
 * A lane is an ordered range of one index.  A ready lane holds a mailbox's
 * messages by sequence number, a timer lane by the time at which they become
 * available, and the expiry lane those of the main subqueue by expiry time.
 */
typedef int LaneId;

#define READY_LANE(subqueue) ((LaneId) (subqueue))
#define TIMER_LANE(subqueue) ((LaneId) (NUM_READY_LANES + (subqueue)))
#define EXPIRY_LANE TIMER_LANE(NUM_TIMER_LANES)
#define NUM_LANES (EXPIRY_LANE + 1)

/* Where there are sessions, each has a ready lane in place of the main one. */
#define SESSION_LANE (-1)

#define LaneIsReady(lane) ((lane) < TIMER_LANE(0))

static inline Subqueue
sbmsg_lane_subqueue(LaneId lane)
{
	if (lane == EXPIRY_LANE || lane == SESSION_LANE)
		return SUBQUEUE_MAIN;
	return (Subqueue) (LaneIsReady(lane) ? lane : lane - TIMER_LANE(0));
}

#endif
