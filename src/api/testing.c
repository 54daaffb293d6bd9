/*
 * testing.c
 *		Control of time and of the worker, and a look at shared memory, for tests.
 *
 * The install script declares none of these, so only a superuser can reach them.
 * The controls are meant for a template database, where no real worker runs.
 */
#include "postgres.h"

#include "access/xact.h"
#include "fmgr.h"
#include "nodes/parsenodes.h"
#include "utils/portal.h"

#include "clock.h"
#include "shmem/entry.h"
#include "storage/catalog.h"
#include "worker/worker.h"

TimestampTz sbmsg_stopped_clock;

PG_FUNCTION_INFO_V1(sbmsg_test_set_clock);
PG_FUNCTION_INFO_V1(sbmsg_test_worker_round);
PG_FUNCTION_INFO_V1(sbmsg_test_has_hints);

/* Stops this backend's clock at the given time.  A rollback does not undo it. */
Datum
sbmsg_test_set_clock(PG_FUNCTION_ARGS)
{
	sbmsg_stopped_clock = PG_GETARG_TIMESTAMPTZ(0);
	PG_RETURN_VOID();
}

/* A procedure, because the worker's tasks are transactions of their own. */
Datum
sbmsg_test_worker_round(PG_FUNCTION_ARGS)
{
	MemoryContext caller = CurrentMemoryContext;

	if (fcinfo->context == NULL || !IsA(fcinfo->context, CallContext) || castNode(CallContext, fcinfo->context)->atomic)
		elog(ERROR, "not called as a procedure outside a transaction block");
	ForgetPortalSnapshots();
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	sbmsg_worker_stand_in();
	StartTransactionCommand();
	MemoryContextSwitchTo(caller);
	PG_RETURN_VOID();
}

/* Takes an entity's id. */
Datum
sbmsg_test_has_hints(PG_FUNCTION_ARGS)
{
	SharedKey key;
	SharedEntity *shared;

	sbmsg_catalog();
	key = sbmsg_shared_key(PG_GETARG_INT64(0));
	shared = sbmsg_shared_lock_existing(&key);
	if (shared != NULL)
		sbmsg_shared_unlock(shared);
	PG_RETURN_BOOL(shared != NULL);
}
