/*
 * mend.c
 *		SQL functions that purge and redrive.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "api/arguments.h"
#include "api/entry.h"
#include "auth/rights.h"
#include "delivery/mend.h"
#include "entity/lifetime.h"
#include "entity/resolve.h"
#include "errors.h"
#include "storage/call.h"

PG_FUNCTION_INFO_V1(sbmsg_purge);
PG_FUNCTION_INFO_V1(sbmsg_redrive);

/* Selects every message of a path that is not locked.  Checks that the caller manages it. */
static Selection
select_all_of(Store *store, const char *path, NullableDatum max_messages)
{
	Selection selection = {sbmsg_resolve_path(store, path), PG_INT64_MAX, ALL_STATES_BUT_LOCKED,
						   NEVER};
	const Entity *entity = selection.source.entity;

	sbmsg_resolve_require_right(RIGHT_MANAGE, selection.source);
	if (!sbmsg_lifetime_note_use(store, entity))
		sbmsg_path_report_missing(entity->path);
	if (entity->kind == KIND_TOPIC && selection.source.subqueue != SUBQUEUE_MAIN)
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_UNSUITABLE),
				 errmsg("topic \"%s\" has no dead-letter queue", entity->path),
				 errhint("Each of its subscriptions has one.")));
	if (!max_messages.isnull)
		selection.max_messages = DatumGetInt64(max_messages.value);
	if (selection.max_messages < 1)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("max_messages is out of range: %lld", (long long) selection.max_messages),
				 errhint("Give 1 or more, or leave it out for no limit.")));
	return selection;
}

static MessageState
state_named(const char *name)
{
	for (int state = 0; state < NUM_MESSAGE_STATES; state++)
	{
		if (pg_strcasecmp(name, sbmsg_state_names[state]) == 0)
			return state;
	}
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("unrecognized message state \"%s\"", name),
			 errhint("The states are \"active\", \"locked\", \"scheduled\" and \"deferred\".  Dead letters have a path of their own.")));
}

static int
states_in(ArrayType *names)
{
	Datum *elements;
	int count = sbmsg_arg_array_elements(names, "states", &elements, NULL);
	int states = 0;

	for (int i = 0; i < count; i++)
		states |= 1 << state_named(TextDatumGetCString(elements[i]));
	return states;
}

/* sb.purge() */
Datum
sbmsg_purge(PG_FUNCTION_ARGS)
{
	NullableDatum before = sbmsg_arg(fcinfo, "before");
	ArrayType *states = sbmsg_arg_optional_varlena(fcinfo, "states");
	Selection selection;
	Store *store;
	int64 purged;

	sbmsg_api_enter_writing("sb.purge()");
	store = sbmsg_call_begin(RowExclusiveLock);
	selection = select_all_of(store, sbmsg_arg_required_string(fcinfo, "entity"),
							  sbmsg_arg(fcinfo, "max_messages"));
	if (!before.isnull)
		selection.before = DatumGetTimestampTz(before.value);
	if (states != NULL)
		selection.states = states_in(states);
	selection.session_id = sbmsg_arg_optional_varlena(fcinfo, "session_id");
	purged = sbmsg_mend_purge(store, &selection);
	sbmsg_call_end(store);
	PG_RETURN_INT64(purged);
}

static void
check_redrive_source(Address source, bool has_destination)
{
	if (source.subqueue == SUBQUEUE_MAIN)
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_UNSUITABLE),
				 errmsg("cannot redrive \"%s\" because it is not a dead-letter queue", source.entity->path),
				 errhint("Give a path that ends in \"/$deadletterqueue\".")));
	if (source.subqueue == SUBQUEUE_TRANSFER_DEAD && !has_destination)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("redriving \"%s\" needs a destination", sbmsg_path_of(source)),
				 errdetail("Its messages were only passing through \"%s\".", source.entity->path),
				 errhint("Their dead_letter_description says where they were going.")));
}

/* sb.redrive() */
Datum
sbmsg_redrive(PG_FUNCTION_ARGS)
{
	ArrayType *numbers = sbmsg_arg_optional_varlena(fcinfo, "sequence_numbers");
	char *destination_path = sbmsg_arg_optional_string(fcinfo, "destination");
	const Entity *destination = NULL;
	Selection selection;
	Store *store;
	int64 moved;

	sbmsg_api_enter_writing("sb.redrive()");
	store = sbmsg_call_begin(RowExclusiveLock);
	selection = select_all_of(store, sbmsg_arg_required_string(fcinfo, "dead_letter_path"),
							  sbmsg_arg(fcinfo, "max_messages"));
	check_redrive_source(selection.source, destination_path != NULL);
	if (numbers != NULL)
		selection.number_count = sbmsg_arg_sorted_numbers(numbers, &selection.numbers);
	selection.reason = sbmsg_arg_optional_varlena(fcinfo, "with_reason");
	if (destination_path != NULL)
		destination = sbmsg_resolve_destination(store, destination_path, RIGHT_SEND);
	else
		sbmsg_rights_require(RIGHT_MANAGE, selection.source.entity);
	moved = sbmsg_mend_redrive(store, &selection, destination);
	sbmsg_call_end(store);
	PG_RETURN_INT64(moved);
}
