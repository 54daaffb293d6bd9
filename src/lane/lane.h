/*
 * lane.h
 *		The cursor and holes that let a scan skip what it has seen before.
 *
 * Private to this folder.
 */
#ifndef SBMSG_LANE_LANE_H
#define SBMSG_LANE_LANE_H

#include "lane/holes.h"
#include "lane/lane_id.h"
#include "model/message.h"

/* How a lane's latest numbers were spread.  Only speed depends on it. */
typedef struct Spread
{
	int64 highest;
	int64 stride; /* a moving average of the steps */
} Spread;

/* Every row that may still need attention is in a hole, or at or above "first". */
typedef struct Lane
{
	LaneKey cursor; /* a write below this makes a hole */
	LaneKey first;	/* the start of the tail; never below the cursor */
	uint64 sweep;	/* the running sweep's serial number, or zero */
	SharedHoles holes;
	Spread spread;
} Lane;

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

extern LaneKey sbmsg_lane_key_of(const Message *message, LaneId lane);
extern void sbmsg_lane_note(Lane *lane, const Hole *hole, bool may_allocate);
extern void sbmsg_lane_drop_deleted(Lane *lane, uint64 xid);
extern LaneView sbmsg_lane_copy(const Lane *lane);
extern bool sbmsg_lane_covers(const LaneView *view, LaneKey key);

#endif
