/*
 * shared.c
 *		A database's schedule, as it lies in shared memory.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "schedule/shared.h"

static dshash_table *
schedules(void)
{
	return sbmsg_shared_table(SHARED_SCHEDULES, sizeof(Oid), sizeof(Schedule));
}

/*
 * Locks a database's schedule, and makes it if there is none.  A new schedule knows nothing of
 * what the tables hold, so all but the periodic tasks are due in it.
 */
Schedule *
sbmsg_schedule_lock(Oid database)
{
	bool found;
	Schedule *schedule = sbmsg_shared_table_insert(schedules(), &database, &found);

	if (!found)
	{
		*schedule = (Schedule){database, .status = {database, AT_ONCE}, .paused_until = AT_ONCE};
		for (TaskKind kind = 0; kind < NUM_DATABASE_TASKS; kind++)
			schedule->passes[kind] =
				(Pass){kind < FIRST_PERIODIC_TASK ? AT_ONCE : NEVER, AT_ONCE, NEVER};
	}
	return schedule;
}

/* Locks a schedule, or returns NULL.  It never allocates, so transaction callbacks can use it. */
Schedule *
sbmsg_schedule_lock_existing(Oid database)
{
	return dshash_find(schedules(), &database, true);
}

/* Unlocks a schedule in which the caller has not changed what is due. */
void
sbmsg_schedule_unlock(Schedule *schedule)
{
	dshash_release_lock(schedules(), schedule);
}

/*
 * Unlocks a schedule in which the caller may have changed what is due.  The worker, or the launcher
 * if none runs, sleeps until the earliest task, so it is woken only if that has come forward.
 */
void
sbmsg_schedule_unlock_and_wake(Schedule *schedule)
{
	Latch *worker = schedule->latch;
	TimestampTz due = NEVER;
	bool is_earlier;

	for (TaskKind kind = 0; kind < NUM_TASK_KINDS; kind++)
	{
		TimestampTz due_of_kind = sbmsg_schedule_due(schedule, kind);

		due = Min(due, due_of_kind);
	}
	is_earlier = due < schedule->status.due;
	schedule->status.due = due;
	sbmsg_schedule_unlock(schedule);

	/* If the worker exits meanwhile, it wakes the launcher, which reads the new time. */
	if (is_earlier && worker == NULL)
		sbmsg_schedule_wake_launcher();
	else if (is_earlier && worker != MyLatch)
		SetLatch(worker);
}

/* Removes a locked schedule, whose queues must be empty. */
void
sbmsg_schedule_delete(Schedule *schedule)
{
	Assert(!DsaPointerIsValid(schedule->notifications.first) &&
		   !DsaPointerIsValid(schedule->entities.first));
	dshash_delete_entry(schedules(), schedule);
	sbmsg_shared_table_note_deleted(schedules());
}

/* Lists copies of the WorkerStatus of every database.  The caller must hold no schedule's lock. */
List *
sbmsg_schedule_statuses(void)
{
	dshash_seq_status scan;
	const Schedule *schedule;
	List *copies = NIL;

	dshash_seq_init(&scan, schedules(), false);
	while ((schedule = dshash_seq_next(&scan)) != NULL)
	{
		if (OidIsValid(schedule->database))
			copies = lappend(copies, memcpy(palloc(sizeof(WorkerStatus)), &schedule->status,
											sizeof(WorkerStatus)));
	}
	dshash_seq_term(&scan);
	return copies;
}

/* Wakes the launcher, if one runs.  The caller must hold no schedule's lock. */
void
sbmsg_schedule_wake_launcher(void)
{
	Schedule *launcher = sbmsg_schedule_lock_existing(InvalidOid);

	if (launcher == NULL)
		return;
	if (launcher->latch != NULL)
		SetLatch(launcher->latch);
	sbmsg_schedule_unlock(launcher);
}

/* Returns the queue of a locked schedule in which entities wait for this kind of task. */
DueQueue *
sbmsg_schedule_queue(Schedule *schedule, TaskKind kind)
{
	Assert(sbmsg_task_is_for_entity(kind));
	return kind == TASK_NOTIFICATION ? &schedule->notifications : &schedule->entities;
}

/* Returns when the next task of a kind is due in a locked schedule, or NEVER. */
TimestampTz
sbmsg_schedule_due(Schedule *schedule, TaskKind kind)
{
	TimestampTz due;

	if (sbmsg_task_is_for_entity(kind))
		due = sbmsg_queue_first_due(sbmsg_schedule_queue(schedule, kind));
	else if (schedule->passes[kind].resume_at != NEVER)
		due = schedule->passes[kind].resume_at;
	else
		due = Max(schedule->passes[kind].wanted_at, schedule->passes[kind].not_before);
	return Max(due, schedule->paused_until);
}
