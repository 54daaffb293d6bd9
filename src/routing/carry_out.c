/*
 * carry_out.c
 *		Carries out a planned route.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "compat.h"
#include "routing/carry_out.h"
#include "routing/topic.h"
#include "stats/counts.h"
#include "storage/body.h"
#include "storage/message.h"
#include "storage/published.h"
#include "storage/sequence.h"

/* A body that is smaller than this fits in the row, where it is cheaper to read and to free. */
#define MIN_SHARED_BODY 1024

static void
append_to_log(Route *route, const Delivery *delivery, const Message *message)
{
	const Entity *topic = delivery->copy.step->entity;

	sbmsg_log_append(route->store, topic,
					 &(LogRow){.message = *message,
							   .newest_subscription = delivery->log->newest_subscription,
							   .retained_at = topic->retain != 0 ? message->enqueued_at : NEVER,
							   .is_for_streams = delivery->log->stream_count > 0});
	if (!route->gathers)
		sbmsg_log_write_gathered(route->store);
}

static void
store_delivery(Route *route, const Delivery *delivery)
{
	const Copy *copy = &delivery->copy;
	const Entity *entity = copy->step->entity;
	bool is_scheduled = delivery->subqueue == SUBQUEUE_SCHEDULED;
	bool keeps_number = entity == route->entered;
	TimestampTz scheduled_at = sbmsg_plan_scheduled_at(route, copy);
	TimestampTz ttl_start = is_scheduled ? scheduled_at : route->store->now;
	Message message = {
		.mailbox = MailboxOf(entity->id, delivery->subqueue),
		.enqueued_sequence_number = route->enqueued_sequence_number,
		.enqueued_at = route->store->now,
		.available_at = is_scheduled ? scheduled_at : NEVER,
		.expires_at = copy->ttl == 0 ? NEVER : ttl_start + copy->ttl,
		.scheduled_at = scheduled_at,
		.size = copy->size,
		.hop_count = copy->hops,
		.has_session =
			entity->requires_session && (is_scheduled || delivery->subqueue == SUBQUEUE_MAIN),
		.failures = copy->failures,
		.content = copy->content,
		.body_id = route->body_id,
	};

	/* The log numbers its rows itself, as it inserts them. */
	if (delivery->log != NULL)
	{
		append_to_log(route, delivery, &message);
		return;
	}
	message.sequence_number =
		keeps_number ? route->enqueued_sequence_number : sbmsg_sequence_next_number();
	if (keeps_number)
		route->entered = NULL;
	if (route->gathers)
		sbmsg_message_gather(route->store, entity, &message);
	else
		sbmsg_message_insert(route->store, entity, &message);
}

static void
drop_duplicates(Route *route)
{
	List *planned = route->deliveries;
	ListCell *cell;

	sbmsg_duplicates_check(route->store, route->checks, route->enqueued_sequence_number,
						   route->reservations);
	route->deliveries = NIL;
	foreach(cell, planned)
	{
		if (!sbmsg_duplicate_was_found(((const Delivery *) lfirst(cell))->copy.check))
			route->deliveries = lappend(route->deliveries, lfirst(cell));
	}
}

static void
add_counts(const Route *route)
{
	ListCell *cell;

	foreach(cell, route->counts)
	{
		const PlannedCount *count = lfirst(cell);

		if (!sbmsg_duplicate_was_found(count->check))
			sbmsg_counts_add(count->entity, count->total, 1);
	}
	foreach(cell, route->checks)
	{
		const DuplicateCheck *check = lfirst(cell);

		if (sbmsg_duplicate_was_found(check) && !sbmsg_duplicate_was_found(check->previous))
			sbmsg_counts_add(check->entity->id, TOTAL_DUPLICATE, 1);
	}
}

/*
 * Stores the planned copies that are no duplicates, and returns their number.  It waits for any
 * open transaction that has recorded one of their ids.
 */
int
sbmsg_carry_out(Route *route)
{
	int copies = 0;
	ListCell *cell;

	Assert(!route->is_dry_run);
	if (route->checks != NIL)
		drop_duplicates(route);
	if (list_length(route->deliveries) > 1 && route->body_id == 0)
	{
		const Content *content = &((const Delivery *) linitial(route->deliveries))->copy.content;

		if (content->body != NULL && VARSIZE_ANY_EXHDR(content->body) >= MIN_SHARED_BODY)
			route->body_id = sbmsg_body_share(route->store, content);
	}
	foreach(cell, route->deliveries)
	{
		CHECK_FOR_INTERRUPTS();
		store_delivery(route, lfirst(cell));
		copies += sbmsg_delivery_is_copy(lfirst(cell));
	}
	add_counts(route);
	return copies;
}

/*
 * Moves a stored message along a route that sbmsg_plan_resume() began for it: deletes its row, and
 * stores the planned copies.
 *
 * The row is deleted after planning, so that a message with nowhere to go stays where it is.  It is
 * deleted before storing, so that of two who move it at once only one makes copies.
 */
MoveResult
sbmsg_carry_out_move(Route *route, const Entity *source, const Message *row, OnConflict on_conflict)
{
	Assert(MailboxEntity(row->mailbox) == source->id);
	Assert(route->enqueued_sequence_number == row->enqueued_sequence_number);

	/* The worker and receivers move messages, and neither may be held up by a sender. */
	if (sbmsg_duplicates_would_wait(route->store, route->checks))
		return MOVE_WOULD_WAIT;
	if (!sbmsg_message_delete(route->store, source, row, on_conflict))
		return MOVE_ROW_TAKEN;
	sbmsg_carry_out(route);
	return MOVE_DONE;
}
