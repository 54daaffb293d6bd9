/*
 * conflict.c
 *		Notices when a transaction fails through no fault of the messages that it has received.
 *
 * A serialization failure or a deadlock is a conflict with another transaction, and so is running
 * out of the shared memory that all of them use.  The caller is expected to try again, so the
 * ledger does not count the deliveries.  But an abort callback is not told why the transaction
 * failed, and the error may have been cleared by then.  So we note each error as it is raised, in
 * two ways.  The log hook sees those that reach the client.  An error context callback sees those
 * that an EXCEPTION block catches.
 */
#include "postgres.h"

#include "message/conflict.h"
#include "shmem/area.h"

static bool last_error_was_conflict;
static uint64 refusals_when_watched;
static emit_log_hook_type next_log_hook;

static void
note_error(int sqlstate)
{
	int category = ERRCODE_TO_CATEGORY(sqlstate);

	/* Notices and warnings end nothing, and nor does a command in a failed transaction. */
	if (category == ERRCODE_SUCCESSFUL_COMPLETION || category == ERRCODE_WARNING ||
		sqlstate == ERRCODE_IN_FAILED_SQL_TRANSACTION)
		return;

	/* A message may be to blame for using up other memory, which has the same SQLSTATE. */
	last_error_was_conflict =
		sqlstate == ERRCODE_T_R_SERIALIZATION_FAILURE ||
		sqlstate == ERRCODE_T_R_DEADLOCK_DETECTED ||
		(sqlstate == ERRCODE_OUT_OF_MEMORY && sbmsg_area_refusals() != refusals_when_watched);
}

static void
on_logged_error(ErrorData *error)
{
	if (error->elevel == ERROR)
		note_error(error->sqlerrcode);
	if (next_log_hook != NULL)
		next_log_hook(error);
}

static void
on_raised_error(void *argument)
{
	note_error(geterrcode());
}

/* Installs the log hook.  Call while the library is being loaded. */
void
sbmsg_conflict_init(void)
{
	next_log_hook = emit_log_hook;
	emit_log_hook = on_logged_error;
}

/*
 * Forgets earlier errors, and watches for the next.
 *
 * Our callback must outlast this call, to see the errors of the PL/pgSQL function
 * that made it, so it goes at the bottom of the stack and not on top.  It is static,
 * and so safe wherever it is left; the server clears the stack after the statement.
 */
void
sbmsg_conflict_watch(void)
{
	static ErrorContextCallback watcher = {.callback = on_raised_error};
	ErrorContextCallback **link = &error_context_stack;

	last_error_was_conflict = false;
	refusals_when_watched = sbmsg_area_refusals();
	while (*link != NULL && *link != &watcher)
		link = &(*link)->previous;
	*link = &watcher;
}

/* Was the latest error since sbmsg_conflict_watch() a conflict? */
bool
sbmsg_conflict_was_last_error(void)
{
	return last_error_was_conflict;
}
