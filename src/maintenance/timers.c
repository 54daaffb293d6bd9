/*
 * timers.c
 *		What happens to messages as time passes.
 *
 * A lapsed lease or a finished retry delay costs no write: the row is only
 * pointed out to its ready lane, and so comes back in its place in the order.
 */
#include "postgres.h"

#include "entity/lifetime.h"
#include "maintenance/retire.h"
#include "maintenance/timers.h"
#include "message/state.h"
#include "routing/carry_out.h"
#include "routing/route.h"
#include "storage/message.h"
#include "storage/sequence.h"

#define WORKER_HEAD_START SECONDS(1)

/* What to tell the sweep of a row that we have tried to write. */
SweepAction
sbmsg_maintenance_spend(Maintenance *maintenance, bool written)
{
	if (!written)
		return SWEEP_KEEP;
	maintenance->budget--;

	/* One message may make thousands of copies. */
	if (maintenance->store->insert_limit != 0 && maintenance->store->inserted >= maintenance->store->insert_limit)
		maintenance->budget = 0;
	return SWEEP_TAKEN;
}

/* Returns true, with an action, if the message must never be delivered again. */
bool
sbmsg_maintenance_retire(Maintenance *maintenance, const Message *row, const Message *recalled, SweepAction *action)
{
	Retirement retirement = sbmsg_retire_cause(maintenance->entity, recalled, maintenance->store->now);

	if (retirement == RETIRE_NOT)
		return false;
	*action = maintenance->budget <= 0
				  ? SWEEP_STOP
				  : sbmsg_maintenance_spend(maintenance, sbmsg_retire_message(maintenance->store, maintenance->entity, row, *recalled, retirement, ON_CONFLICT_SKIP));
	return true;
}

/* The same, and also if it may not be delivered yet. */
bool
sbmsg_maintenance_withhold(Maintenance *maintenance, Sweep *sweep, const Message *row, const Message *recalled, SweepAction *action)
{
	if (sbmsg_maintenance_retire(maintenance, row, recalled, action))
		return true;
	if (recalled->available_at == NEVER || recalled->available_at <= maintenance->store->now)
		return false;
	sweep->keep_until = recalled->available_at;
	if (sbmsg_message_is_in_session(row))
		sweep->keep_until = Min(sweep->keep_until, row->expires_at);
	*action = SWEEP_KEEP_UNTIL;
	return true;
}

/*
 * The visitor finds the Maintenance in sweep->state.  A call that may sleep gives the
 * worker a head start in a session entity: what it moved there would often be
 * another's to receive, and stay out of reach until the wait was over.
 */
bool
sbmsg_maintenance_sweep(Maintenance *maintenance, LaneId lane, SweepVisitor visit)
{
	bool defers = maintenance->store->may_sleep && maintenance->entity->requires_session && maintenance->session_id == NULL &&
				  (lane == TIMER_LANE(SUBQUEUE_SCHEDULED) || lane == TIMER_LANE(SUBQUEUE_SESSION_LOCK));

	return sbmsg_sweep(&(Sweep){maintenance->store, maintenance->entity, lane, visit, maintenance, maintenance->wakeup,
								.lag = defers ? WORKER_HEAD_START : 0});
}

static SweepAction
fire_timer(Sweep *sweep, Message *message)
{
	SweepAction action;

	if (sbmsg_maintenance_retire(sweep->state, message, message, &action))
		return action;
	return message->deferred ? SWEEP_FORGET : SWEEP_MAKE_READY;
}

/* Deals with lapsed leases and finished retry delays. */
void
sbmsg_timers_fire(Maintenance *maintenance, Subqueue subqueue)
{
	sbmsg_maintenance_sweep(maintenance, TIMER_LANE(subqueue), fire_timer);
}

/* A locked message that has expired is retired when it is unlocked. */
static SweepAction
expire_message(Sweep *sweep, Message *message)
{
	Message recalled = *message;
	SweepAction action = SWEEP_FORGET;
	LedgerEntry seen;

	if (!sbmsg_message_is_locked(message, sweep->store->now))
	{
		sbmsg_state_add_rollbacks(sweep->entity, &recalled, &seen);
		sbmsg_maintenance_retire(sweep->state, message, &recalled, &action);
	}
	return action;
}

void
sbmsg_timers_expire(Maintenance *maintenance)
{
	sbmsg_maintenance_sweep(maintenance, EXPIRY_LANE, expire_message);
}

/*
 * The message becomes active, and its time to live begins.
 *
 * One that its sender scheduled joins the tail under a new number.  Should a
 * receiver activate it and roll back, the ledger still knows it by the number
 * that it was sent under.  A copy that an action delayed shares that number with
 * the other copies, so it keeps its own, and with it its place in the order.
 */
static bool
activate_in_place(Store *store, const Entity *entity, const Message *message)
{
	Message active = *message;

	active.mailbox = MailboxOf(entity->id, SUBQUEUE_MAIN);
	if (message->sequence_number == message->enqueued_sequence_number)
		active.sequence_number = sbmsg_sequence_next_number();
	active.enqueued_at = store->now;
	active.available_at = NEVER;
	if (message->expires_at != NEVER)
		active.expires_at = store->now + (message->expires_at - message->scheduled_at);
	if (!sbmsg_message_update(store, entity, message, &active, ON_CONFLICT_SKIP))
		return false;
	sbmsg_ledger_renumber(entity, &active);
	return true;
}

static bool
activate_and_route(Store *store, const Entity *entity, const Message *message)
{
	Route route;
	Copy copy;

	sbmsg_plan_resume(&route, &copy, store, entity, message);
	sbmsg_route_onward(&route, copy);
	if (entity->kind != KIND_TOPIC)
		sbmsg_route_keep_if_unrouted(&route, copy);
	return sbmsg_carry_out_move(&route, entity, message, ON_CONFLICT_SKIP) == MOVE_DONE;
}

static SweepAction
activate(Sweep *sweep, Message *message)
{
	Maintenance *maintenance = sweep->state;
	const Entity *entity = sweep->entity;

	if (maintenance->budget <= 0)
		return SWEEP_STOP;
	if (maintenance->session_id != NULL && !sbmsg_message_has_session_id(message, maintenance->session_id))
		return SWEEP_KEEP;

	/* The entity has been in use for as long as it held this message. */
	sbmsg_lifetime_note_use(sweep->store, entity);
	if (entity->kind != KIND_TOPIC && entity->forward_to == NULL)
		return sbmsg_maintenance_spend(maintenance, activate_in_place(sweep->store, entity, message));
	return sbmsg_maintenance_spend(maintenance, activate_and_route(sweep->store, entity, message));
}

/* A disabled topic holds its scheduled messages until it is enabled. */
void
sbmsg_timers_activate_scheduled(Maintenance *maintenance)
{
	const Entity *entity = maintenance->entity;

	if (entity->kind != KIND_TOPIC || !entity->send_disabled)
		sbmsg_maintenance_sweep(maintenance, TIMER_LANE(SUBQUEUE_SCHEDULED), activate);
}
