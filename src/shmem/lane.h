/*
 * lane.h
 *		The cursor and holes that let a scan skip what it has seen before.
 */
#ifndef SBMSG_LANE_H
#define SBMSG_LANE_H

#include "shmem/hints.h"

/* A private copy of a lane. */
typedef struct LaneView
{
	LaneKey cursor;
	LaneKey first;
	HoleSet holes;
	Spread spread;
	int64 dead_rows; /* that the sweep has passed */
	bool is_sweeper; /* may publish, and must publish or resign */
} LaneView;

extern void sbmsg_lane_note(Lane *lane, const Hole *hole, bool may_allocate);
extern void sbmsg_lane_drop_deleted(Lane *lane, uint64 xid);
extern LaneView sbmsg_lane_copy(const Lane *lane);
extern bool sbmsg_lane_covers(const LaneView *view, LaneKey key);

extern bool sbmsg_lane_begin_sweep(Lane *lane, const SharedKey *owner, LaneId id, LaneKey limit, LaneView *view);
extern void sbmsg_lane_publish(const LaneView *view);
extern void sbmsg_lane_resign_all(SubTransactionId since);

#endif
