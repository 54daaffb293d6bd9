/*
 * wait.c
 *		The procedure that waits for messages without receiving them.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "api/arguments.h"
#include "api/entry.h"
#include "auth/caller.h"
#include "delivery/receive.h"
#include "delivery/wait.h"
#include "entity/lifetime.h"
#include "entity/resolve.h"
#include "notify/waiters.h"
#include "storage/call.h"

PG_FUNCTION_INFO_V1(sbmsg_wait);

typedef struct WaitingCall
{
	List *paths;
	Datum *session_tokens;
	int token_count;

	/* These are of the latest look. */
	List *sources;
	List *session_locks;
	List *ready;
} WaitingCall;

static bool
holds_session_of(const WaitingCall *call, Address source)
{
	ListCell *cell;

	foreach(cell, call->session_locks)
	{
		if (((const SessionLock *) lfirst(cell))->session.entity->id == source.entity->id &&
			source.subqueue == SUBQUEUE_MAIN)
			return true;
	}
	return false;
}

/*
 * Giving a token narrows the wait on its entity to the sessions that are held.  A disabled entity
 * is passed over, and armed all the same, so that we are woken when it is enabled.  It is an error
 * only if there is nothing else to wait for.
 */
static void
arm_all(WaitingCall *call, Store *store)
{
	const Entity *disabled = NULL;
	ListCell *cell;

	call->sources = call->session_locks = NIL;
	for (int i = 0; i < call->token_count; i++)
	{
		SessionLock *lock = palloc(sizeof(SessionLock));

		*lock = sbmsg_session_lock_resolve(
			store, sbmsg_lease_token_decode(DatumGetUUIDP(call->session_tokens[i])));
		sbmsg_waiters_arm(MailboxOf(lock->session.entity->id, SUBQUEUE_MAIN), lock->session.id);
		if (lock->session.entity->receive_disabled)
			disabled = lock->session.entity;
		else
			call->session_locks = lappend(call->session_locks, lock);
	}
	foreach(cell, call->paths)
	{
		Address *source = palloc(sizeof(Address));

		*source = sbmsg_resolve_source(store, lfirst(cell));
		sbmsg_lifetime_require_ownership(store, source->entity);
		if (holds_session_of(call, *source))
			continue;
		sbmsg_waiters_arm(sbmsg_address_mailbox(*source), NULL);
		if (source->entity->receive_disabled)
			disabled = source->entity;
		else
			call->sources = lappend(call->sources, source);
	}
	if (call->sources == NIL && call->session_locks == NIL)
		sbmsg_resolve_check_receive_enabled(disabled);
}

static bool
find_ready(WaitingCall *call, Store *store, NextWakeup *wakeup)
{
	ListCell *cell;

	call->ready = NIL;
	foreach(cell, call->sources)
	{
		const Address *source = lfirst(cell);

		if (sbmsg_receive_look(store, *source, wakeup))
			call->ready = list_append_unique(call->ready, makeString(sbmsg_path_of(*source)));
	}
	foreach(cell, call->session_locks)
	{
		const SessionLock *lock = lfirst(cell);

		if (sbmsg_receive_look_held(lock, wakeup))
			call->ready =
				list_append_unique(call->ready, makeString(pstrdup(lock->session.entity->path)));
	}
	return call->ready != NIL;
}

/* One look of the wait.  Returns true if something is ready. */
static bool
arm_and_look(WaitingCall *call, NextWakeup *wakeup)
{
	Store *store = sbmsg_call_begin(RowExclusiveLock);
	bool found;

	arm_all(call, store);
	PushActiveSnapshot(sbmsg_store_latest_snapshot());
	found = find_ready(call, store, wakeup);
	PopActiveSnapshot();
	sbmsg_call_end(store);
	return found;
}

static List *
paths_argument(FunctionCallInfo fcinfo, bool may_be_empty)
{
	Datum *elements;
	int count = sbmsg_arg_array_elements(DatumGetArrayTypeP(sbmsg_arg_required(fcinfo, "entities")),
										 "entities", &elements, NULL);
	List *paths = NIL;

	if (count == 0 && !may_be_empty)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("entities must not be empty"),
				 errhint("Name at least one queue or subscription, as in '{orders}'.")));
	for (int i = 0; i < count; i++)
		paths = lappend(paths, TextDatumGetCString(elements[i]));
	return paths;
}

static Datum
ready_result(FunctionCallInfo fcinfo, List *ready)
{
	ArrayBuildState *array = initArrayResult(TEXTOID, CurrentMemoryContext, false);
	TupleDesc descriptor;
	ListCell *cell;
	Datum paths;

	foreach(cell, ready)
		accumArrayResult(array, CStringGetTextDatum(strVal(lfirst(cell))), false, TEXTOID,
						 CurrentMemoryContext);
	get_call_result_type(fcinfo, NULL, &descriptor);
	paths = makeArrayResult(array, CurrentMemoryContext);
	return PointerGetDatum(
		SPI_returntuple(heap_form_tuple(descriptor, &paths, (bool[]){false}), descriptor));
}

/*
 * sb.wait() commits before each sleep, and so holds neither a snapshot nor a lock.  It also
 * commits as it begins: whether a calling procedure's earlier work is safe must
 * not depend on whether a message happens to be there.
 */
Datum
sbmsg_wait(PG_FUNCTION_ARGS)
{
	WaitingCall call = {0};
	TimestampTz deadline;
	Wait wait;
	NullableDatum tokens = sbmsg_arg(fcinfo, "session_tokens");
	Datum result;

	sbmsg_api_enter_writing("sb.wait()");
	if (fcinfo->context == NULL || !IsA(fcinfo->context, CallContext) ||
		castNode(CallContext, fcinfo->context)->atomic)
		ereport(ERROR,
				(errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				 errmsg("sb.wait() cannot run inside a transaction block"),
				 errhint("Call it before BEGIN, with autocommit on, or use the wait argument of sb.receive().")));
	if (sbmsg_caller_has_token())
		ereport(ERROR,
				(errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				 errmsg("sb.wait() cannot run under an access token"),
				 errdetail("It commits, which would end the token."),
				 errhint("Use sb.listen(), or the wait argument of sb.receive().")));

	SPI_connect_ext(SPI_OPT_NONATOMIC);
	if (!tokens.isnull)
		call.token_count = sbmsg_arg_array_elements(DatumGetArrayTypePCopy(tokens.value),
													"session_tokens", &call.session_tokens, NULL);
	call.paths = paths_argument(fcinfo, call.token_count > 0);
	deadline = sbmsg_now() + sbmsg_duration_from_interval(
								 "timeout", sbmsg_arg_required(fcinfo, "timeout"), 0, MAX_DURATION);
	SPI_commit();
	sbmsg_wait_begin(&wait, deadline);
	while (!arm_and_look(&call, &wait.wakeup) && !sbmsg_wait_is_over(&wait))
	{
		SPI_commit();
		sbmsg_wait_sleep(&wait);
	}
	sbmsg_wait_end(&wait);
	result = ready_result(fcinfo, call.ready);
	SPI_finish();
	return result;
}
