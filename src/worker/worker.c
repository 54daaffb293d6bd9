/*
 * worker.c
 *		The process that does, for one database, what nobody is calling for.
 *
 * It chooses the next task, survives its errors, sleeps, and decides when to exit.  See README.md.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/lwlock.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "compat.h"
#include "handler/launch.h"
#include "schedule/database.h"
#include "schedule/process.h"
#include "worker/task.h"
#include "worker/worker.h"

/* This is well within the five seconds that DROP DATABASE waits for others to leave. */
#define DATABASE_CHECK_INTERVAL SECONDS(1)

/* Notifications go first, but after so many in a row any other task that is due has a turn. */
#define MAX_NOTIFICATIONS_IN_A_ROW 16

/* A worker that is asked to make way for another database's works for at most this long. */
#define LONGEST_TURN MILLISECONDS(250)

/* A worker that has been at work for this long is not one that fails whenever it starts. */
#define HEALTHY_RUN SECONDS(5)

int sbmsg_worker_idle_timeout = 10 * 1000;

/* The task that has been taken from the schedule, while "has_task" is true. */
static Task task;
static bool has_task;

/* Runs as the process exits, for whatever reason, which may be in mid-task and under any lock. */
static void
resign(int code, Datum argument)
{
	LWLockReleaseAll();
	if (has_task)
		sbmsg_task_give_back(&task);
	sbmsg_schedule_resign(MyDatabaseId);
}

SBMSG_NORETURN static void
exit_normally(void)
{
	sbmsg_schedule_report_well();
	proc_exit(0);
}

/* Is somebody waiting to have the database to themselves, to drop, copy or move it? */
static bool
database_is_wanted(TimestampTz now)
{
	static TimestampTz next_check;

	if (now < next_check)
		return false;
	next_check = now + DATABASE_CHECK_INTERVAL / 2;
	return sbmsg_launch_database_is_wanted(MyDatabaseId);
}

/*
 * Returns the kind of task to run next, and says when that is due.
 *
 * Apart from notifications, the task that has been due longest goes first.  One that has more to
 * do is due again from the moment it ends, so it goes behind all that were waiting.
 */
static TaskKind
choose_kind(TimestampTz now, int notifications_in_a_row, TimestampTz *due_at)
{
	TimestampTz due[NUM_TASK_KINDS];
	TaskKind chosen = TASK_ENTITY;
	bool must_yield;

	sbmsg_schedule_read_due(due);
	for (TaskKind kind = 0; kind < NUM_DATABASE_TASKS; kind++)
	{
		if (due[kind] < due[chosen])
			chosen = kind;
	}
	must_yield = due[chosen] <= now && notifications_in_a_row >= MAX_NOTIFICATIONS_IN_A_ROW;
	if (!must_yield && (due[TASK_NOTIFICATION] <= now || due[TASK_NOTIFICATION] < due[chosen]))
		chosen = TASK_NOTIFICATION;
	*due_at = due[chosen];
	return chosen;
}

/* Runs the task that has been taken.  An error is logged, and survived. */
static void
run_task(void)
{
	MemoryContext caller = CurrentMemoryContext;
	volatile bool is_needed = true;

	has_task = true;
	PG_TRY();
	{
		is_needed = sbmsg_task_run(&task);
	}
	PG_CATCH();
	{
		const ErrorData *error;

		HOLD_INTERRUPTS();
		EmitErrorReport();
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		AbortOutOfAnyTransaction();
		FlushErrorState();
		RESUME_INTERRUPTS();
		sbmsg_task_note_failure(&task, error->message);
	}
	PG_END_TRY();
	has_task = false;
	MemoryContextSwitchTo(caller);
	if (!is_needed)
		exit_normally();
}

static void
handle_interrupts(void)
{
	CHECK_FOR_INTERRUPTS();
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
}

/*
 * Runs tasks until none is due, and returns when the next one is.  Sets "worked_at" to the time
 * of each.
 */
static TimestampTz
run_due_tasks(TimestampTz *worked_at)
{
	TimestampTz began_at = sbmsg_now();
	int notifications_in_a_row = 0;

	for (;;)
	{
		TimestampTz now = sbmsg_now();
		TimestampTz due;
		TaskKind kind;

		handle_interrupts();
		if (database_is_wanted(now) ||
			(now > began_at + LONGEST_TURN && sbmsg_schedule_status(MyDatabaseId).must_make_way))
			exit_normally();
		if (now > began_at + HEALTHY_RUN)
			sbmsg_schedule_report_well();

		kind = choose_kind(now, notifications_in_a_row, &due);
		if (due > now)
			return due;
		if (!sbmsg_task_take(kind, now, &task))
			continue;
		pgstat_report_activity(STATE_RUNNING, "sbmsg maintenance");
		run_task();
		pgstat_report_stat(false);
		MemoryContextReset(CurrentMemoryContext);
		notifications_in_a_row = kind == TASK_NOTIFICATION
									 ? Min(notifications_in_a_row + 1, MAX_NOTIFICATIONS_IN_A_ROW)
									 : 0;
		*worked_at = now;
	}
}

static void
connect_to(Oid database)
{
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);

	pgstat_report_appname(WORKER_TYPE);

	/* The database's defaults are meant for its applications. */
	SetConfigOption("default_transaction_isolation", "read committed", PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("default_transaction_read_only", "off", PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("search_path", "", PGC_SUSET, PGC_S_OVERRIDE);

	/* This exists from PostgreSQL 17 on.  It would end the process, where an error ends a task. */
	if (GetConfigOption("transaction_timeout", true, false) != NULL)
		SetConfigOption("transaction_timeout", "0", PGC_SUSET, PGC_S_OVERRIDE);

	/*
	 * Tasks skip what is locked, but a send may take a message id between our look at it and our
	 * own insert.  Every other task would then wait for as long as that sender's transaction.
	 */
	SetConfigOption("lock_timeout", "500ms", PGC_SUSET, PGC_S_OVERRIDE);
}

/* The worker's entry point.  The argument is the oid of its database. */
void
sbmsg_worker_main(Datum database)
{
	TimestampTz worked_at = 0;

	connect_to(DatumGetObjectId(database));
	if (!sbmsg_schedule_claim(MyDatabaseId))
		proc_exit(0);
	before_shmem_exit(resign, 0);
	MemoryContextSwitchTo(
		AllocSetContextCreate(TopMemoryContext, "sbmsg worker", ALLOCSET_DEFAULT_SIZES));

	for (;;)
	{
		TimestampTz due;
		TimestampTz now;
		Duration idle_timeout;

		/*
		 * A task that waits for a lock resets the latch too.  That loses no call, since the
		 * schedule is read again after the last task.
		 */
		ResetLatch(MyLatch);
		due = run_due_tasks(&worked_at);

		now = sbmsg_now();
		idle_timeout = MILLISECONDS(sbmsg_worker_idle_timeout);
		if (sbmsg_schedule_status(MyDatabaseId).must_make_way ||
			(now > worked_at + idle_timeout && due > now + idle_timeout))
			exit_normally();
		sbmsg_schedule_report_well();
		pgstat_report_activity(STATE_IDLE, NULL);
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 sbmsg_milliseconds_until(Min(due, now + DATABASE_CHECK_INTERVAL)),
						 WaitEventExtensionNew("SbmsgWorkerMain"));
	}
}
