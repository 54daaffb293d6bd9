/*
 * carry_out.c
 *		Carries out a planned route.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "routing/carry_out.h"
#include "routing/placement.h"
#include "routing/topic.h"
#include "stats/counts.h"
#include "storage/message.h"
#include "storage/published.h"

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
store_delivery(Route *route, const Delivery *delivery, Placement *placement)
{
	const Copy *copy = &delivery->copy;
	const Entity *entity = copy->step->entity;
	bool is_scheduled = delivery->subqueue == SUBQUEUE_SCHEDULED;
	TimestampTz scheduled_at = sbmsg_plan_scheduled_at(route, copy);
	TimestampTz ttl_start = is_scheduled ? scheduled_at : route->store->now;
	Message message = {
		.mailbox = MailboxOf(entity->id, delivery->subqueue),
		.enqueued_sequence_number = route->enqueued_sequence_number,
		.enqueued_at = route->store->now,
		.available_at = is_scheduled ? scheduled_at : NEVER,
		.expires_at = copy->ttl == 0 ? NEVER : ttl_start + copy->ttl,
		.scheduled_at = scheduled_at,
		.delivery_count = route->delivery_count,
		.size = copy->size,
		.hop_count = copy->hops,
		.has_session =
			entity->requires_session && (is_scheduled || delivery->subqueue == SUBQUEUE_MAIN),
		.failures = copy->failures,
		.content = copy->content,
	};

	sbmsg_placement_apply(placement, route, delivery, &message);
	if (delivery->log != NULL)
		append_to_log(route, delivery, &message);
	else if (route->gathers)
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
	Placement placement;
	int copies = 0;
	ListCell *cell;

	Assert(!route->is_dry_run);
	if (route->checks != NIL)
		drop_duplicates(route);
	sbmsg_placement_begin(&placement, route);
	foreach(cell, route->deliveries)
	{
		CHECK_FOR_INTERRUPTS();
		store_delivery(route, lfirst(cell), &placement);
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
