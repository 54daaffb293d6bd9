/*
 * batch.c
 *		One transaction of a handler's worker.
 *
 * It receives a message, calls the routine and settles the message, and does so again for as long
 * as the calls are quick.  README.md says how each way of failing is pinned on one message.
 */
#include "postgres.h"

#include "access/xact.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "handler/batch.h"
#include "handler/call.h"
#include "handler/crash.h"
#include "handler/take.h"
#include "notify/waiters.h"
#include "stats/counts.h"

/*
 * The server tracks 64 subtransactions of a backend in shared memory, and one more slows every
 * snapshot.  This leaves room for a call that uses more of them than those before it.
 */
#define MAX_SUBTRANSACTIONS (PGPROC_MAX_CACHED_SUBXIDS * 3 / 4)

/* No call joins a transaction that is older than this. */
#define SHARING_TIME MILLISECONDS(20)

/* How long the calls that have returned wait for a later one, before that is put off. */
#define SHARING_PATIENCE MILLISECONDS(500)

/* A call that always ends in a deadlock or a serialization failure is at fault after all. */
#define MAX_CONFLICTS_IN_A_ROW 10

/* Dead letters have no count of deliveries to run out, so one that fails must at least wait. */
#define DEAD_LETTER_RETRY_DELAY SECONDS(10)

#define CHANGE_POLL_INTERVAL MILLISECONDS(100)
#define MAX_ERROR_BYTES 4096

typedef enum Stage
{
	STAGE_TAKING,  /* a failure is no message's fault */
	STAGE_CALLING, /* the routine runs for the latest message */
	STAGE_SETTLING /* a failure may be the fault of any call so far */
} Stage;

typedef struct Batch
{
	SharedKey handler;
	Taker taker;
	Stage stage;
	int calls;
	bool has_worked;
	bool must_commit;	 /* no other call may join */
	int64 settled_blame; /* the identity of a blamed message that the commit disposes of */
	int subtransactions; /* used so far */
	int most_for_one;	 /* ... and the most that one call has used */
	bool is_on_patience; /* the latest call's limit is SHARING_PATIENCE, and not its timeout */
} Batch;

/* It is static for the sake of the exit callback, and of the error handler. */
static Batch batch;
static int conflicts_in_a_row;

static HandlerState *
lock_state(void)
{
	return sbmsg_handler_state_lock_existing(&batch.handler);
}

static void
stop_sharing(void)
{
	HandlerState *state = lock_state();

	sbmsg_handler_state_stop_sharing(state);
	sbmsg_handler_state_unlock(state);
}

static void
blame_latest(const char *error, bool has_aborted)
{
	HandlerState *state = lock_state();

	state->aborted_calls += has_aborted;
	sbmsg_handler_state_blame(state, batch.taker.identity, batch.taker.blame.failures + 1, error);
	sbmsg_handler_state_unlock(state);
}

static void
forget_settled_blame(void)
{
	HandlerState *state;
	Blame *blame;

	if (batch.settled_blame == 0)
		return;
	state = lock_state();
	if ((blame = sbmsg_handler_state_find_blame(state, batch.settled_blame)) != NULL)
		blame->identity = 0;
	sbmsg_handler_state_unlock(state);
	batch.settled_blame = 0;
}

static bool
is_conflict(const ErrorData *error)
{
	return error->sqlerrcode == ERRCODE_T_R_SERIALIZATION_FAILURE ||
		   error->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED;
}

/* Ends the latest delivery as one that has failed, and counts. */
static void
abandon(const char *error)
{
	int length = pg_mbcliplen(error, (int) strlen(error), MAX_ERROR_BYTES);

	sbmsg_take_settle(
		&batch.taker,
		(Settlement){SETTLE_ABANDON, .error = cstring_to_text_with_len(error, length),
					 .has_duration = MailboxSubqueue(batch.handler.id) != SUBQUEUE_MAIN,
					 .duration = DEAD_LETTER_RETRY_DELAY});
}

/* A stream has no settlement that would add a call to its totals. */
static void
count_stream_delivery(Counter outcome)
{
	EntityId stream = MailboxEntity(batch.handler.id);

	sbmsg_counts_add(stream, TOTAL_RECEIVED, 1);
	sbmsg_counts_add(stream, outcome, 1);
}

/* Writes to the tables what an earlier delivery could not, since it never committed. */
static void
settle_blamed(void)
{
	const char *error = batch.taker.blame.error;

	/* A dead letter has nowhere further to go, and would end worker after worker. */
	if (MailboxSubqueue(batch.handler.id) != SUBQUEUE_MAIN)
		sbmsg_take_settle(&batch.taker,
						  (Settlement){SETTLE_DEFER, .error = cstring_to_text(error)});
	else if (!batch.taker.is_stream)
		abandon(error);

	/* The next message may crash the server too, and must not take this with it. */
	ForceSyncCommit();
}

static const char *
describe_failure(const RoutineCall *call)
{
	if (call->timed_out)
		return psprintf("the handler's routine exceeded its timeout of %lld ms",
						(long long) (call->limit / MILLISECONDS(1)));
	if (call->error->sqlerrcode == ERRCODE_INVALID_TRANSACTION_TERMINATION)
		return "a handler's routine cannot commit or roll back: it runs in the transaction that "
			   "settles its message";
	return call->error->message;
}

static void
log_failure(ErrorData *error, const char *failure)
{
	error->elevel = LOG;
	error->message =
		psprintf("sbmsg handler of \"%s\" failed on message %lld: %s", batch.taker.path,
				 (long long) batch.taker.token.sequence_number, failure);
	ThrowErrorData(error);
}

/* Deals with a call that has been undone.  A stream's position is back before its message. */
static void
handle_failure(const RoutineCall *call)
{
	const char *failure = describe_failure(call);
	HandlerState *state;

	batch.must_commit = true;
	if (is_conflict(call->error) && batch.calls == 1)
		ReThrowError(call->error);

	/* It may do well alone; or the routine has been dropped, which is no fault of the message. */
	if ((call->timed_out ? batch.is_on_patience : is_conflict(call->error)) ||
		!sbmsg_take_can_run(&batch.taker))
	{
		state = lock_state();
		sbmsg_handler_state_put_off(state, batch.taker.identity);
		sbmsg_handler_state_unlock(state);
		if (!batch.taker.is_stream)
			sbmsg_take_settle(&batch.taker, (Settlement){SETTLE_RELEASE});
		return;
	}

	log_failure(call->error, failure);
	if (batch.taker.is_stream)
	{
		blame_latest(failure, false);
		count_stream_delivery(TOTAL_ABANDONED);
		return;
	}
	abandon(failure);
	state = lock_state();
	sbmsg_handler_state_note_error(state, failure);
	sbmsg_handler_state_unlock(state);
}

static void
call_routine(RoutineCall *call)
{
	const Taker *taker = &batch.taker;

	batch.is_on_patience = batch.calls > 0 && taker->timeout > SHARING_PATIENCE;
	*call = (RoutineCall){taker->routine, taker->message,
						  batch.is_on_patience ? SHARING_PATIENCE : taker->timeout};
	if (batch.calls++ == 0)
		pgstat_report_activity(STATE_RUNNING, psprintf("handling \"%s\"", taker->path));
	sbmsg_crash_note_write(taker->identity, taker->blame.failures + 1);
	batch.stage = STAGE_CALLING;
	sbmsg_handler_call(call);
	batch.stage = STAGE_SETTLING;
	batch.must_commit |= call->set_constraints;
	if (taker->is_stream && call->error == NULL)
		count_stream_delivery(TOTAL_COMPLETED);
}

/*
 * Takes a message and sees to it, or sets must_commit if there is none.  Returns false if the
 * handler cannot run.
 *
 * A stream has no lease to end.  So it is read in a subtransaction, which a failed call rolls back.
 */
static bool
handle_next(NextWakeup *wakeup)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	Taker *taker = &batch.taker;
	RoutineCall call = {0};
	bool is_taken;

	batch.stage = STAGE_TAKING;
	if (!sbmsg_take_can_run(taker))
	{
		batch.stage = STAGE_SETTLING;
		return false;
	}
	if (taker->is_stream)
		BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(caller);

	is_taken = sbmsg_take_next(taker, wakeup);
	if (is_taken)
	{
		/* A waiter that does not look would use up wake-ups that are meant for others. */
		sbmsg_waiters_leave();
		batch.has_worked = true;
		if (taker->is_for_routine)
			call_routine(&call);
		else
			settle_blamed();
	}
	batch.stage = STAGE_SETTLING;
	batch.must_commit |= !is_taken || taker->must_commit;

	if (taker->is_stream && call.error != NULL)
		RollbackAndReleaseCurrentSubTransaction();
	else if (taker->is_stream)
		ReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;

	if (call.error != NULL)
		handle_failure(&call);
	else if (is_taken && taker->blame.identity != 0)
		batch.settled_blame = taker->identity;
	else if (is_taken && !taker->is_stream)
		sbmsg_take_settle(&batch.taker, (Settlement){SETTLE_COMPLETE});
	return true;
}

/* May another call join this transaction? */
static bool
has_room(void)
{
	int used = MyProc->subxidStatus.count;

	batch.most_for_one = Max(batch.most_for_one, used - batch.subtransactions);
	batch.subtransactions = used;

	/* Under one snapshot, a call would not see what was committed before its message was sent. */
	return !batch.must_commit && !IsolationUsesXactSnapshot() &&
		   batch.calls < MAX_SUBTRANSACTIONS && used + batch.most_for_one <= MAX_SUBTRANSACTIONS &&
		   GetCurrentTimestamp() < GetCurrentTransactionStartTimestamp() + SHARING_TIME;
}

static bool
is_installed(void)
{
	return sbmsg_catalog_if_installed() != NULL && sbmsg_shared_key_is_ours(&batch.handler) &&
		   !sbmsg_catalog_is_replica();
}

/* It has, if it was replaced by one of lower concurrency. */
static bool
has_too_many_workers(void)
{
	HandlerState *state = lock_state();
	int running = state->running;

	sbmsg_handler_state_unlock(state);
	return running > batch.taker.row.concurrency;
}

static BatchResult
handle_messages(NextWakeup *wakeup)
{
	MemoryContext transaction = CurrentMemoryContext;
	MemoryContext scratch;
	uint64 changes = sbmsg_catalog_changes;
	bool can_run;

	if (!is_installed())
		return BATCH_STOPPED;
	if (XactReadOnly)
		ereport(ERROR,
				(errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				 errmsg("cannot handle messages while default_transaction_read_only is on")));
	sbmsg_waiters_arm(batch.handler.id, NULL);
	if (!sbmsg_handler_row_try_share(batch.handler.id))
	{
		wakeup->due = sbmsg_now() + CHANGE_POLL_INTERVAL;
		return BATCH_IDLE;
	}
	if (!sbmsg_take_begin(&batch.taker, batch.handler.id) || has_too_many_workers())
		return BATCH_STOPPED;

	/* The lock does not keep the routine itself from changing its handler. */
	scratch = AllocSetContextCreate(transaction, "sbmsg handler call", ALLOCSET_DEFAULT_SIZES);
	do
	{
		MemoryContextSwitchTo(scratch);
		MemoryContextReset(scratch);
		can_run = handle_next(wakeup);
	} while (can_run && has_room() && sbmsg_catalog_changes == changes);
	sbmsg_take_end(&batch.taker);
	MemoryContextSwitchTo(transaction);

	/* After the commit another worker could receive the message, and count the failure again. */
	if (!batch.taker.is_stream)
		forget_settled_blame();
	if (!can_run)
		return BATCH_STOPPED;
	return batch.has_worked ? BATCH_WORKED : BATCH_IDLE;
}

static bool
can_run_now(void)
{
	MemoryContext caller = CurrentMemoryContext;
	Taker taker;
	bool can_run;

	StartTransactionCommand();
	can_run =
		is_installed() && sbmsg_take_begin(&taker, batch.handler.id) && sbmsg_take_can_run(&taker);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	return can_run;
}

/* Decides whose fault it is that the transaction has aborted. */
static BatchResult
recover(ErrorData *error)
{
	HandlerState *state;

	if (!can_run_now())
		return BATCH_STOPPED;
	if (batch.calls > 1 || (batch.calls == 1 && batch.stage == STAGE_TAKING))
	{
		stop_sharing();
		return BATCH_WORKED;
	}
	if (is_conflict(error) && ++conflicts_in_a_row < MAX_CONFLICTS_IN_A_ROW)
		return BATCH_WORKED;
	conflicts_in_a_row = 0;
	if (batch.calls == 1)
	{
		blame_latest(error->message, true);
		log_failure(error, error->message);
		return BATCH_WORKED;
	}

	state = lock_state();
	sbmsg_handler_state_note_trouble(state, error->message);
	sbmsg_handler_state_unlock(state);
	error->elevel = WARNING;
	ThrowErrorData(error);
	return BATCH_STOPPED;
}

/*
 * Runs one transaction for a handler whose worker we are, and survives its errors.  If it returns
 * BATCH_IDLE, it has lowered the wake-up, and has left us among the mailbox's waiters.
 */
BatchResult
sbmsg_batch_run(const SharedKey *handler, NextWakeup *wakeup)
{
	MemoryContext caller = CurrentMemoryContext;
	ErrorData *volatile error = NULL;
	volatile BatchResult result = BATCH_WORKED;

	batch = (Batch){*handler};
	PG_TRY();
	{
		SetCurrentStatementStartTimestamp();
		StartTransactionCommand();
		result = handle_messages(wakeup);
		CommitTransactionCommand();
		forget_settled_blame();
		conflicts_in_a_row = 0;
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		AbortOutOfAnyTransaction();
		FlushErrorState();
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	sbmsg_crash_note_write(0, 0);
	if (error != NULL)
		result = recover(error);
	batch.calls = 0;
	return result;
}

/*
 * Call as the worker exits, before its transaction aborts.  It never allocates or fails, and a
 * second call does nothing.
 */
void
sbmsg_batch_note_exit(void)
{
	bool is_overdue = sbmsg_handler_call_is_overdue();
	bool has_one_suspect =
		batch.stage == STAGE_CALLING || (batch.stage == STAGE_SETTLING && batch.calls == 1);
	HandlerState *state;

	/* A transaction with no id has committed, or has been aborted already. */
	if (batch.calls == 0 || !TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return;
	state = lock_state();
	sbmsg_handler_state_stop_sharing(state);
	if (has_one_suspect && state->excused <= 0 && !(is_overdue && batch.is_on_patience))
	{
		state->aborted_calls++;
		sbmsg_handler_state_blame(
			state, batch.taker.identity, batch.taker.blame.failures + 1,
			is_overdue ? "the handler's routine went on after its timeout, and its worker was ended"
					   : "the handler's worker exited while its routine ran");
	}
	sbmsg_handler_state_unlock(state);
	batch.calls = 0;
}

/* The exit callback that drops a temporary schema runs before ours, and aborts the transaction. */
static void
note_abort_at_exit(SubXactEvent event, SubTransactionId own, SubTransactionId parent, void *unused)
{
	if (event == SUBXACT_EVENT_ABORT_SUB && proc_exit_inprogress)
		sbmsg_batch_note_exit();
}

/* Prepares a worker to run transactions. */
void
sbmsg_batch_init(void)
{
	sbmsg_handler_call_init();
	RegisterSubXactCallback(note_abort_at_exit, NULL);
}

/* Is this process in a call of that mailbox's handler? */
bool
sbmsg_batch_is_calling_for(MailboxId mailbox)
{
	return batch.stage == STAGE_CALLING && batch.handler.id == mailbox;
}

/* Returns the token of the session whose message the routine has been called for, or NULL. */
pg_uuid_t *
sbmsg_batch_session_token(void)
{
	return batch.stage == STAGE_CALLING && batch.taker.session_id != NULL
			   ? sbmsg_lease_token_encode(batch.taker.session_token)
			   : NULL;
}

/*
 * Returns true if this is the session of the call in hand, and has it closed when that returns.
 * Closing it sooner would give the message back, and the routine's work would be done again.
 */
bool
sbmsg_batch_put_off_close(LockToken session)
{
	if (batch.stage != STAGE_CALLING || batch.taker.session_id == NULL ||
		session.mailbox != batch.taker.session_token.mailbox ||
		session.sequence_number != batch.taker.session_token.sequence_number)
		return false;
	batch.must_commit = true;
	return true;
}
