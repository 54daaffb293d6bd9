/*
 * launcher.c
 *		Starts a worker for each database that has something due, and the workers of handlers.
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
#include "storage/latch.h"
#include "storage/lwlock.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/wait_event.h"

#include "compat.h"
#include "handler/crash.h"
#include "handler/launch.h"
#include "schedule/database.h"
#include "schedule/process.h"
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

static bool is_preloaded;
static bool lack_was_logged;
static List *launches; /* in TopMemoryContext */

static BackgroundWorker
describe_process(const char *name, const char *function)
{
	BackgroundWorker process = {
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = "sbmsg",
	};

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

/*
 * For a preloaded library: starts the launcher with the server, unless a tool is converting that.
 */
void
sbmsg_launcher_register(void)
{
	BackgroundWorker launcher = describe_launcher();

	is_preloaded = true;
	if (!IsBinaryUpgrade && !is_becoming_subscriber())
		RegisterBackgroundWorker(&launcher);
}

/* Does the launcher start with the server? */
bool
sbmsg_launcher_is_preloaded(void)
{
	return is_preloaded;
}

/* Starts the launcher if none runs.  If two get started, the second exits. */
void
sbmsg_launcher_ensure(void)
{
	static TimestampTz next_check;
	static bool complained;
	TimestampTz now = GetCurrentStatementStartTimestamp();
	BackgroundWorker launcher;

	if (now < next_check || RecoveryInProgress() || IsBinaryUpgrade || !IsUnderPostmaster)
		return;
	next_check = now + CHECK_INTERVAL;
	if (!sbmsg_schedule_reserve_launcher_start(now, START_INTERVAL))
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

/* May a worker run in this database?  One in a template would keep it from being copied. */
bool
sbmsg_launcher_serves(Form_pg_database database)
{
	return database->datallowconn && !database->datistemplate &&
		   !database_is_invalid_form(database);
}

/* Returns the oids of the databases in which a worker may run, and sets "all" to those of all. */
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
		if (sbmsg_launcher_serves(database))
			usable = lappend_oid(usable, database->oid);
		MemoryContextSwitchTo(transaction);
	}
	table_endscan(scan);
	table_close(databases, AccessShareLock);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	return usable;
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
			sbmsg_schedule_count_exit(launch->database);
		}
		if (launch->handle == NULL && now >= launch->started_at + START_INTERVAL)
		{
			launches = foreach_delete_current(launches, cell);
			pfree(launch);
		}
	}
}

/* Returns when a database's worker may be started, or NEVER while one is starting or running. */
static TimestampTz
start_time(const WorkerStatus *status)
{
	ListCell *cell;

	foreach(cell, launches)
	{
		const Launch *launch = lfirst(cell);

		if (launch->database == status->database)
			return launch->handle ? NEVER : Max(status->due, launch->started_at + START_INTERVAL);
	}
	return status->pid != 0 ? NEVER : status->due;
}

/* Returns false if the server has no free worker slot. */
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
	else if (launches == NIL && !sbmsg_launch_has_workers() && !lack_was_logged)
	{
		/* No worker of ours holds a slot, so none can make way, and only the operator can help. */
		ereport(LOG,
				(errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				 errmsg("could not start an sbmsg worker: no background worker slot is free"),
				 errhint("Increase max_worker_processes.")));
		lack_was_logged = true;
	}
	MemoryContextSwitchTo(caller);
	return started;
}

/* Asks the running workers to exit after their turn, so that every database gets one. */
static void
make_way(List *statuses, TimestampTz now)
{
	ListCell *cell;

	foreach(cell, statuses)
		sbmsg_schedule_note_lack_of_slot(((const WorkerStatus *) lfirst(cell))->database, now);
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
	return timestamp_cmp_internal(((const WorkerStatus *) lfirst(a))->started_at,
								  ((const WorkerStatus *) lfirst(b))->started_at);
}

/* Starts the workers that are due, those of handlers last, and returns when the next one is. */
static TimestampTz
launch_due_workers(void)
{
	/* Read the schedules first.  A database that had one is then either listed, or was dropped. */
	List *statuses = sbmsg_schedule_statuses();
	List *existing;
	List *usable = list_databases(&existing);
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz next = NEVER;
	TimestampTz next_for_handlers;
	LaunchRound round = {now, usable};
	ListCell *cell;

	reap_launches(now);
	list_sort(statuses, least_recently_served_first);
	foreach(cell, statuses)
	{
		const WorkerStatus *status = lfirst(cell);
		TimestampTz start = start_time(status);

		if (!list_member_oid(existing, status->database))
			forget_database(status->database);
		else if (start > now)
			next = Min(next, start);
		else if (!list_member_oid(usable, status->database))
			next = Min(next, now + UNUSABLE_DELAY);
		else if (!start_worker(status->database, now))
		{
			round.maintenance_lacks_slot = true;
			break;
		}
	}

	next_for_handlers = sbmsg_launch_handlers(&round);
	if (round.maintenance_lacks_slot || round.handlers_lack_slot)
	{
		make_way(statuses, now);
		next = Min(next, now + NO_SLOT_DELAY);
	}
	return Min(next, next_for_handlers);
}

static void
resign(int code, Datum argument)
{
	LWLockReleaseAll();
	sbmsg_launch_end_all();
	sbmsg_schedule_resign(InvalidOid);
}

/* The launcher's entry point. */
void
sbmsg_launcher_main(Datum argument)
{
	MemoryContext scratch =
		AllocSetContextCreate(TopMemoryContext, "sbmsg launcher", ALLOCSET_DEFAULT_SIZES);
	List *existing;
	List *usable;
	ListCell *cell;

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	if (!sbmsg_schedule_claim(InvalidOid))
		proc_exit(0);
	before_shmem_exit(resign, 0);

	/* Any database may have something due, and a new schedule has a worker find out. */
	MemoryContextSwitchTo(scratch);
	usable = list_databases(&existing);
	foreach(cell, usable)
		sbmsg_schedule_ensure(lfirst_oid(cell));
	sbmsg_crash_notes_recover();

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
		MemoryContextReset(scratch);
		next = launch_due_workers();
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 sbmsg_milliseconds_until(next),
						 WaitEventExtensionNew("SbmsgLauncherMain"));
	}
}
