/*
 * views.c
 *		SQL functions that tell the views what the rows alone do not say.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "api/arguments.h"
#include "auth/caller.h"
#include "auth/rights.h"
#include "entity/lifetime.h"
#include "message/state.h"
#include "row_image.h"
#include "storage/cache.h"
#include "storage/call.h"
#include "worker/launcher.h"

PG_FUNCTION_INFO_V1(sbmsg_message_status);
PG_FUNCTION_INFO_V1(sbmsg_has_ended);
PG_FUNCTION_INFO_V1(sbmsg_current_time);

enum
{
	COLUMN_STATE,
	COLUMN_LOCKED_UNTIL,
	COLUMN_LOCKED_BY,
	COLUMN_DELIVERY_COUNT,
	COLUMN_AVAILABLE_AT,
	NUM_COLUMNS
};

static TupleDesc
result_descriptor(FunctionCallInfo fcinfo)
{
	if (fcinfo->flinfo->fn_extra == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
		TupleDesc descriptor;

		if (get_call_result_type(fcinfo, NULL, &descriptor) != TYPEFUNC_COMPOSITE || descriptor->natts != NUM_COLUMNS)
			elog(ERROR, "function sb._status does not match the sbmsg library");
		fcinfo->flinfo->fn_extra = BlessTupleDesc(descriptor);
		MemoryContextSwitchTo(caller);
	}
	return fcinfo->flinfo->fn_extra;
}

/* From when a message can be received, if nobody settles it.  NEVER if it is deferred. */
static TimestampTz
receivable_from(const Message *message, bool is_locked)
{
	TimestampTz from = message->available_at == NEVER ? message->enqueued_at : message->available_at;

	if (message->deferred)
		return NEVER;
	return is_locked ? Max(from, message->lease.until) : from;
}

static Datum
status_row(FunctionCallInfo fcinfo, const Message *message, TimestampTz now)
{
	MessageState state = sbmsg_message_state(message, now);
	bool is_locked = state == MESSAGE_LOCKED;
	Datum values[NUM_COLUMNS];
	bool nulls[NUM_COLUMNS];
	RowImage row = {values, nulls};

	sbmsg_row_set_pointer(row, COLUMN_STATE, cstring_to_text(sbmsg_message_state_names[state]));
	sbmsg_row_set_time(row, COLUMN_LOCKED_UNTIL, is_locked ? message->lease.until : NEVER);
	sbmsg_row_set(row, COLUMN_LOCKED_BY, Int32GetDatum(message->lease.pid), is_locked);
	sbmsg_row_set(row, COLUMN_DELIVERY_COUNT, Int32GetDatum(message->delivery_count), true);
	sbmsg_row_set_time(row, COLUMN_AVAILABLE_AT, receivable_from(message, is_locked));
	return HeapTupleGetDatum(heap_form_tuple(result_descriptor(fcinfo), values, nulls));
}

/*
 * How a row of the message table stands, worked out as for a peek, so that the two
 * cannot disagree.  Returns null for a row that is none of the caller's business.
 */
Datum
sbmsg_message_status(PG_FUNCTION_ARGS)
{
	ItemPointer tid = (ItemPointer) DatumGetPointer(sbmsg_arg_required(fcinfo, "row_id"));
	TimestampTz now = DatumGetTimestampTz(sbmsg_arg_required(fcinfo, "as_of"));
	Store *store = sbmsg_call_begin(AccessShareLock);
	const Entity *entity = NULL;
	MessageLookup lookup;
	Message message;
	Datum row = 0;

	sbmsg_launcher_ensure();
	sbmsg_lookup_open(&lookup, store);
	if (sbmsg_lookup_fetch(&lookup, *tid, SnapshotAny, &message))
		entity = sbmsg_entity_by_id(store, MailboxEntity(message.mailbox));
	fcinfo->isnull = entity == NULL || !sbmsg_rights_caller_holds_in_part(RIGHT_LISTEN, entity);
	if (!fcinfo->isnull)
	{
		/* A session's lock is held for exactly as long as the leases under it are. */
		if (sbmsg_message_subqueue(&message) == SUBQUEUE_SESSION_LOCK)
			message.lease.session_lock = message.sequence_number;
		sbmsg_state_bring_up_to_date(store, entity, &message);
		row = status_row(fcinfo, &message, now);
	}
	sbmsg_lookup_close(&lookup);
	sbmsg_call_end(store);
	return row;
}

Datum
sbmsg_current_time(PG_FUNCTION_ARGS)
{
	PG_RETURN_TIMESTAMPTZ(sbmsg_now());
}

/* Says no to a caller who may not know. */
Datum
sbmsg_has_ended(PG_FUNCTION_ARGS)
{
	Store *store = sbmsg_call_begin(AccessShareLock);
	const Entity *entity = sbmsg_entity_by_id(store, DatumGetInt64(sbmsg_arg_required(fcinfo, "entity_id")));
	bool has_ended = entity != NULL && sbmsg_rights_role_holds(sbmsg_caller_role(), RIGHT_LISTEN, entity) &&
					 sbmsg_rights_credential_allows(RIGHT_LISTEN, entity) &&
					 sbmsg_lifetime_is_over(store, entity);

	if (has_ended)
		sbmsg_launcher_ensure();
	sbmsg_call_end(store);
	PG_RETURN_BOOL(has_ended);
}
