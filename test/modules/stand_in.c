/*
 * stand_in.c
 *		Lets a test do the worker's tasks in a backend, and look at shared memory.
 *
 * It is meant for a server with no worker slot or a template database, where no real worker runs.
 */
#include "postgres.h"

#include "access/xact.h"
#include "fmgr.h"
#include "nodes/parsenodes.h"
#include "utils/fmgrprotos.h"
#include "utils/portal.h"

#include "shmem/entry.h"
#include "worker/task.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(worker_round);
PG_FUNCTION_INFO_V1(has_entry);
PG_FUNCTION_INFO_V1(stall_commits);

/*
 * This module may be loaded before the library, so it finds the library's symbols as it needs them.
 */
#define LIBRARY(symbol) \
	(*(__typeof__(&(symbol))) load_external_function("sbmsg", #symbol, true, NULL))

/*
 * The calls for a task gather for a moment after it has run, and on a stopped clock that moment
 * would never end.  So a task counts as due that much early, which never does harm.
 */
static TimestampTz
due_by(void)
{
	TimestampTz stopped = LIBRARY(sbmsg_stopped_clock);

	return (stopped != 0 ? stopped : GetCurrentTimestamp()) + TASK_GATHER_TIME;
}

static void
run(Task *task)
{
	MemoryContext caller = CurrentMemoryContext;

	(void) LIBRARY(sbmsg_task_run)(task);
	MemoryContextSwitchTo(caller);
}

/* All are taken before any is run, since one that has more to do is due again at once. */
static void
run_entity_tasks(void)
{
	List *tasks = NIL;
	ListCell *cell;
	Task task;

	for (TaskKind kind = NUM_DATABASE_TASKS; kind < NUM_TASK_KINDS; kind++)
	{
		while (LIBRARY(sbmsg_task_take)(kind, due_by(), &task))
			tasks = lappend(tasks, memcpy(palloc(sizeof(Task)), &task, sizeof(Task)));
	}
	foreach(cell, tasks)
		run(lfirst(cell));
}

static void
run_database_tasks(TaskKind from, TaskKind to)
{
	Task task;

	for (TaskKind kind = from; kind < to; kind++)
	{
		if (LIBRARY(sbmsg_task_take)(kind, due_by(), &task))
			run(&task);
	}
}

/*
 * Runs each task that is due, once, and raises any error.  It is a procedure, because tasks are
 * transactions of their own.
 */
Datum
worker_round(PG_FUNCTION_ARGS)
{
	MemoryContext caller = CurrentMemoryContext;

	if (fcinfo->context == NULL || !IsA(fcinfo->context, CallContext) ||
		castNode(CallContext, fcinfo->context)->atomic)
		elog(ERROR, "not called as a procedure outside a transaction block");
	ForgetPortalSnapshots();
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	run_database_tasks(0, FIRST_PERIODIC_TASK);
	run_entity_tasks();
	run_database_tasks(FIRST_PERIODIC_TASK, NUM_DATABASE_TASKS);
	StartTransactionCommand();
	MemoryContextSwitchTo(caller);
	PG_RETURN_VOID();
}

/*
 * Takes the message table and an entity's id, and says whether shared memory has an entry for it.
 */
Datum
has_entry(PG_FUNCTION_ARGS)
{
	SharedKey key = {MyDatabaseId, PG_GETARG_OID(0), PG_GETARG_INT64(1)};
	SharedEntity *shared = LIBRARY(sbmsg_shared_lock_existing)(&key);

	if (shared != NULL)
		(void) LIBRARY(sbmsg_shared_unlock)(shared);
	PG_RETURN_BOOL(shared != NULL);
}

static void
stall_commit(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_COMMIT)
		DirectFunctionCall1(pg_advisory_lock_shared_int8, Int64GetDatum(2));
}

/*
 * Has this backend's commits wait for advisory lock 2, at the point where others see their rows
 * but have not been sent their invalidations.
 */
Datum
stall_commits(PG_FUNCTION_ARGS)
{
	RegisterXactCallback(stall_commit, NULL);
	PG_RETURN_VOID();
}
