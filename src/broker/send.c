/*
 * send.c
 *		Sending a message, and cancelling a scheduled one.
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "utils/builtins.h"

#include "broker/lifetime.h"
#include "broker/quota.h"
#include "broker/send.h"
#include "errors.h"
#include "store/finder.h"

#define MESSAGE_ID_BYTES 16

/*
 * Generated ids need to be unique, not secret.  The generator is our own and
 * strongly seeded, since setseed() and fork() can repeat the shared ones.
 */
static text *
new_message_id(void)
{
	static pg_prng_state generator;
	static bool seeded;
	text *id = palloc(VARHDRSZ + MESSAGE_ID_BYTES * 2);
	uint64 random[MESSAGE_ID_BYTES / sizeof(uint64)];

	if (!seeded && !pg_prng_strong_seed(&generator))
		elog(ERROR, "could not generate random values");
	seeded = true;
	for (size_t i = 0; i < lengthof(random); i++)
		random[i] = pg_prng_uint64(&generator);
	SET_VARSIZE(id, VARHDRSZ + hex_encode((const char *) random, MESSAGE_ID_BYTES, VARDATA(id)));
	return id;
}

static void
report_disabled(const Entity *entity)
{
	ereport(ERROR,
			(errcode(ERRCODE_SBMSG_DISABLED),
			 errmsg("%s \"%s\" is disabled for sending", sbmsg_entity_kind_name(entity->kind), entity->path),
			 errhint("Enable it with sb.alter_entity('%s', status => 'active').", entity->path)));
}

const Entity *
sbmsg_resolve_via(Store *store, const char *given)
{
	Address address = sbmsg_resolve(store, given);

	sbmsg_require_right(RIGHT_SEND, address.entity);
	if (address.subqueue != SUBQUEUE_MAIN)
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_UNSUITABLE),
				 errmsg("cannot send via dead-letter queue \"%s\"", sbmsg_path_of(address)),
				 errhint("Send via \"%s\" itself.", address.entity->path)));
	if (address.entity->send_disabled)
		report_disabled(address.entity);
	return address.entity;
}

/* A send via another entity is dead-lettered there instead, but a topic has no place for that. */
void
sbmsg_check_send_enabled(const Outgoing *outgoing)
{
	if (outgoing->destination->send_disabled && (outgoing->via == NULL || outgoing->via->kind == KIND_TOPIC))
		report_disabled(outgoing->destination);
}

/* The limit applies to what the sender gave, not to the fields that we fill in. */
static Copy
first_copy(const Outgoing *outgoing)
{
	const Entity *entity = outgoing->destination;
	Copy copy = {.content = outgoing->content, .ttl = outgoing->ttl, .size = sbmsg_content_size(&outgoing->content)};
	text **fields = copy.content.fields;

	if (copy.size > entity->max_message_bytes)
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_TOO_LARGE),
				 errmsg("message is too large for %s \"%s\"", sbmsg_entity_kind_name(entity->kind), entity->path),
				 errdetail("It has %d bytes, properties included, and max_message_bytes is %d.",
						   copy.size, entity->max_message_bytes),
				 errhint("Store the data in a table, and send its key.")));

	if (fields[FIELD_MESSAGE_ID] == NULL)
	{
		fields[FIELD_MESSAGE_ID] = new_message_id();
		copy.size += MESSAGE_ID_BYTES * 2;
	}
	if (fields[FIELD_CONTENT_TYPE] == NULL && outgoing->body_is_json)
		fields[FIELD_CONTENT_TYPE] = cstring_to_text("application/json");
	return copy;
}

static Copy
plan(Route *route, const Outgoing *outgoing)
{
	const Entity *entity = outgoing->destination;
	const Entity *via = outgoing->via;
	Copy copy = first_copy(outgoing);
	Admission admission = sbmsg_route_admission(route, entity, &copy);

	if (admission == REFUSED_MISSING)
		sbmsg_report_missing(entity->path);
	if (via != NULL && !route->is_rehearsal && !sbmsg_note_use(route->store, via))
		sbmsg_report_missing(via->path);

	sbmsg_check_send_enabled(outgoing);
	if (admission == REFUSED_FULL)
		sbmsg_report_full(entity);
	if (admission == REFUSED_NO_SESSION)
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_UNSUITABLE),
				 errmsg("cannot send a message without a session_id to queue \"%s\"", entity->path),
				 errdetail("The queue requires sessions."),
				 errhint("Pass session_id => '...'.")));

	route->scheduled_at = outgoing->scheduled_at;
	if (!route->is_rehearsal)
		route->enqueued_sequence_number = sbmsg_store_next_number();
	if (admission == REFUSED_DISABLED)
	{
		sbmsg_route_fail_transfer(route, via, entity, copy);
		return copy;
	}

	if (via != NULL)
	{
		Trail *trail = palloc0(sizeof(Trail));

		trail->entity = via;
		copy.trail = trail;
		copy.hops = 1;
	}
	if (outgoing->scheduled_at != NEVER && outgoing->scheduled_at > route->store->now)
		sbmsg_route_schedule(route, entity, copy);
	else
		sbmsg_route_enter(route, entity, copy);
	return copy;
}

/* Call sbmsg_write_gathered() before freeing the message, or the current memory context. */
Sent
sbmsg_send_message(Store *store, const Outgoing *outgoing)
{
	Route route = {.store = store, .entered = outgoing->destination};
	Copy copy = plan(&route, outgoing);
	Sent sent = {route.enqueued_sequence_number, copy.content.fields[FIELD_MESSAGE_ID]};
	const Gate *gate = route.gates ? linitial(route.gates) : NULL;

	route.gathers = outgoing->is_in_batch || list_length(route.deliveries) > 1;
	sent.copies = sbmsg_route_store(&route);

	/* Only the destination's own verdict is the sender's business. */
	if (sbmsg_gate_is_shut(gate) && gate->entity == outgoing->destination)
	{
		sent.sequence_number = gate->duplicate_of;
		sent.is_duplicate = true;
	}
	store->must_flush |= !outgoing->destination->express;
	return sent;
}

/* The Deliveries that a send would make. */
List *
sbmsg_send_rehearse(Store *store, const Outgoing *outgoing)
{
	Route route = {.store = store, .is_rehearsal = true};

	plan(&route, outgoing);
	sbmsg_gates_rehearse(store, route.gates);
	return route.deliveries;
}

void
sbmsg_cancel(Store *store, const Entity *entity, int64 sequence_number)
{
	MessageFinder finder;
	Message message;

	sbmsg_require_granted_right(RIGHT_SEND, entity);

	/* Once it is due, a receiver may be activating it in a long transaction. */
	sbmsg_finder_open(&finder, store);
	if (!sbmsg_finder_find(&finder, MailboxOf(entity->id, SUBQUEUE_SCHEDULED), sequence_number, &message) ||
		!sbmsg_message_delete(store, entity, &message,
							  message.available_at <= store->now ? ON_CONFLICT_SKIP : ON_CONFLICT_WAIT))
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_MESSAGE_NOT_FOUND),
				 errmsg("%s \"%s\" has no scheduled message %lld",
						sbmsg_entity_kind_name(entity->kind), entity->path, (long long) sequence_number),
				 errhint("A message cannot be cancelled once it has become active.")));
	sbmsg_finder_close(&finder);
	sbmsg_note_use(store, entity);
}
