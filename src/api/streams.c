/*
 * streams.c
 *		SQL functions for streams alone.
 */
#include "postgres.h"

#include "api/arguments.h"
#include "api/entry.h"
#include "api/result.h"
#include "auth/rights.h"
#include "delivery/preview.h"
#include "entity/lifetime.h"
#include "entity/resolve.h"
#include "errors.h"
#include "storage/cache.h"
#include "storage/call.h"
#include "storage/entity.h"
#include "stream/read.h"

PG_FUNCTION_INFO_V1(sbmsg_seek);
PG_FUNCTION_INFO_V1(sbmsg_is_stream);
PG_FUNCTION_INFO_V1(sbmsg_preview);
PG_FUNCTION_INFO_V1(sbmsg_confirm_preview);

static void
require_stream(Address address, const char *action)
{
	if (!sbmsg_address_is_stream(address))
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_UNSUITABLE),
				 errmsg("cannot %s \"%s\" because it is not a stream", action, sbmsg_path_of(address)),
				 errhint("A stream is a subscription that was created with stream => true.")));
}

/* Managing a stream gives no right to what its topic had before the stream was made. */
static void
check_may_seek(Store *store, const Entity *stream, TimestampTz since)
{
	const Entity *topic = sbmsg_cache_entity_by_id(store, stream->root);
	EntityRow row;

	if (topic == NULL || !sbmsg_entity_row_by_id(store, stream->id, &row) ||
		!sbmsg_lifetime_note_use(store, stream))
		sbmsg_path_report_missing(stream->path);
	if (since < row.created_at)
		sbmsg_rights_require(RIGHT_PEEK, topic);
}

/* sb.seek() */
Datum
sbmsg_seek(PG_FUNCTION_ARGS)
{
	TimestampTz since;
	Address address;
	Store *store;

	sbmsg_api_enter_writing("sb.seek()");
	store = sbmsg_call_begin(RowExclusiveLock);
	address = sbmsg_resolve_path(store, sbmsg_arg_required_string(fcinfo, "subscription"));
	since = DatumGetTimestampTz(sbmsg_arg_required(fcinfo, "position"));
	sbmsg_resolve_require_right(RIGHT_MANAGE, address);
	require_stream(address, "seek in");
	check_may_seek(store, address.entity, since);
	sbmsg_stream_seek(store, address.entity, since);
	sbmsg_call_end(store);
	PG_RETURN_VOID();
}

/* sb._is_stream() */
Datum
sbmsg_is_stream(PG_FUNCTION_ARGS)
{
	Store *store;
	Address address;
	bool is_stream;

	sbmsg_api_enter_reading();
	store = sbmsg_call_begin(AccessShareLock);
	address = sbmsg_resolve_path(store, sbmsg_arg_required_string(fcinfo, "entity"));
	sbmsg_resolve_require_right(RIGHT_PEEK, address);
	is_stream = sbmsg_address_is_stream(address);
	sbmsg_call_end(store);
	PG_RETURN_BOOL(is_stream);
}

/* Finds a stream with all the checks of a receive. */
static Address
attach_to_stream(Store *store, FunctionCallInfo fcinfo)
{
	Address source = sbmsg_resolve_source(store, sbmsg_arg_required_string(fcinfo, "entity"));

	sbmsg_resolve_check_receive_enabled(source.entity);
	require_stream(source, "preview");
	sbmsg_lifetime_become_consumer(store, source.entity, source.subqueue);
	return source;
}

/* sb._preview() */
Datum
sbmsg_preview(PG_FUNCTION_ARGS)
{
	ResultSet result;
	Receiver *receiver = &result.receiver;

	sbmsg_api_enter_writing("sb._preview()");
	sbmsg_result_begin(&result, fcinfo);
	receiver->max_messages = DatumGetInt32(sbmsg_arg_required(fcinfo, "max_messages"));
	receiver->max_bytes = DatumGetInt64(sbmsg_arg_required(fcinfo, "max_bytes"));
	if (receiver->max_messages < 1 || receiver->max_messages > MAX_RECEIVE_MESSAGES ||
		receiver->max_bytes < 1)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("max_messages or max_bytes is out of range"),
				 errhint("One call returns 1 to %d messages.", MAX_RECEIVE_MESSAGES)));
	receiver->store = sbmsg_call_begin(RowExclusiveLock);
	receiver->source = attach_to_stream(receiver->store, fcinfo);
	sbmsg_preview_stream(receiver);
	sbmsg_call_end(receiver->store);
	return (Datum) 0;
}

/* sb._confirm_preview() */
Datum
sbmsg_confirm_preview(PG_FUNCTION_ARGS)
{
	Datum *elements;
	LockToken *tokens;
	Store *store;
	int count;

	sbmsg_api_enter_writing("sb._confirm_preview()");
	count = sbmsg_arg_array_elements(DatumGetArrayTypeP(sbmsg_arg_required(fcinfo, "tokens")),
									 "tokens", &elements, NULL);
	tokens = palloc(count * sizeof(LockToken));
	for (int i = 0; i < count; i++)
		tokens[i] = sbmsg_lease_token_decode(DatumGetUUIDP(elements[i]));
	store = sbmsg_call_begin(RowExclusiveLock);
	count = sbmsg_preview_confirm(store, attach_to_stream(store, fcinfo).entity, tokens, count);
	sbmsg_call_end(store);
	PG_RETURN_INT32(count);
}
