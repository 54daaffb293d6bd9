/*
 * task.h
 *		The contract between the worker and the subjects whose work it does.
 *
 * A task is one bounded piece of the worker's work, in one transaction.  The worker sends
 * notifications only between tasks, so a task must end within a few milliseconds, however much
 * work is waiting.  A subject therefore offers long work as a function of this shape:
 *
 *		TaskResult sbmsg_subject_verb(Store *store, ..., VerbPosition *position, int *budget);
 *
 * The budget is a number of rows or shared entries.  The function takes one from it for each that
 * it reads, dead or alive, and TASK_WRITE_COST for each that it writes.  It returns TASK_MORE once
 * the budget is zero or less, but it always does at least one step, so that it makes progress.
 * One task may pass the same budget to several functions, one after the other.
 *
 * The position says where to resume.  Its type is the subject's own: a small struct without
 * pointers, which is all zeros at the start of a pass.  The caller keeps it between tasks, and
 * zeroes it after any result but TASK_MORE.  It may also be zeroed in mid-pass, as after a failure,
 * so starting over must be harmless.  Each task has a new snapshot.  A subject that must keep a
 * position for each entity keeps it in its part of the shared entry, and takes no such argument.
 */
#ifndef SBMSG_SCHEDULE_TASK_H
#define SBMSG_SCHEDULE_TASK_H

#include "clock.h"

/* Reading this many rows through an index takes a millisecond or two. */
#define TASK_BUDGET 5000

/* Writing a row takes about as long as reading this many. */
#define TASK_WRITE_COST 10

typedef enum TaskOutcome
{
	TASK_DONE,	  /* all that was due is done */
	TASK_MORE,	  /* the budget ran out; go on from the position */
	TASK_BLOCKED, /* something is left that another transaction or a lock keeps from us */
	TASK_FAILED	  /* it raised an error; only the worker, which catches that, returns this */
} TaskOutcome;

typedef struct TaskResult
{
	TaskOutcome outcome;
	TimestampTz due; /* when to run it again unasked: NEVER, a time, or AT_ONCE */
} TaskResult;

/* Earlier than any time. */
#define AT_ONCE DT_NOBEGIN

/* How soon to return to rows that an open transaction decides over. */
#define TASK_BLOCKED_DELAY SECONDS(1)

/* Nothing is left to do before "next_due", which may be NEVER. */
static inline TaskResult
sbmsg_task_done(TimestampTz next_due)
{
	return (TaskResult){TASK_DONE, next_due};
}

/* There is more to do, as soon as other tasks have had their turn. */
static inline TaskResult
sbmsg_task_more(void)
{
	return (TaskResult){TASK_MORE, AT_ONCE};
}

/* What is left cannot be done now, and nobody will say when it can, so try again at that time. */
static inline TaskResult
sbmsg_task_blocked(TimestampTz retry_at)
{
	return (TaskResult){TASK_BLOCKED, retry_at};
}

#endif
