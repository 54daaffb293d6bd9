/*
 * lane.h
 *		What shared memory knows of a lane: its tail and its holes.
 *
 * Private to this folder.
 */
#ifndef SBMSG_LANE_LANE_H
#define SBMSG_LANE_LANE_H

#include "lane/holes.h"
#include "lane/lane_id.h"
#include "model/message.h"

/*
 * How far apart a lane's latest numbers are, since all lanes share one sequence.  Only speed
 * depends on it.
 */
typedef struct NumberSpread
{
	int64 highest;
	int64 stride; /* a moving average of the differences */
} NumberSpread;

/*
 * Every row that may still need attention is in a hole, or at or after "tail".  A lane is guarded
 * by the lock on its entity's shared entry, or on its bucket of session lanes.
 */
typedef struct Lane
{
	LaneKey swept_to; /* a write before this makes a hole, and a later one extends the tail */
	LaneKey tail;	  /* its first key; never before "swept_to" */

	/* The serial number of the sweeper's step, or zero if there is no sweeper. */
	uint64 running_step;
	bool is_long_sweep; /* that step follows one that mostly passed rows of no use to anybody */
	SharedHoles holes;
	NumberSpread spread;
} Lane;

/* A copy of a lane in local memory.  A step of a sweep turns it into its findings. */
typedef struct LaneView
{
	LaneKey swept_to;
	LaneKey tail;
	uint64 running_step; /* of another sweep, when the copy was made */
	bool is_long_sweep;
	HoleSet holes;
	NumberSpread spread;
	int64 dead_rows; /* that the step has passed */
	bool is_sweeper; /* the step must end with sbmsg_sweeper_publish(), or with an error */
} LaneView;

extern LaneKey sbmsg_lane_key_of(const Message *message, LaneId lane);
extern void sbmsg_lane_reset(Lane *lane);
extern void sbmsg_lane_note(Lane *lane, const Hole *hole);
extern void sbmsg_lane_note_without_allocating(Lane *lane, const Hole *hole);
extern void sbmsg_lane_drop_deleted(Lane *lane, uint64 xid);
extern LaneView sbmsg_lane_copy(const Lane *lane);
extern bool sbmsg_lane_view_covers(const LaneView *view, LaneKey key);
extern void sbmsg_lane_begin_step(Lane *lane, uint64 serial, bool is_long);
extern void sbmsg_lane_end_step(Lane *lane, uint64 serial, const LaneView *findings);

#endif
