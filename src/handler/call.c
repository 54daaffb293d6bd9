/*
 * call.c
 *		One call of a handler's routine.
 *
 * The call has a subtransaction, so an error undoes only its own work.  All that it would otherwise
 * leave for the commit, or for the next call, is run or removed before that subtransaction ends.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "commands/prepare.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/guc.h"
#include "utils/portal.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"
#include "utils/timeout.h"

#include "auth/caller.h"
#include "auth/token.h"
#include "entity/consumers.h"
#include "handler/call.h"

/* A routine that goes on for this long after it was cancelled has its worker ended. */
#define CANCEL_GRACE_MS 1000

static TimeoutId timer;
static volatile sig_atomic_t is_overdue;
static bool constraints_were_set;
static ProcessUtility_hook_type next_utility_hook;

/* Runs in a signal handler, first at the call's limit, and then after each grace period. */
static void
interrupt_call(void)
{
	if (is_overdue)
		die(SIGTERM);
	else
		StatementCancelHandler(SIGINT);
	is_overdue = true;
}

static void
process_utility(PlannedStmt *statement, const char *query_text, bool is_read_only,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *destination,
				QueryCompletion *completion)
{
	ProcessUtility_hook_type run = next_utility_hook ? next_utility_hook : standard_ProcessUtility;

	constraints_were_set |= IsA(statement->utilityStmt, ConstraintsSetStmt);
	run(statement, query_text, is_read_only, context, parameters, environment, destination,
		completion);
}

/* Prepares a worker to make calls. */
void
sbmsg_handler_call_init(void)
{
	timer = RegisterTimeout(USER_TIMEOUT, interrupt_call);
	next_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
}

/* Is a call under way that has been cancelled for taking too long? */
bool
sbmsg_handler_call_is_overdue(void)
{
	return is_overdue;
}

static void
invoke(const Routine *routine, Datum message)
{
	LOCAL_FCINFO(fcinfo, 1);
	CallContext context = {.type = T_CallContext, .atomic = true};
	PgStat_FunctionCallUsage usage;
	FmgrInfo function;

	InvokeFunctionExecuteHook(routine->function);
	fmgr_info(routine->function, &function);
	InitFunctionCallInfoData(*fcinfo, &function, 1, InvalidOid,
							 routine->is_procedure ? (Node *) &context : NULL, NULL);
	fcinfo->args[0] = (NullableDatum){message};
	pgstat_init_function_usage(fcinfo, &usage);
	(void) FunctionCallInvoke(fcinfo);
	pgstat_end_function_usage(&usage, true);
}

/*
 * Calls the routine, and then does what its commit would.  Deferred triggers thus fail the call
 * that queued them, and within its time limit.  A held cursor would run its query at the commit.
 *
 * AfterTriggerFireDeferred() recycles the memory of the events, which a subtransaction may do only
 * if its parents have none.  They have none, since each earlier call has fired its own, and one
 * that did so by SET CONSTRAINTS was the last in its transaction.
 */
static void
run_to_the_end(const RoutineCall *call)
{
	int settings = NewGUCNestLevel();

	PushActiveSnapshot(GetTransactionSnapshot());
	invoke(&call->routine, call->message);
	PopActiveSnapshot();
	CommandCounterIncrement();
	AfterTriggerFireDeferred();
	PortalHashTableDeleteAll();
	if (MyXactFlags & XACT_FLAGS_ACCESSEDTEMPNAMESPACE)
	{
		PushActiveSnapshot(GetTransactionSnapshot());
		ResetTempTableNamespace();
		PopActiveSnapshot();
	}
	AtEOXact_GUC(false, settings);
}

/*
 * Removes what a routine may have tied to the connection, and a rollback would not remove.  It
 * cannot have listened, since LISTEN and sb.listen() both refuse a background process.
 */
static void
reset_connection(void)
{
	DropAllPreparedStatements();
	LockReleaseSession(USER_LOCKMETHOD);
	sbmsg_consumer_leave_all();
	sbmsg_token_forget_challenge();
	sbmsg_caller_forget_tokens();
}

/* Stops the timer.  Its cancel may have come too late to be raised, and must not hit other work. */
static void
stop_timer(RoutineCall *call)
{
	disable_timeout(timer, false);
	call->timed_out |= is_overdue;
	is_overdue = false;
	QueryCancelPending = false;
}

/*
 * Makes the call in a subtransaction, which it commits unless it sets the call's error.  That is
 * allocated in the current memory context.  No store may be open.
 */
void
sbmsg_handler_call(RoutineCall *call)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;

	Assert(call->limit > 0 && call->error == NULL && !call->timed_out);
	constraints_were_set = false;
	SetCurrentStatementStartTimestamp();
	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(caller);
	PG_TRY();
	{
		enable_timeout_every(timer, GetCurrentStatementStartTimestamp() + call->limit,
							 CANCEL_GRACE_MS);
		run_to_the_end(call);
		stop_timer(call);

		/* The routine may have caught the cancel, and so left its work half done. */
		if (call->timed_out)
			ereport(ERROR,
					(errcode(ERRCODE_QUERY_CANCELED), errmsg("routine returned after its timeout")));
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		stop_timer(call);
		MemoryContextSwitchTo(caller);
		call->error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	call->set_constraints = constraints_were_set;
	reset_connection();
}
