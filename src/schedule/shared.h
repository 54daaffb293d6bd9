/*
 * shared.h
 *		A database's schedule, as it lies in shared memory.
 *
 * Private to this folder.
 */
#ifndef SBMSG_SCHEDULE_SHARED_H
#define SBMSG_SCHEDULE_SHARED_H

#include "storage/latch.h"

#include "schedule/kind.h"
#include "schedule/queue.h"
#include "schedule/status.h"

/* The state of one kind of a database's own tasks. */
typedef struct Pass
{
	TimestampTz wanted_at; /* when the next pass should begin, or NEVER */

	/* The next pass waits for this, after a failure or to let calls gather. */
	TimestampTz not_before;
	TimestampTz resume_at; /* NEVER unless a pass is under way */
	TaskPosition position;
	int failures; /* of its latest tasks, in a row */
} Pass;

/*
 * Guarded by its dshash partition lock, as are the nodes in its queues.  The launcher has a
 * schedule too, under InvalidOid, for the sake of its latch.
 */
typedef struct Schedule
{
	Oid database;
	Latch *latch; /* of the worker, or NULL if none runs */
	WorkerStatus status;
	DueQueue notifications;
	DueQueue entities;
	Pass passes[NUM_DATABASE_TASKS];
	TimestampTz paused_until;
	TimestampTz audited_at; /* zero until the first task */
	Oid tidied_for;			/* no other installation has entries, unless this is InvalidOid */
} Schedule;

extern Schedule *sbmsg_schedule_lock(Oid database);
extern Schedule *sbmsg_schedule_lock_existing(Oid database);
extern void sbmsg_schedule_unlock(Schedule *schedule);
extern void sbmsg_schedule_unlock_and_wake(Schedule *schedule);
extern void sbmsg_schedule_delete(Schedule *schedule);
extern DueQueue *sbmsg_schedule_queue(Schedule *schedule, TaskKind kind);
extern TimestampTz sbmsg_schedule_due(Schedule *schedule, TaskKind kind);

#endif
