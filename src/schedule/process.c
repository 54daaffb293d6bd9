/*
 * process.c
 *		Which process serves a database, and how it is doing.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "schedule/process.h"
#include "schedule/shared.h"

/* Returns a copy of the status of a database's worker. */
WorkerStatus
sbmsg_schedule_status(Oid database)
{
	Schedule *schedule = sbmsg_schedule_lock(database);
	WorkerStatus status = schedule->status;

	sbmsg_schedule_unlock(schedule);
	return status;
}

/* Makes this process the database's worker and returns true, unless there is one already. */
bool
sbmsg_schedule_claim(Oid database)
{
	Schedule *schedule = sbmsg_schedule_lock(database);
	bool is_vacant = schedule->latch == NULL;

	if (is_vacant)
	{
		schedule->latch = MyLatch;
		schedule->status.pid = MyProcPid;
		schedule->status.started_at = GetCurrentTimestamp();
		schedule->status.must_make_way = false;
		schedule->status.lacks_slot_since = 0;
	}
	sbmsg_schedule_unlock(schedule);
	return is_vacant;
}

/* Gives up a claim as the process exits, and has the launcher consider a successor. */
void
sbmsg_schedule_resign(Oid database)
{
	Schedule *schedule = sbmsg_schedule_lock_existing(database);

	if (schedule == NULL)
		return;
	Assert(schedule->latch == MyLatch);
	schedule->latch = NULL;
	schedule->status.pid = 0;
	schedule->status.task_since = 0;
	sbmsg_schedule_unlock(schedule);
	sbmsg_schedule_wake_launcher();
}

/*
 * Returns true if no launcher runs, and the caller should start one.  A launcher takes a moment to
 * come up, so no other caller is told the same for "interval".
 */
bool
sbmsg_schedule_reserve_launcher_start(TimestampTz now, Duration interval)
{
	Schedule *launcher = sbmsg_schedule_lock(InvalidOid);
	bool is_needed = launcher->latch == NULL && launcher->paused_until <= now;

	if (is_needed)
		launcher->paused_until = now + interval;
	sbmsg_schedule_unlock(launcher);
	return is_needed;
}

/* Counts the exit of a worker.  The launcher does it, since one that fails to connect cannot. */
void
sbmsg_schedule_count_exit(Oid database)
{
	Schedule *schedule = sbmsg_schedule_lock_existing(database);

	if (schedule == NULL)
		return;
	schedule->status.exits_in_a_row++;
	sbmsg_schedule_unlock(schedule);
}

/*
 * Says that the server has no free worker slot.  If this database has a worker, that is asked to
 * make way.  If it has none and needs one, that is noted for sb.health().
 */
void
sbmsg_schedule_note_lack_of_slot(Oid database, TimestampTz now)
{
	Schedule *schedule = sbmsg_schedule_lock_existing(database);

	if (schedule == NULL)
		return;
	schedule->status.must_make_way = schedule->latch != NULL;
	if (schedule->latch != NULL)
		SetLatch(schedule->latch);
	else if (schedule->status.due <= now && schedule->status.lacks_slot_since == 0)
		schedule->status.lacks_slot_since = now;
	sbmsg_schedule_unlock(schedule);
}

/*
 * Removes the schedule of a dropped database, after its entities' entries.  If it is still in use,
 * as by a new database with the same oid, it stays, since nodes and a worker point to it.
 */
void
sbmsg_schedule_forget(Oid database)
{
	Schedule *schedule = sbmsg_schedule_lock_existing(database);

	if (schedule == NULL)
		return;
	if (schedule->latch != NULL || DsaPointerIsValid(schedule->notifications.first) ||
		DsaPointerIsValid(schedule->entities.first))
		sbmsg_schedule_unlock(schedule);
	else
		sbmsg_schedule_delete(schedule);
}

/* Says that the worker begins work on an entity, or on none in particular if that is zero. */
void
sbmsg_schedule_report_task(EntityId entity)
{
	Schedule *schedule = sbmsg_schedule_lock(MyDatabaseId);

	schedule->status.task_since = sbmsg_now();
	schedule->status.task_entity = entity;
	sbmsg_schedule_unlock(schedule);
}

/* Says that the worker is between tasks, and has got through its work or a good deal of it. */
void
sbmsg_schedule_report_well(void)
{
	Schedule *schedule = sbmsg_schedule_lock(MyDatabaseId);

	schedule->status.task_since = 0;
	schedule->status.exits_in_a_row = 0;
	sbmsg_schedule_unlock(schedule);
}

/* Records the error of a task, and the entity that it was working on, which may be zero. */
void
sbmsg_schedule_report_failure(EntityId entity, const char *message)
{
	Schedule *schedule = sbmsg_schedule_lock(MyDatabaseId);
	WorkerStatus *status = &schedule->status;

	status->failed_at = sbmsg_now();
	status->failed_entity = entity;
	strlcpy(status->failure, message,
			pg_mbcliplen(message, (int) strlen(message), sizeof(status->failure) - 1) + 1);
	sbmsg_schedule_unlock(schedule);
}

/* Records that an audit has had to find this many of an entity's messages again. */
void
sbmsg_schedule_report_repairs(EntityId entity, int64 messages)
{
	Schedule *schedule = sbmsg_schedule_lock(MyDatabaseId);

	Assert(messages > 0);
	schedule->status.audit_repairs += messages;
	schedule->status.last_repaired = entity;
	sbmsg_schedule_unlock(schedule);
}
