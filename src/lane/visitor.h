/*
 * visitor.h
 *		What a caller gives a sweep, and what its visitor answers for each row.
 */
#ifndef SBMSG_LANE_VISITOR_H
#define SBMSG_LANE_VISITOR_H

#include "lane/lane_id.h"
#include "model/message.h"
#include "model/wakeup.h"
#include "storage/table.h"

/* What a visitor tells the sweep to do about the row that it was shown. */
typedef enum SweepAction
{
	SWEEP_TAKEN,	  /* the visitor has updated or deleted it */
	SWEEP_FORGET,	  /* this lane need never show this version of it again */
	SWEEP_KEEP,		  /* go on, and show it to the next sweep */
	SWEEP_KEEP_UNTIL, /* go on, and show it again at sweep->keep_until */
	SWEEP_POSTPONE,	  /* it needs a write that the visitor cannot afford; see below */
	SWEEP_MAKE_READY, /* its timer has fired: hand it over to its ready lane */
	SWEEP_STOP		  /* end the sweep, and keep this row and all after it */
} SweepAction;

/*
 * A postponed row must be one that will never be delivered.  It does not hold back its session, and
 * it does not lower the wake-up, so the visitor must see to it that somebody comes back for it.
 * Later sweeps show the postponed rows only until their visitor postpones one, and skip the rest.
 */

typedef struct Sweep Sweep;

/*
 * A visitor is shown, in key order, each row that is due, that the active snapshot sees or this
 * transaction wrote, and that nobody is changing.  No shared entry is locked meanwhile, so it may
 * write rows and sweep other lanes.  The message and all that the visitor allocates are freed when
 * it returns.
 */
typedef SweepAction (*SweepVisitor)(Sweep *sweep, Message *message);

/* The arguments and results of sbmsg_sweep().  Fields that do not apply are left zero. */
struct Sweep
{
	Store *store;
	const Entity *entity;
	LaneId lane;
	SweepVisitor visit;
	void *state;		 /* for the visitor's own use */
	NextWakeup *wakeup;	 /* if not NULL, is lowered to when the lane next deserves a sweep */
	text *session_id;	 /* whose lane SESSION_LANE is */
	Duration lag;		 /* in a lane ordered by time, how long overdue a row must be */
	bool only_postponed; /* scan nothing but the ranges that hold postponed rows */

	/* The visitor sets this before it returns SWEEP_KEEP_UNTIL. */
	TimestampTz keep_until;

	/* The sweep sets this if it passed a row that is too new to see, or that another is taking. */
	bool passed_committed;

	/* The sweep sets this if it was stopped by the budget; see sbmsg_sweep_set_budget(). */
	bool ran_out;
};

#endif
