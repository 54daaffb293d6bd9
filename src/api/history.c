/*
 * history.c
 *		SQL functions for the messages that entities retain.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "api/arguments.h"
#include "api/entry.h"
#include "auth/rights.h"
#include "entity/lifetime.h"
#include "entity/resolve.h"
#include "errors.h"
#include "history/replay.h"
#include "storage/call.h"
#include "storage/retained.h"

PG_FUNCTION_INFO_V1(sbmsg_replay);
PG_FUNCTION_INFO_V1(sbmsg_history_begins);

static void
note_use(Store *store, const Entity *entity)
{
	if (!sbmsg_lifetime_note_use(store, entity))
		sbmsg_path_report_missing(entity->path);
}

static Address
resolve_source(Store *store, const char *path)
{
	Address source = sbmsg_resolve_path(store, path);

	sbmsg_resolve_require_right(RIGHT_MANAGE, source);
	if (source.entity->kind == KIND_TOPIC && source.subqueue != SUBQUEUE_MAIN)
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_UNSUITABLE),
				 errmsg("topic \"%s\" has no dead-letter queue", source.entity->path),
				 errhint("Each of its subscriptions has one.")));
	note_use(store, source.entity);
	return source;
}

static Address
default_destination(Address source)
{
	if (source.entity->kind == KIND_TOPIC)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("replaying topic \"%s\" needs a destination", source.entity->path),
				 errdetail("Every one of its subscriptions would otherwise get the messages again."),
				 errhint("Name one subscription or queue.")));
	if (source.subqueue == SUBQUEUE_TRANSFER_DEAD)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("replaying \"%s\" needs a destination", sbmsg_path_of(source)),
				 errdetail("Its messages were only passing through \"%s\".", source.entity->path),
				 errhint("Their dead_letter_description says where they were going.")));
	return (Address){source.entity, SUBQUEUE_MAIN};
}

/* Nobody can send to a subscription, so putting messages in one takes Manage. */
static void
check_destination(Address destination)
{
	const Entity *entity = destination.entity;

	sbmsg_resolve_require_right(entity->kind == KIND_SUBSCRIPTION ? RIGHT_MANAGE : RIGHT_SEND,
								destination);
	if (destination.subqueue != SUBQUEUE_MAIN || entity->kind == KIND_TOPIC)
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_UNSUITABLE),
				 errmsg("cannot replay to %s \"%s\"",
						destination.subqueue != SUBQUEUE_MAIN ? "dead-letter queue" : "topic",
						sbmsg_path_of(destination)),
				 errhint("Name one subscription or queue.")));
	if (entity->is_stream)
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_UNSUITABLE),
				 errmsg("cannot replay to stream \"%s\"", entity->path),
				 errhint("Move its position back with sb.seek().")));
}

/* sb.replay() */
Datum
sbmsg_replay(PG_FUNCTION_ARGS)
{
	TimestampTz since = DatumGetTimestampTz(sbmsg_arg_required(fcinfo, "since"));
	NullableDatum given_until = sbmsg_arg(fcinfo, "until");
	TimestampTz until = given_until.isnull ? NEVER : DatumGetTimestampTz(given_until.value);
	char *destination_path = sbmsg_arg_optional_string(fcinfo, "destination");
	Address source;
	Address destination;
	Store *store;
	int64 replayed;

	sbmsg_api_enter_writing("sb.replay()");
	if (until < since)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("until is earlier than since"),
				 errhint("Give a later time, or leave it out to replay all that follows.")));
	store = sbmsg_call_begin(RowExclusiveLock);
	source = resolve_source(store, sbmsg_arg_required_string(fcinfo, "entity"));
	destination = destination_path != NULL ? sbmsg_resolve_path(store, destination_path)
										   : default_destination(source);
	check_destination(destination);
	note_use(store, destination.entity);
	replayed = sbmsg_replay_span(store, source, since, until, destination.entity);
	sbmsg_call_end(store);
	PG_RETURN_INT64(replayed);
}

/* sb._retained_since(): the earliest time that sb.history shows of an entity with that "retain". */
Datum
sbmsg_history_begins(PG_FUNCTION_ARGS)
{
	Duration retain = sbmsg_duration_from_interval("retain", sbmsg_arg_required(fcinfo, "retain"),
												   1, MAX_DURATION);

	PG_RETURN_TIMESTAMPTZ(sbmsg_retained_since(retain, sbmsg_now()));
}
