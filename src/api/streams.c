/*
 * streams.c
 *		The SQL function that moves a stream.
 */
#include "postgres.h"

#include "api/arguments.h"
#include "api/entry.h"
#include "entity/lifetime.h"
#include "entity/resolve.h"
#include "errors.h"
#include "storage/call.h"
#include "stream/read.h"

PG_FUNCTION_INFO_V1(sbmsg_seek);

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
	if (!sbmsg_address_is_stream(address))
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_UNSUITABLE),
				 errmsg("cannot seek in \"%s\" because it is not a stream", sbmsg_path_of(address)),
				 errhint("Use sb.replay() to deliver retained messages again, or sb.purge() to skip some.")));
	if (!sbmsg_lifetime_note_use(store, address.entity))
		sbmsg_path_report_missing(address.entity->path);
	sbmsg_stream_seek(store, address.entity, since);
	sbmsg_call_end(store);
	PG_RETURN_VOID();
}
