/*
 * wait.c
 *		SQL routines that wait for messages without receiving them.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "commands/async.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/builtins.h"

#include "api/entry.h"
#include "broker/receive.h"
#include "broker/wait.h"
#include "errors.h"
#include "shmem/effects.h"
#include "shmem/waiters.h"

PG_FUNCTION_INFO_V1(sbmsg_wait);
PG_FUNCTION_INFO_V1(sbmsg_listen);
PG_FUNCTION_INFO_V1(sbmsg_unlisten);

typedef struct WaitingCall
{
	Waiting waiting; /* first, since the broker hands it back */
	List *paths;
	List *sources; /* these two are of the latest round */
	List *ready;
} WaitingCall;

static void
arm_all(Waiting *waiting, Store *store)
{
	WaitingCall *call = (WaitingCall *) waiting;
	ListCell *cell;

	call->sources = NIL;
	foreach(cell, call->paths)
	{
		Address *source = palloc(sizeof(Address));

		*source = sbmsg_resolve_source(store, lfirst(cell));
		sbmsg_check_receive_enabled(source->entity);
		sbmsg_waiter_arm(sbmsg_address_mailbox(*source));
		call->sources = lappend(call->sources, source);
	}
}

static bool
find_ready(Waiting *waiting, Store *store, Outlook *outlook)
{
	WaitingCall *call = (WaitingCall *) waiting;
	ListCell *cell;

	call->ready = NIL;
	foreach(cell, call->sources)
	{
		const Address *source = lfirst(cell);

		if (sbmsg_has_receivable(store, *source, outlook))
			call->ready = list_append_unique(call->ready, makeString(sbmsg_path_of(*source)));
	}
	return call->ready != NIL;
}

static List *
paths_argument(FunctionCallInfo fcinfo)
{
	Datum *elements;
	int count = sbmsg_array_elements(DatumGetArrayTypeP(sbmsg_required(fcinfo, 0, "entities")), "entities", &elements, NULL);
	List *paths = NIL;

	if (count == 0)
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
		accumArrayResult(array, CStringGetTextDatum(strVal(lfirst(cell))), false, TEXTOID, CurrentMemoryContext);
	get_call_result_type(fcinfo, NULL, &descriptor);
	paths = makeArrayResult(array, CurrentMemoryContext);
	return PointerGetDatum(SPI_returntuple(heap_form_tuple(descriptor, &paths, (bool[]){false}), descriptor));
}

/* Commits before each sleep, and so holds neither a snapshot nor a lock. */
Datum
sbmsg_wait(PG_FUNCTION_ARGS)
{
	WaitingCall call = {{.arm = arm_all, .look = find_ready, .before_sleep = SPI_commit}};
	Datum result;

	sbmsg_enter_writing("sb.wait()");
	if (fcinfo->context == NULL || !IsA(fcinfo->context, CallContext) || castNode(CallContext, fcinfo->context)->atomic)
		ereport(ERROR,
				(errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				 errmsg("sb.wait() cannot run inside a transaction block"),
				 errhint("Call it before BEGIN, with autocommit on, or use the wait argument of sb.receive().")));
	if (!PG_ARGISNULL(2) && ARR_NDIM(PG_GETARG_ARRAYTYPE_P(2)) > 0)
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_UNSUITABLE),
				 errmsg("cannot wait on a session: no entity has sessions"),
				 errhint("Leave session_tokens out.")));

	SPI_connect_ext(SPI_OPT_NONATOMIC);
	call.paths = paths_argument(fcinfo);
	call.waiting.deadline = sbmsg_now() + sbmsg_duration_checked("timeout", sbmsg_required(fcinfo, 1, "timeout"), 0, MAX_DURATION);
	sbmsg_wait_for(&call.waiting);
	result = ready_result(fcinfo, call.ready);
	SPI_finish();
	return result;
}

static Datum
set_listening(FunctionCallInfo fcinfo, bool is_listening)
{
	Store *store = sbmsg_call_begin(AccessShareLock);
	char *path = sbmsg_required_string(fcinfo, 0, "entity");
	Address address = is_listening ? sbmsg_resolve_source(store, path) : sbmsg_resolve(store, path);
	MailboxId mailbox = sbmsg_address_mailbox(address);
	char *channel = sbmsg_channel_name(mailbox);

	sbmsg_require_right(RIGHT_LISTEN, address.entity);
	sbmsg_call_end(store);
	if (is_listening)
		Async_Listen(channel);
	else
		Async_Unlisten(channel);
	sbmsg_effect_listen(mailbox, is_listening);
	return CStringGetTextDatum(channel);
}

/* The same restrictions as for the LISTEN command. */
static void
enter_listening(const char *function)
{
	sbmsg_enter_reading();
	PreventCommandDuringRecovery(function);
	if (MyBackendType != B_BACKEND || InSecurityRestrictedOperation())
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot execute %s within a background process or a security-restricted operation", function)));
}

Datum
sbmsg_listen(PG_FUNCTION_ARGS)
{
	enter_listening("sb.listen()");
	return set_listening(fcinfo, true);
}

Datum
sbmsg_unlisten(PG_FUNCTION_ARGS)
{
	enter_listening("sb.unlisten()");
	return set_listening(fcinfo, false);
}
