/*
 * drain.c
 *		Forwards the messages that have come to rest in a forwarding source.
 *
 * Only the worker drains, which keeps the order.
 */
#include "postgres.h"

#include "broker/drain.h"
#include "broker/lease.h"
#include "broker/route.h"
#include "store/cache.h"

/* How often to try again when the message at the head cannot move. */
#define OBSTACLE_RETRY_DELAY SECONDS(1)

static void
drain_with(Upkeep *upkeep, Subqueue subqueue, SweepVisitor forward)
{
	Outlook *outlook = upkeep->outlook;
	TimestampTz due_before = outlook->due;

	if (sbmsg_upkeep_sweep(upkeep, READY_LANE(subqueue), forward) && upkeep->budget > 0)
		outlook->due = Min(due_before, upkeep->store->now + OBSTACLE_RETRY_DELAY);
}

static Verdict
move_on(Sweep *sweep, const Message *message, Route *route)
{
	bool taken;

	if (sbmsg_gates_would_wait(sweep->store, route->gates))
		return VERDICT_STOP;
	taken = sbmsg_message_delete(sweep->store, sweep->entity, message, ON_CONFLICT_SKIP);
	if (taken)
		sbmsg_route_store(route);
	return sbmsg_upkeep_spend(sweep->state, taken);
}

static Verdict
forward_message(Sweep *sweep, Message *message)
{
	Upkeep *upkeep = sweep->state;
	Verdict verdict;
	Route route;
	Copy copy;

	if (upkeep->budget <= 0)
		return VERDICT_STOP;
	if (sbmsg_retire_if_spent(upkeep, message, message, &verdict))
		return verdict;
	sbmsg_route_resume(&route, &copy, sweep->store, sweep->entity, message);
	sbmsg_route_forward(&route, copy);
	return move_on(sweep, message, &route);
}

void
sbmsg_drain(Upkeep *upkeep)
{
	drain_with(upkeep, SUBQUEUE_MAIN, forward_message);
}

/*
 * A dead letter that is out of hops, or lacks the session id that it would need,
 * stays put, and the lane forgets it; the lanes are rewound when the forward
 * is changed.
 */
static Verdict
forward_dead_letter(Sweep *sweep, Message *message)
{
	Upkeep *upkeep = sweep->state;
	const Entity *destination = sbmsg_entity_by_path(sweep->store, sweep->entity->forward_dead_letters_to);
	Route route;
	Copy copy;

	if (message->hop_count >= MAX_HOPS ||
		(destination != NULL && destination->requires_session && message->content.fields[FIELD_SESSION_ID] == NULL))
		return VERDICT_FORGET;
	if (upkeep->budget <= 0)
		return VERDICT_STOP;
	sbmsg_route_resume(&route, &copy, sweep->store, sweep->entity, message);
	if (!sbmsg_route_forward_dead_letter(&route, copy))
		return VERDICT_STOP;
	return move_on(sweep, message, &route);
}

void
sbmsg_drain_dead_letters(Upkeep *upkeep)
{
	drain_with(upkeep, SUBQUEUE_DEAD, forward_dead_letter);
}

/*
 * Makes deferred and delayed messages ready, since nobody can ask for them in a
 * forwarding source.  Returns false if it must be called again.
 */
bool
sbmsg_drain_recall_set_aside(Upkeep *upkeep, Subqueue subqueue)
{
	Store *store = upkeep->store;
	IndexCursor cursor;
	Message message;
	bool complete = true;

	sbmsg_message_cursor_open(&cursor, store, sbmsg_latest_snapshot(), MailboxOf(upkeep->entity->id, subqueue), 0);
	while (sbmsg_message_next(&cursor, &message))
	{
		Message ready = message;

		if (!message.deferred && message.available_at == NEVER)
			continue;
		ready.deferred = false;
		sbmsg_lease_clear(&ready);
		if (sbmsg_message_is_locked(&message, store->now) ||
			!sbmsg_message_update(store, upkeep->entity, &message, &ready, ON_CONFLICT_SKIP))
			complete = false;
	}
	sbmsg_cursor_close(&cursor);
	return complete;
}
