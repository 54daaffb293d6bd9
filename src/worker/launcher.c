/*
 * launcher.c
 *		Starts a worker for each database that has something due.
 *
 * The launcher connects to no database, and so is in nobody's way.  It starts
 * with the server if the library is preloaded, and otherwise with the first call.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/wait_event.h"

#include "compat.h"
#include "schedule/database.h"
#include "shmem/entry.h"
#include "storage/database_state.h"
#include "worker/launcher.h"

#define LAUNCHER_RESTART_SECONDS 1

/* The least time between two starts, of the launcher or of one database's worker. */
#define START_INTERVAL SECONDS(1)

/* How often a backend makes sure that there is a launcher. */
#define CHECK_INTERVAL SECONDS(1)

/* How soon a worker that found no free slot is tried again. */
#define NO_SLOT_DELAY MILLISECONDS(200)

/* How often to see whether a database has stopped refusing its worker. */
#define UNUSABLE_DELAY SECONDS(5)

typedef struct Launch
{
	Oid database;
	BackgroundWorkerHandle *handle;
	TimestampTz started_at;
} Launch;

static bool lack_was_logged;
static List *launches; /* in TopMemoryContext */

static BackgroundWorker
describe_process(const char *name, const char *function)
{
	BackgroundWorker process = {
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = "sbmsg"};

	strlcpy(process.bgw_name, name, BGW_MAXLEN);
	strlcpy(process.bgw_type, name, BGW_MAXLEN);
	strlcpy(process.bgw_function_name, function, BGW_MAXLEN);
	return process;
}

static BackgroundWorker
describe_launcher(void)
{
	BackgroundWorker launcher = describe_process("sbmsg launcher", "sbmsg_launcher_main");

	launcher.bgw_restart_time = LAUNCHER_RESTART_SECONDS;
	return launcher;
}

static bool
is_set_to(const char *setting, const char *value)
{
	return strcmp(GetConfigOption(setting, false, false), value) == 0;
}

/*
 * pg_createsubscriber promotes a standby first, and subscribes its tables only
 * afterwards.  A worker that ran in between would make the copy differ from the
 * publisher's.  We know the tool by the options that it starts the server with.
 * On a server that merely has the same, the first call starts the launcher.
 */
static bool
is_becoming_subscriber(void)
{
	return is_set_to("max_logical_replication_workers", "0") && is_set_to("listen_addresses", "") &&
		   is_set_to("unix_socket_permissions", "448"); /* 0700 */
}

/* For a preloaded library: starts the launcher with the server, unless a tool is converting that. */
void
sbmsg_launcher_register(void)
{
	BackgroundWorker launcher = describe_launcher();

	if (!IsBinaryUpgrade && !is_becoming_subscriber())
		RegisterBackgroundWorker(&launcher);
}

/* Starts the launcher if none runs.  If two get started, the second exits. */
void
sbmsg_launcher_ensure(void)
{
	static TimestampTz next_check;
	static bool complained;
	TimestampTz now = GetCurrentStatementStartTimestamp();
	BackgroundWorker launcher;
	Schedule *schedule;
	bool needed;

	if (now < next_check || RecoveryInProgress() || IsBinaryUpgrade || !IsUnderPostmaster)
		return;
	next_check = now + CHECK_INTERVAL;

	/* The launcher's "due" says when another start may be tried. */
	schedule = sbmsg_schedule_lock(InvalidOid);
	needed = schedule->process == NULL && schedule->due <= now;
	if (needed)
		schedule->due = now + START_INTERVAL;
	sbmsg_schedule_unlock(schedule);
	if (!needed)
		return;

	launcher = describe_launcher();
	if (!RegisterDynamicBackgroundWorker(&launcher, NULL) && !complained)
	{
		ereport(LOG,
				(errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				 errmsg("could not start the sbmsg launcher: no background worker slot is free"),
				 errhint("Increase max_worker_processes.")));
		complained = true;
	}
}

/* Templates are left in peace. */
bool
sbmsg_database_takes_workers(Form_pg_database database)
{
	return database->datallowconn && !database->datistemplate && !database_is_invalid_form(database);
}

/* The databases in which a worker may run. */
static List *
list_databases(List **all)
{
	MemoryContext caller = CurrentMemoryContext;
	List *usable = NIL;
	Relation databases;
	TableScanDesc scan;
	HeapTuple tuple;

	*all = NIL;
	StartTransactionCommand();
	(void) GetTransactionSnapshot();
	databases = table_open(DatabaseRelationId, AccessShareLock);
	scan = table_beginscan_catalog(databases, 0, NULL);
	while (HeapTupleIsValid(tuple = heap_getnext(scan, ForwardScanDirection)))
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(tuple);
		MemoryContext transaction = MemoryContextSwitchTo(caller);

		*all = lappend_oid(*all, database->oid);
		if (sbmsg_database_takes_workers(database))
			usable = lappend_oid(usable, database->oid);
		MemoryContextSwitchTo(transaction);
	}
	table_endscan(scan);
	table_close(databases, AccessShareLock);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	return usable;
}

/* A worker that fails while it connects cannot say so itself. */
static void
count_exit(Oid database)
{
	Schedule *schedule = sbmsg_schedule_lock_existing(database);

	if (schedule == NULL)
		return;
	schedule->status.exits_since_round++;
	sbmsg_schedule_unlock(schedule);
}

/* Forgets the launches that have ended and no longer hold back the next. */
static void
reap_launches(TimestampTz now)
{
	ListCell *cell;

	foreach(cell, launches)
	{
		Launch *launch = lfirst(cell);
		pid_t pid;

		if (launch->handle != NULL && GetBackgroundWorkerPid(launch->handle, &pid) == BGWH_STOPPED)
		{
			pfree(launch->handle);
			launch->handle = NULL;
			count_exit(launch->database);
		}
		if (launch->handle == NULL && now >= launch->started_at + START_INTERVAL)
		{
			launches = foreach_delete_current(launches, cell);
			pfree(launch);
		}
	}
}

/* When a database's worker may be started; NEVER while one is about. */
static TimestampTz
start_time(const Schedule *schedule)
{
	ListCell *cell;

	foreach(cell, launches)
	{
		const Launch *launch = lfirst(cell);

		if (launch->database == schedule->database)
			return launch->handle ? NEVER : Max(schedule->due, launch->started_at + START_INTERVAL);
	}
	return schedule->process ? NEVER : schedule->due;
}

static bool
start_worker(Oid database, TimestampTz now)
{
	BackgroundWorker worker = describe_process(WORKER_TYPE, "sbmsg_worker_main");
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	BackgroundWorkerHandle *handle;
	bool started;

	worker.bgw_main_arg = ObjectIdGetDatum(database);
	worker.bgw_notify_pid = MyProcPid;
	started = RegisterDynamicBackgroundWorker(&worker, &handle);
	if (started)
	{
		Launch *launch = palloc(sizeof(Launch));

		*launch = (Launch){database, handle, now};
		launches = lappend(launches, launch);
		lack_was_logged = false;
	}
	else if (launches == NIL && !lack_was_logged)
	{
		/* None of ours can make way. */
		ereport(LOG,
				(errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				 errmsg("could not start an sbmsg worker: no background worker slot is free"),
				 errhint("Increase max_worker_processes.")));
		lack_was_logged = true;
	}
	MemoryContextSwitchTo(caller);
	return started;
}

/* Asks the running workers to exit after their round, so that all get a turn. */
static void
make_way(List *schedules, TimestampTz now)
{
	ListCell *cell;

	foreach(cell, schedules)
	{
		Schedule *schedule = sbmsg_schedule_lock_existing(((const Schedule *) lfirst(cell))->database);

		if (schedule == NULL)
			continue;
		schedule->make_way = schedule->process != NULL;
		if (schedule->process != NULL)
			SetLatch(schedule->process);
		else if (schedule->due <= now && schedule->status.lacks_slot_since == 0)
			schedule->status.lacks_slot_since = now;
		sbmsg_schedule_unlock(schedule);
	}
}

static void
forget_database(Oid database)
{
	sbmsg_shared_forget_database(database, InvalidOid);
	sbmsg_schedule_forget(database);
	sbmsg_database_state_forget(database);
}

static int
least_recently_served_first(const ListCell *a, const ListCell *b)
{
	return timestamp_cmp_internal(((const Schedule *) lfirst(a))->served_at, ((const Schedule *) lfirst(b))->served_at);
}

/* Starts the workers that are due, and returns when the next one is. */
static TimestampTz
launch_due_workers(void)
{
	/* Agendas first: a database that has one by now is in the list, or dropped. */
	List *schedules = sbmsg_schedule_list();
	List *existing;
	List *usable = list_databases(&existing);
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz next = NEVER;
	ListCell *cell;

	reap_launches(now);
	list_sort(schedules, least_recently_served_first);
	foreach(cell, schedules)
	{
		const Schedule *schedule = lfirst(cell);
		TimestampTz start = start_time(schedule);

		if (!list_member_oid(existing, schedule->database))
			forget_database(schedule->database);
		else if (start > now)
			next = Min(next, start);
		else if (!list_member_oid(usable, schedule->database))
			next = Min(next, now + UNUSABLE_DELAY);
		else if (!start_worker(schedule->database, now))
		{
			make_way(schedules, now);
			return Min(next, now + NO_SLOT_DELAY);
		}
	}
	return next;
}

static void
leave_office(int code, Datum argument)
{
	Schedule *schedule;

	LWLockReleaseAll();
	schedule = sbmsg_schedule_lock(InvalidOid);
	schedule->process = NULL;
	sbmsg_schedule_unlock(schedule);
}

void
sbmsg_launcher_main(Datum argument)
{
	MemoryContext round_context = AllocSetContextCreate(TopMemoryContext, "sbmsg launcher", ALLOCSET_DEFAULT_SIZES);
	List *existing;
	List *usable;
	ListCell *cell;

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	if (!sbmsg_schedule_claim(InvalidOid))
		proc_exit(0);
	before_shmem_exit(leave_office, 0);

	/* Any database may have something due; a new agenda gets it a visit. */
	MemoryContextSwitchTo(round_context);
	usable = list_databases(&existing);
	foreach(cell, usable)
		sbmsg_schedule_unlock(sbmsg_schedule_lock(lfirst_oid(cell)));

	for (;;)
	{
		TimestampTz next;

		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
		MemoryContextReset(round_context);
		next = launch_due_workers();
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 sbmsg_milliseconds_until(next), WaitEventExtensionNew("SbmsgLauncherMain"));
	}
}
