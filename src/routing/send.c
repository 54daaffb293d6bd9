/*
 * send.c
 *		Sending a message, and cancelling a scheduled one.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "auth/rights.h"
#include "entity/lifetime.h"
#include "entity/resolve.h"
#include "errors.h"
#include "model/message_id.h"
#include "routing/admission.h"
#include "routing/carry_out.h"
#include "routing/reservation.h"
#include "routing/route.h"
#include "routing/send.h"
#include "routing/size.h"
#include "stats/quota.h"
#include "storage/body.h"
#include "storage/lookup.h"
#include "storage/message.h"
#include "storage/published.h"
#include "storage/sequence.h"

/* How much may be kept for the sake of inserting several messages at once. */
#define MAX_BATCH_SCRATCH ((Size) 512 * 1024)

static void
report_disabled(const Entity *entity)
{
	ereport(ERROR,
			(errcode(ERRCODE_SBMSG_DISABLED),
			 errmsg("%s \"%s\" is disabled for sending", sbmsg_entity_kind_name(entity->kind), entity->path),
			 errhint("Enable it with sb.alter_entity('%s', status => 'active').", entity->path)));
}

/* Returns the entity that a send names as "via", or raises an error if the caller cannot use it. */
const Entity *
sbmsg_send_resolve_via(Store *store, const char *given)
{
	Address address = sbmsg_resolve_path(store, given);

	sbmsg_rights_require(RIGHT_SEND, address.entity);
	if (address.subqueue != SUBQUEUE_MAIN)
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_UNSUITABLE),
				 errmsg("cannot send via dead-letter queue \"%s\"", sbmsg_path_of(address)),
				 errhint("Send via \"%s\" itself.", address.entity->path)));
	if (address.entity->send_disabled)
		report_disabled(address.entity);
	return address.entity;
}

/*
 * Raises an error if the destination is disabled for sending.  A send via a queue or subscription
 * passes, since it is dead-lettered there instead; a topic has no place for dead letters.
 */
void
sbmsg_send_check_enabled(const Outgoing *outgoing)
{
	if (outgoing->destination->send_disabled &&
		(outgoing->via == NULL || outgoing->via->kind == KIND_TOPIC))
		report_disabled(outgoing->destination);
}

/*
 * Checks a message's size, and makes the copy that sets out.  The limit applies to what the sender
 * gave, and not to the fields that we fill in.
 */
static Copy
first_copy(const Outgoing *outgoing)
{
	const Entity *entity = outgoing->destination;
	Copy copy = {.content = outgoing->content,
				 .ttl = outgoing->ttl,
				 .size = sbmsg_size_of_content(&outgoing->content)};
	text **fields = copy.content.fields;

	if (copy.size > entity->max_message_bytes)
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_TOO_LARGE),
				 errmsg("message is too large for %s \"%s\"", sbmsg_entity_kind_name(entity->kind), entity->path),
				 errdetail("It has %d bytes, properties included, and max_message_bytes is %d.",
						   copy.size, entity->max_message_bytes),
				 errhint("Store the data in a table, and send its key.")));

	if (!sbmsg_message_id_is_set(fields[FIELD_MESSAGE_ID]))
		copy.size += GENERATED_ID_LENGTH;
	if (fields[FIELD_CONTENT_TYPE] == NULL && outgoing->body_is_json)
		fields[FIELD_CONTENT_TYPE] = cstring_to_text("application/json");
	return copy;
}

static void
require_admission(Route *route, const Outgoing *outgoing, const Copy *copy)
{
	const Entity *entity = outgoing->destination;
	const Entity *via = outgoing->via;
	Admission admission = sbmsg_admission_decide(route, entity, copy);

	if (admission == REFUSED_MISSING)
		sbmsg_path_report_missing(entity->path);
	if (via != NULL && !route->is_dry_run && !sbmsg_lifetime_note_use(route->store, via))
		sbmsg_path_report_missing(via->path);

	sbmsg_send_check_enabled(outgoing);
	if (admission == REFUSED_FULL)
		sbmsg_quota_report_full(entity);
	if (admission == REFUSED_NO_SESSION)
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_UNSUITABLE),
				 errmsg("cannot send a message without a session_id to queue \"%s\"", entity->path),
				 errdetail("The queue requires sessions."),
				 errhint("Pass session_id => '...'.")));
}

static bool
is_scheduled(const Store *store, const Outgoing *outgoing)
{
	return outgoing->scheduled_at != NEVER && outgoing->scheduled_at > store->now;
}

/* Plans the message's way, and returns its id.  A real route that has no number yet gets one. */
static text *
plan(Route *route, const Outgoing *outgoing)
{
	const Entity *entity = outgoing->destination;
	const Entity *via = outgoing->via;
	Copy copy = first_copy(outgoing);

	require_admission(route, outgoing, &copy);
	if (route->enqueued_sequence_number == 0 && !route->is_dry_run)
		route->enqueued_sequence_number = sbmsg_sequence_next_number();
	if (!sbmsg_message_id_is_set(copy.content.fields[FIELD_MESSAGE_ID]))
		copy.content.fields[FIELD_MESSAGE_ID] =
			sbmsg_message_id_generate(route->enqueued_sequence_number);
	route->scheduled_at = outgoing->scheduled_at;
	if (entity->send_disabled)
	{
		sbmsg_route_fail_transfer(route, via, entity, copy);
		return copy.content.fields[FIELD_MESSAGE_ID];
	}

	if (via != NULL)
	{
		RouteStep *step = palloc0(sizeof(RouteStep));

		step->entity = via;
		copy.step = step;
		copy.hops = 1;
	}
	if (is_scheduled(route->store, outgoing))
		sbmsg_route_schedule(route, entity, copy);
	else
		sbmsg_route_enter(route, entity, copy);
	return copy.content.fields[FIELD_MESSAGE_ID];
}

static Sent
store_copies(Route *route, const Outgoing *outgoing, text *message_id)
{
	Sent sent = {route->enqueued_sequence_number, message_id};
	const DuplicateCheck *check = route->checks ? linitial(route->checks) : NULL;

	/* A reserved number may have been used before, and an id must never name two bodies. */
	route->has_drawn_number = route->enqueued_sequence_number != outgoing->reserved_number;
	route->gathers |= list_length(route->deliveries) > 1;
	sent.copies = sbmsg_carry_out(route);

	/*
	 * The sender may have no right to know what lies beyond its destination, so only that is
	 * reported.
	 */
	if (sbmsg_duplicate_was_found(check) && check->entity == outgoing->destination)
	{
		sent.sequence_number = check->duplicate_of;
		sent.is_duplicate = true;
	}
	if (!outgoing->destination->express)
		sbmsg_store_require_flush(route->store);
	return sent;
}

/*
 * Adds the ids that a planned message may have to wait for, in memory that lasts
 * for the call.  Nobody else can have an id that we have just generated.
 */
static List *
add_wanted_ids(List *wanted, const Route *route)
{
	MemoryContext caller = MemoryContextSwitchTo(route->store->context);
	ListCell *cell;

	foreach(cell, route->checks)
	{
		const DuplicateCheck *check = lfirst(cell);

		if (!check->is_generated)
			wanted = sbmsg_reservations_add(wanted, check->entity, check->message_id,
											route->enqueued_sequence_number);
	}
	MemoryContextSwitchTo(caller);
	return wanted;
}

/*
 * Sends one message to a destination that the caller may send to, or raises an error.  Its rows may
 * be written only when the call ends, so keep the message and the current memory context until
 * then.
 */
Sent
sbmsg_send_message(Store *store, const Outgoing *outgoing)
{
	Route route = {.store = store, .entered = outgoing->destination};
	text *message_id;
	Sent sent;

	/* One that is due already joins the tail under a new number, as it would on activation. */
	if (is_scheduled(store, outgoing))
		route.enqueued_sequence_number = outgoing->reserved_number;
	message_id = plan(&route, outgoing);
	if (list_length(route.checks) > 1)
		route.reservations = sbmsg_reservations_take(store, add_wanted_ids(NIL, &route));
	sent = store_copies(&route, outgoing, message_id);
	sbmsg_reservations_release(store, route.reservations);
	return sent;
}

/*
 * Reserves the ids that are wanted already, and all that the messages from "first" on may need.
 * "first_number" is the number of the batch's first message.
 */
static List *
reserve_for_rest(Store *store, const Batch *batch, int first, int64 first_number, List *wanted)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "sbmsg reservations", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	List *taken;

	for (int i = first; i < batch->count; i++)
	{
		Outgoing outgoing = batch->compose(batch, i);
		Route route = {.store = store, .is_dry_run = true, .ignores_quotas = true};

		CHECK_FOR_INTERRUPTS();
		route.enqueued_sequence_number = first_number + i;
		plan(&route, &outgoing);
		wanted = add_wanted_ids(wanted, &route);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(store->context);
	taken = sbmsg_reservations_take(store, wanted);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return taken;
}

/*
 * Sends the messages of a batch in order, and reports on each.
 *
 * Reserving ids means planning each message twice, and most batches meet no
 * duplicate detection.  So it is put off until the first message that does.
 */
void
sbmsg_send_messages(Store *store, const Batch *batch)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "sbmsg send", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	List *reservations = NIL;
	int64 first_number = batch->count > 0 ? sbmsg_sequence_next_numbers(batch->count) : 0;
	bool has_reserved = false;

	for (int i = 0; i < batch->count; i++)
	{
		Outgoing outgoing = batch->compose(batch, i);
		Route route = {
			.store = store,
			.entered = outgoing.destination,
			.enqueued_sequence_number = first_number + i,
			.gathers = batch->count > 1,
			.reservations = reservations,
		};
		text *message_id;
		List *wanted;

		message_id = plan(&route, &outgoing);
		wanted = has_reserved ? NIL : add_wanted_ids(NIL, &route);
		if (wanted != NIL)
		{
			has_reserved = true;
			route.reservations = reservations =
				reserve_for_rest(store, batch, i + 1, first_number, wanted);
		}
		batch->report(batch, store_copies(&route, &outgoing, message_id));

		if ((store->gathered == NIL && store->appended == NIL) ||
			MemoryContextMemAllocated(scratch, true) > MAX_BATCH_SCRATCH)
		{
			sbmsg_message_write_gathered(store);
			sbmsg_log_write_gathered(store);
			MemoryContextReset(scratch);
		}
	}
	sbmsg_message_write_gathered(store);
	sbmsg_log_write_gathered(store);
	sbmsg_reservations_release(store, reservations);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

/* Returns the Deliveries that a send would make, and raises the errors that it would. */
List *
sbmsg_send_dry_run(Store *store, const Outgoing *outgoing)
{
	Route route = {.store = store, .is_dry_run = true};

	plan(&route, outgoing);
	sbmsg_duplicates_dry_run(store, route.checks);
	return route.deliveries;
}

/*
 * Deletes a scheduled message and frees its id, so that it can be scheduled anew.  Raises an error
 * if there is no such message, or if it is being activated.
 */
void
sbmsg_send_cancel(Store *store, const Entity *entity, int64 sequence_number)
{
	MessageLookup lookup;
	Message message;
	const text *message_id;

	sbmsg_rights_require_granted(RIGHT_SEND, entity);

	/* Once it is due, a receiver may be activating it in a long transaction, so we do not wait. */
	sbmsg_lookup_open(&lookup, store);
	if (!sbmsg_lookup_find(&lookup, MailboxOf(entity->id, SUBQUEUE_SCHEDULED), sequence_number,
						   &message) ||
		!sbmsg_message_discard(store, entity, &message,
							   message.available_at <= store->now ? ON_CONFLICT_SKIP
																  : ON_CONFLICT_WAIT))
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_MESSAGE_NOT_FOUND),
				 errmsg("%s \"%s\" has no scheduled message %lld",
						sbmsg_entity_kind_name(entity->kind), entity->path, (long long) sequence_number),
				 errhint("A message cannot be cancelled once it has become active.")));

	sbmsg_body_load(store, &message);
	sbmsg_message_detoast(&message);
	message_id = message.content.fields[FIELD_MESSAGE_ID];
	if (entity->duplicate_window != 0 && message_id != NULL)
		sbmsg_accepted_id_forget(store, entity, message_id, message.enqueued_sequence_number);
	sbmsg_lookup_close(&lookup);
	sbmsg_lifetime_note_use(store, entity);
}
