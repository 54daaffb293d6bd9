/*
 * sweep_state.h
 *		The state of a running sweep, which sweep.c and sweep_row.c share.
 *
 * Private to this folder.
 */
#ifndef SBMSG_LANE_SWEEP_STATE_H
#define SBMSG_LANE_SWEEP_STATE_H

#include "lane/lane.h"
#include "lane/visitor.h"
#include "storage/lane_scan.h"

/* How soon to look again at a row, or a lane, that somebody else had for the moment. */
#define RETRY_DELAY MILLISECONDS(100)

typedef enum SweepStatus
{
	STATUS_RUNNING,
	STATUS_STEP_FULL,  /* it will publish what it has found, and then go on */
	STATUS_STOPPED,	   /* at a row that the next sweep should look at at once */
	STATUS_HELD_BACK,  /* at a row of a session that another look would not get past */
	STATUS_OVER_BUDGET /* see sbmsg_sweep_set_budget() */
} SweepStatus;

/* One step of a sweep, from copying the lane to publishing the findings. */
typedef struct SweepStep
{
	LaneView view;
	LaneKey start;					/* earlier steps have dealt with the keys before this */
	TimestampTz timers_fired_until; /* the entity's, as of the copy */
	TimestampTz reminders_due;		/* likewise */
	HoleSet kept;					/* the lane's next holes; filled only by the sweeper */
	HoleSet readied;				/* the rows to hand over to the ready lane */
	int keys;						/* how many it has passed */
	int rows_taken_or_open;			/* how many of their rows it took, or left in open holes */
} SweepStep;

typedef struct SweepState
{
	Sweep *sweep;
	LaneKey limit;	/* the rows after this are not due */
	bool is_strict; /* a committed row that cannot be had holds back all that follow */

	LaneScan scan;
	MemoryContext scratch; /* the visitor's; NULL until the scan has been opened */

	SweepStep step;
	SweepStatus status;
	LaneKey resume;		   /* the first key that has not been dealt with */
	int64 keys_since_open; /* passed since a row was last left in an open hole */
	int invisible_rows;	   /* passed because they are newer than the caller's snapshot */
	bool has_postponed;	   /* the visitor has returned SWEEP_POSTPONE */
	bool was_replaced; /* in a strict lane, the latest row has been updated since the snapshot */

	/* Neighbouring rows tend to have one writer, so these spare repeated look-ups. */
	TransactionId last_xid;
	uint64 last_top_xid;
	uint64 last_blocker;
} SweepState;

/* Has the caller look again no later than that. */
static inline void
sbmsg_sweep_wake_by(SweepState *state, TimestampTz due)
{
	if (state->sweep->wakeup != NULL)
		state->sweep->wakeup->due = Min(state->sweep->wakeup->due, due);
}

#endif
