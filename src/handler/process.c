/*
 * process.c
 *		A handler's worker: one process that serves one handler, as its role.
 *
 * The role is the process's authenticated user, as if it had logged in.  No other user has ever
 * been current in it, so there is none that a routine could get back to.
 */
#include "postgres.h"

#include "access/parallel.h"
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

#include "delivery/wait.h"
#include "handler/batch.h"
#include "handler/crash.h"
#include "handler/demand.h"
#include "handler/process.h"
#include "notify/waiters.h"

/* A worker that is asked to make way for another handler's works for at least this long. */
#define TURN MILLISECONDS(250)

int sbmsg_handler_idle_timeout = 10 * 1000;

static HandlerAssignment assignment;
static bool is_idle;

static void
connect_as_role(void)
{
	char *name;

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerConnectWithoutLogin(assignment.handler.database, assignment.role);

	/* A login sets this, and with it is_superuser.  Not every server has done so for us. */
	StartTransactionCommand();
	name = GetUserNameFromId(assignment.role, true);
	if (name == NULL)
		proc_exit(0);
	SetConfigOption("session_authorization", name, PGC_BACKEND, PGC_S_OVERRIDE);

	/* The role's defaults may name another role to act as, which is not the handler's. */
	SetConfigOption("role", "none", PGC_BACKEND, PGC_S_OVERRIDE);
	CommitTransactionCommand();
	SetConfigOption("application_name", HANDLER_TYPE, PGC_BACKEND, PGC_S_OVERRIDE);
}

/*
 * Runs as the process exits, for whatever reason, which may be in mid-call and under any lock.  The
 * transaction has yet to abort, so its message is blamed before another worker can receive it.
 */
static void
resign(int code, Datum argument)
{
	HandlerState *state;

	LWLockReleaseAll();
	sbmsg_batch_note_exit();
	sbmsg_crash_note_remove();
	state = sbmsg_handler_state_lock_existing(&assignment.handler);
	state->running--;
	state->idle -= is_idle;
	sbmsg_handler_state_unlock(state);
	sbmsg_demand_call_worker(&assignment.handler);
}

/* Counts this worker in.  The state then stays until it has resigned. */
static void
enlist(void)
{
	HandlerState *state = sbmsg_handler_state_lock(&assignment.handler);

	state->running++;
	state->starts++;
	state->wanted_since = 0;
	sbmsg_handler_state_unlock(state);
	before_shmem_exit(resign, 0);
	sbmsg_demand_call_worker(&assignment.handler);
}

static bool
must_make_way(void)
{
	HandlerState *state = sbmsg_handler_state_lock_existing(&assignment.handler);
	bool must = state->must_make_way;

	sbmsg_handler_state_unlock(state);
	return must;
}

static void
set_idle(bool idle)
{
	HandlerState *state = sbmsg_handler_state_lock_existing(&assignment.handler);

	state->idle += idle ? 1 : -1;
	is_idle = idle;
	sbmsg_handler_state_unlock(state);
}

static void
sleep_until(TimestampTz time)
{
	pgstat_report_stat(false);
	pgstat_report_activity(STATE_IDLE, NULL);
	set_idle(true);
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 sbmsg_milliseconds_until(time), WaitEventExtensionNew("SbmsgHandlerMain"));
	set_idle(false);
}

static void
handle_interrupts(void)
{
	/* A cancel is meant for a call, as in an idle backend. */
	QueryCancelPending = false;
	CHECK_FOR_INTERRUPTS();
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
}

/* The entry point of a handler's worker. */
void
sbmsg_handler_main(Datum argument)
{
	MemoryContext scratch;
	TimestampTz started_at;
	TimestampTz worked_at;

	memcpy(&assignment, MyBgworkerEntry->bgw_extra, sizeof(assignment));
	connect_as_role();
	sbmsg_crash_note_open(&assignment.handler);
	enlist();
	sbmsg_batch_init();
	scratch = AllocSetContextCreate(TopMemoryContext, "sbmsg handler", ALLOCSET_DEFAULT_SIZES);
	started_at = worked_at = sbmsg_now();

	for (;;)
	{
		NextWakeup wakeup = NO_WAKEUP;
		BatchResult result;
		TimestampTz now;
		TimestampTz leave_at;

		ResetLatch(MyLatch);
		handle_interrupts();
		MemoryContextSwitchTo(scratch);
		MemoryContextReset(scratch);
		result = sbmsg_batch_run(&assignment.handler, &wakeup);

		now = sbmsg_now();
		if (result == BATCH_WORKED)
			worked_at = now;
		leave_at = worked_at + MILLISECONDS(sbmsg_handler_idle_timeout);
		if (result == BATCH_STOPPED || now >= leave_at ||
			((result != BATCH_WORKED || now >= started_at + TURN) && must_make_way()))
			proc_exit(0);
		if (result == BATCH_WORKED)
			pgstat_report_stat(false);
		else
			sleep_until(sbmsg_waiters_plan(Min(sbmsg_wakeup_time(&wakeup, now), leave_at)));
	}
}
