/*
 * sweep.h
 *		Walks the part of a lane that may hold something to do.
 */
#ifndef SBMSG_LANE_SWEEP_H
#define SBMSG_LANE_SWEEP_H

#include "lane/lane_id.h"
#include "model/message.h"
#include "model/wakeup.h"
#include "storage/table.h"

typedef enum Verdict
{
	VERDICT_TAKEN,		/* the visitor updated or deleted the row */
	VERDICT_FORGET,		/* this lane need never show the row again */
	VERDICT_KEEP,		/* not now */
	VERDICT_KEEP_UNTIL, /* not before sweep->keep_until */
	VERDICT_READY,		/* hand the row over to its ready lane */
	VERDICT_STOP		/* keep this row and all after it */
} Verdict;

typedef struct Sweep Sweep;

/*
 * Is shown, in key order, each row that is due, that the active snapshot or
 * this transaction sees, and that nobody is changing.  What it allocates is
 * freed when it returns.
 */
typedef Verdict (*SweepVisitor)(Sweep *sweep, Message *message);

struct Sweep
{
	Store *store;
	const Entity *entity;
	LaneId lane;
	SweepVisitor visit;
	void *state;		/* the visitor's */
	NextWakeup *wakeup; /* lowered by the sweep; may be NULL */
	text *session_id;	/* for SESSION_LANE */
	Duration lag;		/* in a lane of times, how long overdue a row must be */
	TimestampTz keep_until;
	bool passed_committed; /* a row that is too new to see, or that another is taking */
};

extern bool sbmsg_sweep(Sweep *sweep);
extern Verdict sbmsg_sweep_stop_at_first(Sweep *sweep, Message *message);
extern TimestampTz sbmsg_sweep_next_reminder(EntityId entity);

#endif
