/*
 * worker.c
 *		The process that does, for one database, what nobody is calling for.
 *
 * Work comes in short tasks, each a transaction of its own, so that one that
 * fails holds up no other.  A task that writes nothing uses no transaction id.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_database.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/lock.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "message/ledger.h"
#include "schedule/database.h"
#include "schedule/entity.h"
#include "storage/cache.h"
#include "storage/call.h"
#include "storage/restore.h"
#include "worker/audit.h"
#include "worker/tasks.h"
#include "worker/worker.h"

#define FAILURE_DELAY SECONDS(5)
#define TIDY_INTERVAL SECONDS(300) /* when there are no audits to set the pace */
#define LOCKED_OUT_DELAY MILLISECONDS(200)

/* Well within the five seconds that DROP DATABASE waits for others to leave. */
#define DATABASE_CHECK_INTERVAL SECONDS(1)

/* Lets calls for the worker gather when they come without pause, unless one is urgent. */
#define MIN_ROUND_INTERVAL MILLISECONDS(2)

int sbmsg_audit_interval = 5 * 60 * 1000;
int sbmsg_worker_idle_timeout = 10 * 1000;

/* Chores that were put off, and until when. */
static int postponed_chores;
static TimestampTz postponed_until = NEVER;

/* Chores that have failed, and before when no new call for them is heeded. */
static int failed_chores;
static TimestampTz failed_chores_until;
static TimestampTz latest_retry_time; /* of any task that failed */

/* True while work that was taken off the agenda is unfinished. */
static bool in_round;

static void
leave_office(int code, Datum argument)
{
	Schedule *schedule;

	LWLockReleaseAll();
	schedule = sbmsg_schedule_lock_existing(MyDatabaseId);
	if (schedule == NULL)
		return;
	schedule->process = NULL;
	schedule->status.task_since = 0;
	schedule->chores |= in_round ? ALL_CHORES : postponed_chores;
	schedule->due = in_round ? DT_NOBEGIN : Min(schedule->due, postponed_until);
	sbmsg_schedule_unlock(schedule);
	sbmsg_schedule_wake_launcher();
}

/* Exits if somebody wants the database to themselves, to drop or copy it. */
static void
step_aside_if_asked(void)
{
	static TimestampTz next_check;
	TimestampTz now = sbmsg_now();
	LOCKTAG tag;

	if (now < next_check)
		return;
	next_check = now + DATABASE_CHECK_INTERVAL / 2;
	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
	if (LockAcquire(&tag, RowExclusiveLock, true, true) == LOCKACQUIRE_NOT_AVAIL)
		proc_exit(0);
	LockRelease(&tag, RowExclusiveLock, true);
}

static void
name_entity(void *path)
{
	errcontext("sbmsg worker serving \"%s\"", (const char *) path);
}

static TimestampTz
run_in_context(Task task, Store *store, EntityId id)
{
	const Entity *entity = id != 0 ? sbmsg_entity_by_id(store, id) : NULL;
	ErrorContextCallback context = {error_context_stack, name_entity, entity ? pstrdup(entity->path) : NULL};
	TimestampTz again;

	if (entity != NULL)
		error_context_stack = &context;
	again = task(store, id);
	error_context_stack = context.previous;
	return again;
}

static TimestampTz
run_in_transaction(Task task, EntityId entity)
{
	TimestampTz again = NEVER;

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	if (sbmsg_store_try_lock())
	{
		Store *store = sbmsg_call_begin(RowExclusiveLock);

		PushActiveSnapshot(GetTransactionSnapshot());
		again = run_in_context(task, store, entity);
		PopActiveSnapshot();
		sbmsg_call_end(store);
	}
	else if (sbmsg_catalog_may_exist())
		again = sbmsg_now() + LOCKED_OUT_DELAY;
	CommitTransactionCommand();
	return again;
}

static void
report_task(EntityId entity)
{
	Schedule *schedule = sbmsg_schedule_lock(MyDatabaseId);

	schedule->status.task_since = sbmsg_now();
	schedule->status.task_entity = entity;
	sbmsg_schedule_unlock(schedule);
}

static void
report_failure(EntityId entity, const char *message)
{
	Schedule *schedule = sbmsg_schedule_lock(MyDatabaseId);
	WorkerStatus *status = &schedule->status;

	status->failed_at = sbmsg_now();
	status->failed_entity = entity;
	strlcpy(status->failure, message, pg_mbcliplen(message, (int) strlen(message), sizeof(status->failure) - 1) + 1);
	sbmsg_schedule_unlock(schedule);
}

/* Returns when the task wants to run again.  An error is logged, and survived. */
static TimestampTz
run(Task task, EntityId entity)
{
	MemoryContext caller = CurrentMemoryContext;
	volatile TimestampTz again;

	step_aside_if_asked();
	report_task(entity);
	PG_TRY();
	{
		again = run_in_transaction(task, entity);
	}
	PG_CATCH();
	{
		const ErrorData *error;

		if (MyBackendType != B_BG_WORKER)
			PG_RE_THROW();
		HOLD_INTERRUPTS();
		EmitErrorReport();
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		AbortOutOfAnyTransaction();
		FlushErrorState();
		RESUME_INTERRUPTS();
		report_failure(entity, error->message);
		again = latest_retry_time = sbmsg_now() + FAILURE_DELAY;
		if (task == sbmsg_task_visit)
			sbmsg_task_back_off(entity, again);
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	return again;
}

static void
postpone(int chores, TimestampTz until)
{
	if (until != NEVER)
	{
		postponed_chores |= chores;
		postponed_until = Min(postponed_until, until);
	}
}

static TimestampTz
check_for_restore(Store *store, EntityId unused)
{
	return sbmsg_restore_pause(store);
}

static void
audit_if_due(TimestampTz now)
{
	Duration interval = sbmsg_audit_interval > 0 ? MILLISECONDS(sbmsg_audit_interval) : TIDY_INTERVAL;
	Schedule *schedule = sbmsg_schedule_lock(MyDatabaseId);
	bool is_first = schedule->audited_at == 0;
	bool is_due = schedule->audited_at + interval <= now;

	if (is_due)
		schedule->audited_at = now;
	sbmsg_schedule_unlock(schedule);
	if (!is_due || is_first)
		return;
	if (sbmsg_audit_interval > 0)
	{
		run(sbmsg_task_audit, 0);
		postpone(ALL_CHORES, now);
	}
	run(sbmsg_task_tidy_ledger, 0);
}

static void
do_chore(Chore chore, Task task, EntityId entity)
{
	TimestampTz again = run(task, entity);

	if (again == latest_retry_time)
	{
		failed_chores |= chore;
		failed_chores_until = again;
	}
	postpone(chore, again);
}

static void
do_chores(int chores, TimestampTz now)
{
	if (failed_chores_until <= now)
		failed_chores = 0;
	if (chores & failed_chores)
		postpone(chores & failed_chores, failed_chores_until);
	chores &= ~failed_chores;

	if (chores & CHORE_SURVEY)
		do_chore(CHORE_SURVEY, sbmsg_task_survey, 0);
	if (chores & CHORE_LEDGER)
	{
		List *entities = sbmsg_ledger_reported_entities();
		ListCell *cell;

		foreach(cell, entities)
			do_chore(CHORE_LEDGER, sbmsg_task_retire_reported, *(EntityId *) lfirst(cell));
	}
	if (chores & CHORE_CLEAN_UP)
		do_chore(CHORE_CLEAN_UP, sbmsg_task_clean_up, 0);
}

static void
visit_due_entities(void)
{
	TimestampTz next_due;
	List *due = sbmsg_schedule_take_due(sbmsg_now(), &next_due);
	ListCell *cell;

	sbmsg_schedule_post(next_due);
	foreach(cell, due)
	{
		EntityId entity = *(EntityId *) lfirst(cell);
		TimestampTz again = run(sbmsg_task_visit, entity);

		if (again != NEVER)
			sbmsg_schedule_entity(entity, again);
	}
}

static void
finish_round(void)
{
	Schedule *schedule = sbmsg_schedule_lock(MyDatabaseId);

	in_round = false;
	schedule->status.task_since = 0;
	schedule->status.exits_since_round = 0;
	sbmsg_schedule_unlock(schedule);
}

static void
do_round(TimestampTz now)
{
	Schedule *schedule = sbmsg_schedule_lock(MyDatabaseId);
	int chores = schedule->chores;
	TimestampTz paused_until;

	in_round = true;
	schedule->chores = 0;
	schedule->due = NEVER;
	schedule->is_urgent = false;
	sbmsg_schedule_unlock(schedule);
	if (postponed_until <= now)
	{
		chores |= postponed_chores;
		postponed_chores = 0;
		postponed_until = NEVER;
	}

	/* NEVER means that our version of the extension is not installed here. */
	pgstat_report_activity(STATE_RUNNING, "sbmsg maintenance");
	paused_until = run(check_for_restore, 0);
	if (paused_until == NEVER)
	{
		sbmsg_shared_forget_database(MyDatabaseId, InvalidOid);
		finish_round();
		proc_exit(0);
	}
	if (paused_until > now)
		postpone(chores, paused_until);
	else
	{
		do_chores(chores, now);
		visit_due_entities();
		audit_if_due(now);
	}
	finish_round();
	pgstat_report_stat(false);
	pgstat_report_activity(STATE_IDLE, NULL);
}

/* For tests: does a round in this backend, if the worker would do one now. */
void
sbmsg_worker_stand_in(void)
{
	TimestampTz now = sbmsg_now();
	Schedule *schedule = sbmsg_schedule_lock(MyDatabaseId);
	bool is_due = Min(schedule->due, postponed_until) <= now;

	sbmsg_schedule_unlock(schedule);
	if (is_due)
		do_round(now);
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

	/* From PostgreSQL 17 on; it would end the process, where an error ends a task. */
	if (GetConfigOption("transaction_timeout", true, false) != NULL)
		SetConfigOption("transaction_timeout", "0", PGC_SUSET, PGC_S_OVERRIDE);

	/* A send may take a message id between our look at it and our own insert. */
	SetConfigOption("lock_timeout", "500ms", PGC_SUSET, PGC_S_OVERRIDE);
}

void
sbmsg_worker_main(Datum database)
{
	MemoryContext round_context = AllocSetContextCreate(TopMemoryContext, "sbmsg worker", ALLOCSET_DEFAULT_SIZES);
	TimestampTz last_round = 0;

	connect_to(DatumGetObjectId(database));
	if (!sbmsg_schedule_claim(MyDatabaseId))
		proc_exit(0);
	before_shmem_exit(leave_office, 0);

	for (;;)
	{
		Duration idle_timeout = MILLISECONDS(sbmsg_worker_idle_timeout);
		TimestampTz now = sbmsg_now();
		TimestampTz due;
		Schedule *schedule;
		bool make_way;

		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
		step_aside_if_asked();

		schedule = sbmsg_schedule_lock(MyDatabaseId);
		due = schedule->is_urgent ? now : Max(Min(schedule->due, postponed_until), last_round + MIN_ROUND_INTERVAL);
		make_way = schedule->make_way && last_round != 0;
		sbmsg_schedule_unlock(schedule);

		if (make_way || (now > last_round + idle_timeout && due > now + idle_timeout))
			proc_exit(0);
		if (due <= now)
		{
			MemoryContextSwitchTo(round_context);
			MemoryContextReset(round_context);
			do_round(now);
			last_round = now;
		}
		else
			(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
							 sbmsg_milliseconds_until(Min(due, now + DATABASE_CHECK_INTERVAL)),
							 WaitEventExtensionNew("SbmsgWorkerMain"));
	}
}
