/*
 * database.c
 *		When each database needs its worker, and how to rouse it.
 */
#include "postgres.h"

#include "access/transam.h"
#include "miscadmin.h"

#include "schedule/database.h"
#include "shmem/area.h"

static dshash_table *
schedule_table(void)
{
	return sbmsg_shared_table(SHARED_SCHEDULES, sizeof(Oid), sizeof(Schedule));
}

/* A new agenda knows nothing, so everything is due. */
Schedule *
sbmsg_schedule_lock(Oid database)
{
	bool found;
	Schedule *schedule = dshash_find_or_insert(schedule_table(), &database, &found);

	if (!found)
		*schedule = (Schedule){.database = database, .due = DT_NOBEGIN, .chores = ALL_CHORES};
	return schedule;
}

Schedule *
sbmsg_schedule_lock_existing(Oid database)
{
	return dshash_find(schedule_table(), &database, true);
}

void
sbmsg_schedule_unlock(Schedule *schedule)
{
	dshash_release_lock(schedule_table(), schedule);
}

/* Makes this process the database's worker, or the launcher, if there is none. */
bool
sbmsg_schedule_claim(Oid database)
{
	Schedule *schedule = sbmsg_schedule_lock(database);
	bool vacant = schedule->process == NULL;

	if (vacant)
	{
		schedule->process = MyLatch;
		schedule->served_at = GetCurrentTimestamp();
		schedule->make_way = false;
		schedule->status.pid = MyProcPid;
		schedule->status.lacks_slot_since = 0;
	}
	sbmsg_schedule_unlock(schedule);
	return vacant;
}

void
sbmsg_schedule_wake_launcher(void)
{
	Schedule *launcher = sbmsg_schedule_lock_existing(InvalidOid);

	if (launcher != NULL)
	{
		if (launcher->process != NULL)
			SetLatch(launcher->process);
		sbmsg_schedule_unlock(launcher);
	}
}

/* Never allocates, so transaction callbacks can use it. */
static void
post(int chores, TimestampTz due, bool is_urgent)
{
	Schedule *schedule = sbmsg_schedule_lock_existing(MyDatabaseId);
	bool earlier;
	Latch *worker;

	if (schedule == NULL)
		return;
	earlier = due < schedule->due || (is_urgent && !schedule->is_urgent);
	worker = schedule->process;
	schedule->due = Min(schedule->due, due);
	schedule->is_urgent |= is_urgent;
	schedule->chores |= chores;
	sbmsg_schedule_unlock(schedule);

	/* A worker that exits meanwhile wakes the launcher, which sees "due". */
	if (earlier && worker != NULL)
		SetLatch(worker);
	else if (earlier)
		sbmsg_schedule_wake_launcher();
}

/* Asks for a round at that time, or as soon after as the worker's pause between rounds allows. */
void
sbmsg_schedule_post(TimestampTz due)
{
	post(0, due, false);
}

/* The same, for a round that does these chores as well. */
void
sbmsg_schedule_post_tasks(int chores, TimestampTz due)
{
	post(chores, due, false);
}

/* Asks for a round with no pause before it. */
void
sbmsg_schedule_post_urgent(void)
{
	post(0, DT_NOBEGIN, true);
}

/* Copies of all databases' agendas. */
List *
sbmsg_schedule_list(void)
{
	dshash_seq_status scan;
	Schedule *schedule;
	List *copies = NIL;

	dshash_seq_init(&scan, schedule_table(), false);
	while ((schedule = dshash_seq_next(&scan)) != NULL)
	{
		if (OidIsValid(schedule->database))
			copies = lappend(copies, memcpy(palloc(sizeof(Schedule)), schedule, sizeof(Schedule)));
	}
	dshash_seq_term(&scan);
	return copies;
}

void
sbmsg_schedule_forget(Oid database)
{
	dshash_delete_key(schedule_table(), &database);
}

/* Makes this database's schedule if it has none, since those who post to it may not allocate. */
void
sbmsg_schedule_ensure(void)
{
	sbmsg_schedule_unlock(sbmsg_schedule_lock(MyDatabaseId));
}

/* Has the worker learn from the tables, at once, all that is due in this database. */
void
sbmsg_schedule_everything(void)
{
	sbmsg_schedule_post_tasks(ALL_CHORES, DT_NOBEGIN);

	/* A new schedule is due from the start, which nobody has been told. */
	sbmsg_schedule_wake_launcher();
}
