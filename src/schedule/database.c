/*
 * database.c
 *		The tasks that belong to a whole database, and when each kind of task is due.
 *
 * Each kind makes passes, and a pass is as many tasks as its work takes.  A call for a kind that
 * is in mid-pass asks for another pass afterwards, since its reason may lie behind the position.
 * The position is in shared memory, so a worker that has to make way leaves it to the next.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "schedule/database.h"
#include "schedule/shared.h"
#include "shmem/subject.h"

/* After so many failures in a row, the error is not about one entity, and would flood the log. */
#define MAX_QUICK_FAILURES 3

/* The kinds that this transaction asks for, unless it rolls back. */
static bool wanted_at_commit[NUM_DATABASE_TASKS];
static bool any_is_wanted_at_commit;

/* Makes a database's schedule if it has none.  Those who post to it may not allocate. */
void
sbmsg_schedule_ensure(Oid database)
{
	sbmsg_schedule_unlock(sbmsg_schedule_lock(database));
}

/*
 * Asks for a pass of one of this database's tasks at that time, or sooner.  It never allocates or
 * fails.  If there is no schedule, the call is not lost, since everything is due in a new one.
 */
void
sbmsg_schedule_task(TaskKind kind, TimestampTz due)
{
	Schedule *schedule = sbmsg_schedule_lock_existing(MyDatabaseId);

	Assert(!sbmsg_task_is_for_entity(kind));
	if (schedule == NULL)
		return;
	if (due < schedule->passes[kind].wanted_at)
	{
		schedule->passes[kind].wanted_at = due;
		schedule->paused_until = AT_ONCE;
		sbmsg_schedule_unlock_and_wake(schedule);
	}
	else
		sbmsg_schedule_unlock(schedule);
}

/* Asks for a pass shortly after this transaction has committed or been prepared. */
void
sbmsg_schedule_task_at_commit(TaskKind kind)
{
	Assert(!sbmsg_task_is_for_entity(kind));
	wanted_at_commit[kind] = any_is_wanted_at_commit = true;
}

/* Has the worker learn from the tables, at once, all that is due in this database. */
void
sbmsg_schedule_everything(void)
{
	for (TaskKind kind = 0; kind < FIRST_PERIODIC_TASK; kind++)
		sbmsg_schedule_task(kind, AT_ONCE);

	/* In a new schedule all this was due already, so the calls above have woken nobody. */
	sbmsg_schedule_wake_launcher();
}

/* The same, shortly after this transaction has committed or been prepared. */
void
sbmsg_schedule_everything_at_commit(void)
{
	for (TaskKind kind = 0; kind < FIRST_PERIODIC_TASK; kind++)
		sbmsg_schedule_task_at_commit(kind);
}

/*
 * Says that shared memory may have entries of a dropped installation of the extension that nobody
 * needs any more, and has the worker remove them.  It never allocates or fails.
 */
void
sbmsg_schedule_note_old_installation(void)
{
	Schedule *schedule = sbmsg_schedule_lock_existing(MyDatabaseId);

	if (schedule == NULL)
		return;
	schedule->tidied_for = InvalidOid;
	sbmsg_schedule_unlock(schedule);
	sbmsg_schedule_task(TASK_RESCHEDULE, sbmsg_now() + TASK_LAZY_DELAY);
}

/* Returns true, once, if there may be entries of other installations than the current one. */
bool
sbmsg_schedule_take_old_installations(void)
{
	Schedule *schedule = sbmsg_schedule_lock(MyDatabaseId);
	bool may_exist = schedule->tidied_for != sbmsg_installation;

	schedule->tidied_for = sbmsg_installation;
	sbmsg_schedule_unlock(schedule);
	return may_exist;
}

/* Says when the next task of each kind is due in this database, or NEVER. */
void
sbmsg_schedule_read_due(TimestampTz due[NUM_TASK_KINDS])
{
	Schedule *schedule = sbmsg_schedule_lock(MyDatabaseId);

	for (TaskKind kind = 0; kind < NUM_TASK_KINDS; kind++)
		due[kind] = sbmsg_schedule_due(schedule, kind);
	sbmsg_schedule_unlock(schedule);
}

/*
 * Fills in the next task of a pass, which it begins if need be.  Returns false if that is not due
 * by that time.  The task stays due until it is finished, so an exit in mid-task loses nothing.
 */
bool
sbmsg_schedule_take_pass(TaskKind kind, TimestampTz due_by, Task *task)
{
	Schedule *schedule = sbmsg_schedule_lock(MyDatabaseId);
	Pass *pass = &schedule->passes[kind];
	bool is_due = sbmsg_schedule_due(schedule, kind) <= due_by;

	Assert(!sbmsg_task_is_for_entity(kind) && due_by != NEVER);
	if (is_due)
	{
		if (pass->resume_at == NEVER)
		{
			pass->wanted_at = NEVER;
			pass->position = (TaskPosition){0};
		}
		pass->resume_at = sbmsg_now();
		*task = (Task){kind, .position = pass->position};
	}
	sbmsg_schedule_unlock_and_wake(schedule);
	return is_due;
}

/*
 * Records the result of a task that sbmsg_schedule_take_pass() gave, after its transaction has
 * ended.  If it failed over one entity, the pass goes on with the next, so that the others are
 * served, and the next pass waits for the time in the result.
 */
void
sbmsg_schedule_finish_pass(const Task *task, TaskResult result)
{
	Schedule *schedule = sbmsg_schedule_lock(MyDatabaseId);
	Pass *pass = &schedule->passes[task->kind];
	TimestampTz now = sbmsg_now();

	Assert(!sbmsg_task_is_for_entity(task->kind));
	pass->resume_at = NEVER;
	pass->failures =
		result.outcome == TASK_FAILED ? Min(pass->failures + 1, MAX_QUICK_FAILURES + 1) : 0;
	if (result.outcome == TASK_MORE)
	{
		pass->resume_at = now;
		pass->position = task->position;
	}
	else if (result.outcome == TASK_FAILED && task->position.entity != 0)
	{
		pass->resume_at = pass->failures <= MAX_QUICK_FAILURES ? now : result.due;
		pass->position = (TaskPosition){task->position.entity + 1};
	}

	if (result.outcome == TASK_FAILED)
		pass->not_before = result.due;
	else if (pass->not_before <= now + TASK_GATHER_TIME)
		pass->not_before = now + TASK_GATHER_TIME;

	/* A periodic pass that could not do all its work will have another try in its own time. */
	if (task->kind >= FIRST_PERIODIC_TASK)
		schedule->audited_at = now;
	else if (result.outcome != TASK_MORE)
		pass->wanted_at = Min(pass->wanted_at, result.due);
	sbmsg_schedule_unlock_and_wake(schedule);
}

/*
 * Returns true, once, if "interval" has passed since a periodic task last ran.  Only a worker that
 * has other work asks, so these tasks do not bring a worker to a database that is not in use.
 */
bool
sbmsg_schedule_take_periodic(Duration interval)
{
	Schedule *schedule = sbmsg_schedule_lock(MyDatabaseId);
	TimestampTz now = sbmsg_now();
	bool is_due = schedule->audited_at != 0 && schedule->audited_at + interval <= now;

	for (TaskKind kind = FIRST_PERIODIC_TASK; kind < NUM_DATABASE_TASKS; kind++)
		is_due &= sbmsg_schedule_due(schedule, kind) == NEVER;
	if (is_due || schedule->audited_at == 0)
		schedule->audited_at = now;
	sbmsg_schedule_unlock(schedule);
	return is_due;
}

/*
 * Holds back all of this database's tasks until that time, because none could run now.  New work
 * ends the pause, since whoever posts it has been able to use the tables.
 */
void
sbmsg_schedule_pause(TimestampTz until)
{
	Schedule *schedule = sbmsg_schedule_lock(MyDatabaseId);

	schedule->paused_until = until;
	sbmsg_schedule_unlock_and_wake(schedule);
}

/* Drops all passes, wanted or under way, in a database that has nothing for a worker to serve. */
void
sbmsg_schedule_cancel_passes(void)
{
	Schedule *schedule = sbmsg_schedule_lock(MyDatabaseId);

	for (TaskKind kind = 0; kind < NUM_DATABASE_TASKS; kind++)
		schedule->passes[kind].wanted_at = schedule->passes[kind].resume_at = NEVER;
	sbmsg_schedule_unlock_and_wake(schedule);
}

static void
at_transaction_event(XactEvent event)
{
	if (!any_is_wanted_at_commit ||
		(event != XACT_EVENT_COMMIT && event != XACT_EVENT_PREPARE && event != XACT_EVENT_ABORT))
		return;
	for (TaskKind kind = 0; kind < NUM_DATABASE_TASKS; kind++)
	{
		if (wanted_at_commit[kind] && event != XACT_EVENT_ABORT)
			sbmsg_schedule_task(kind, sbmsg_now() + TASK_LAZY_DELAY);
		wanted_at_commit[kind] = false;
	}
	any_is_wanted_at_commit = false;
}

/* Registers the subject. */
void
sbmsg_schedule_database_init(void)
{
	static Subject subject = {.at_transaction_event = at_transaction_event};

	sbmsg_subject_register(&subject);
}
