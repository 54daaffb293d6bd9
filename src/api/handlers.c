/*
 * handlers.c
 *		SQL functions that make, drop and report on handlers.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "api/arguments.h"
#include "api/entry.h"
#include "auth/rights.h"
#include "entity/resolve.h"
#include "errors.h"
#include "handler/batch.h"
#include "handler/health.h"
#include "handler/routine.h"
#include "handler/state.h"
#include "row_image.h"
#include "shmem/transaction.h"
#include "storage/cache.h"
#include "storage/call.h"
#include "stream/read.h"
#include "worker/launcher.h"

PG_FUNCTION_INFO_V1(sbmsg_create_handler);
PG_FUNCTION_INFO_V1(sbmsg_drop_handler);
PG_FUNCTION_INFO_V1(sbmsg_handler_session_token);
PG_FUNCTION_INFO_V1(sbmsg_handler_status);
PG_FUNCTION_INFO_V1(sbmsg_handler_findings);

#define MAX_CONCURRENCY 1000

/* The server's timers serve no longer timeouts. */
#define MAX_TIMEOUT (24 * USECS_PER_DAY)

static int
concurrency_argument(FunctionCallInfo fcinfo)
{
	int concurrency = DatumGetInt32(sbmsg_arg_required(fcinfo, "concurrency"));

	if (concurrency < 1 || concurrency > MAX_CONCURRENCY)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("concurrency is out of range: %d", concurrency),
				 errhint("Give 1 to %d.", MAX_CONCURRENCY)));
	return concurrency;
}

static Duration
timeout_argument(FunctionCallInfo fcinfo)
{
	NullableDatum timeout = sbmsg_arg(fcinfo, "timeout");

	return timeout.isnull ? 0
						  : sbmsg_duration_from_interval("timeout", timeout.value, MILLISECONDS(1),
														 MAX_TIMEOUT);
}

static Address
resolve_managed(Store *store, FunctionCallInfo fcinfo)
{
	Address source = sbmsg_resolve_path(store, sbmsg_arg_required_string(fcinfo, "entity"));

	sbmsg_resolve_require_right(RIGHT_MANAGE, source);
	return source;
}

static void
check_can_run(Store *store, const HandlerRow *row, Address source)
{
	HandlerProblem problem;
	Routine routine;

	if (!member_can_set_role(GetUserId(), row->role))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied to create a handler that runs as role \"%s\"", row->role_name),
				 errhint("That takes being able to SET ROLE to it.")));
	if (!sbmsg_routine_find(store, row, source, &routine, &problem))
		ereport(ERROR,
				(errcode(problem.sqlstate),
				 errmsg("cannot create a handler for \"%s\"", sbmsg_path_of(source)),
				 errdetail("%s", problem.detail),
				 errhint("%s", problem.hint)));
}

static bool
is_same(const HandlerRow *one, const HandlerRow *other)
{
	return one->concurrency == other->concurrency && one->timeout == other->timeout &&
		   one->role == other->role && strcmp(one->routine_schema, other->routine_schema) == 0 &&
		   strcmp(one->routine_name, other->routine_name) == 0 &&
		   strcmp(one->routine_owner, other->routine_owner) == 0;
}

/*
 * Returns true if the mailbox has the wanted handler already.  Raises an error if it has one that
 * may not be replaced.  Sets the old row's mailbox to zero if it has none.
 */
static bool
is_in_place(Store *store, Address source, const HandlerRow *wanted, bool or_replace,
			HandlerRow *old)
{
	*old = (HandlerRow){0};
	if (!sbmsg_handler_row_find(store, wanted->mailbox, old))
		return false;
	if (!or_replace)
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_ALREADY_EXISTS),
				 errmsg("\"%s\" already has a handler", sbmsg_path_of(source)),
				 errhint("Pass or_replace => true to replace it.")));
	return is_same(old, wanted);
}

/* sb.create_handler() */
Datum
sbmsg_create_handler(PG_FUNCTION_ARGS)
{
	HandlerRow row = {0};
	HandlerRow old;
	Store *store;
	Address source;
	bool or_replace;

	sbmsg_api_enter_writing("sb.create_handler()");
	sbmsg_rights_prevent_under_token("create a handler");
	row.concurrency = concurrency_argument(fcinfo);
	row.timeout = timeout_argument(fcinfo);
	row.role_name = sbmsg_arg_required_string(fcinfo, "role");
	or_replace = DatumGetBool(sbmsg_arg_required(fcinfo, "or_replace"));

	store = sbmsg_call_begin(RowExclusiveLock);
	source = resolve_managed(store, fcinfo);
	row.mailbox = sbmsg_address_mailbox(source);
	if (sbmsg_address_is_stream(source) && row.concurrency > 1)
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_UNSUITABLE),
				 errmsg("cannot handle stream \"%s\" with a concurrency of %d", source.entity->path, row.concurrency),
				 errdetail("One transaction reads a stream at a time."),
				 errhint("Leave concurrency out, or use an ordinary subscription.")));
	row.role = get_role_oid(row.role_name, false);
	sbmsg_routine_describe(store, DatumGetObjectId(sbmsg_arg_required(fcinfo, "routine")), &row);
	check_can_run(store, &row, source);

	/* A deploy that changes nothing does not wait for the calls in hand, or hold up the next. */
	if (!is_in_place(store, source, &row, or_replace, &old))
	{
		sbmsg_handler_row_lock(row.mailbox);
		(void) is_in_place(store, source, &row, or_replace, &old);
		if (old.mailbox != 0)
			sbmsg_handler_row_delete(store, &old);
		sbmsg_handler_row_insert(store, &row);
		sbmsg_pending_note_reconfigured(source.entity->id);
	}
	sbmsg_call_end(store);
	PG_RETURN_VOID();
}

/* sb.drop_handler() */
Datum
sbmsg_drop_handler(PG_FUNCTION_ARGS)
{
	HandlerRow row;
	Store *store;
	Address source;
	bool if_exists;

	sbmsg_api_enter_writing("sb.drop_handler()");
	if_exists = DatumGetBool(sbmsg_arg_required(fcinfo, "if_exists"));
	store = sbmsg_call_begin(RowExclusiveLock);
	if (if_exists)
	{
		char *path =
			sbmsg_path_parse(sbmsg_arg_required_string(fcinfo, "entity"), &source.subqueue);

		sbmsg_resolve_require_in_scope(path);
		if (sbmsg_cache_entity_by_path(store, path) == NULL)
		{
			sbmsg_call_end(store);
			PG_RETURN_VOID();
		}
	}
	source = resolve_managed(store, fcinfo);
	sbmsg_handler_row_lock(sbmsg_address_mailbox(source));
	if (sbmsg_handler_row_find(store, sbmsg_address_mailbox(source), &row))
	{
		sbmsg_handler_row_delete(store, &row);
		sbmsg_pending_note_reconfigured(source.entity->id);
	}
	else if (!if_exists)
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_NOT_FOUND),
				 errmsg("\"%s\" has no handler", sbmsg_path_of(source)),
				 errhint("sb.handlers lists the handlers.")));
	sbmsg_call_end(store);
	PG_RETURN_VOID();
}

/* sb.handler_session_token() */
Datum
sbmsg_handler_session_token(PG_FUNCTION_ARGS)
{
	pg_uuid_t *token;

	sbmsg_api_enter();
	if ((token = sbmsg_batch_session_token()) == NULL)
		PG_RETURN_NULL();
	PG_RETURN_UUID_P(token);
}

/* sb._handler_status(): null unless the caller may peek at the mailbox, as errors quote content. */
Datum
sbmsg_handler_status(PG_FUNCTION_ARGS)
{
	MailboxId mailbox = DatumGetInt64(sbmsg_arg_required(fcinfo, "mailbox"));
	Store *store = sbmsg_call_begin(AccessShareLock);
	const Entity *entity = sbmsg_cache_entity_by_id(store, MailboxEntity(mailbox));
	bool may_see =
		entity != NULL && MailboxSubqueue(mailbox) < NUM_RECEIVABLE_SUBQUEUES &&
		sbmsg_rights_caller_holds(RIGHT_PEEK, entity, sbmsg_path_suffix(MailboxSubqueue(mailbox)));
	HandlerState state;
	TupleDesc descriptor;
	Datum values[3];
	bool nulls[lengthof(values)];
	RowImage row = {values, nulls};

	sbmsg_call_end(store);
	if (!may_see)
		PG_RETURN_NULL();
	sbmsg_launcher_ensure();
	state = sbmsg_handler_state_read(mailbox);
	if (get_call_result_type(fcinfo, NULL, &descriptor) != TYPEFUNC_COMPOSITE ||
		descriptor->natts != lengthof(values))
		elog(ERROR, "function sb._handler_status does not match the sbmsg library");
	sbmsg_row_set(row, 0, Int32GetDatum(state.running), true);
	sbmsg_row_set(row, 1, CStringGetTextDatum(state.last_error.message), state.last_error.at != 0);
	sbmsg_row_set(row, 2, TimestampTzGetDatum(state.last_error.at), state.last_error.at != 0);
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(descriptor), values, nulls));
}

/* sb._handler_findings(): a row for each thing that keeps handlers from running. */
Datum
sbmsg_handler_findings(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Store *store = sbmsg_call_begin(AccessShareLock);
	List *findings;
	ListCell *cell;

	if (!sbmsg_rights_may_monitor(NULL))
		sbmsg_rights_require(RIGHT_MANAGE, NULL);
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	findings = sbmsg_handler_health(store, sbmsg_launcher_is_preloaded());
	foreach(cell, findings)
		tuplestore_putvalues(result->setResult, result->setDesc,
							 (Datum[]){CStringGetTextDatum(lfirst(cell))}, (bool[]){false});
	sbmsg_call_end(store);
	return (Datum) 0;
}
