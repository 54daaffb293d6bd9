/*
 * demand.c
 *		Asks the launcher for a handler's workers when there are messages for them.
 *
 * While a handler could use another worker, the database's worker looks after it as it does after a
 * listener: a commit queues the entity, and the entity's task looks for a message.  A handler's
 * worker queues the entity too, as it starts and as it exits.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "delivery/receive.h"
#include "handler/demand.h"
#include "handler/routine.h"
#include "message/throttle.h"
#include "notify/listeners.h"
#include "schedule/entity.h"
#include "schedule/status.h"
#include "stream/read.h"

/* Nothing announces a new routine or a granted privilege, so a stopped handler is polled. */
#define STOPPED_POLL_INTERVAL SECONDS(1)

/* The workers that a handler has get this long to take a message, before it is given another. */
#define GROWTH_DELAY MILLISECONDS(20)

/* Has the database's worker look at a handler soon.  It never allocates or fails. */
void
sbmsg_demand_call_worker(const SharedKey *handler)
{
	SharedKey entity = {handler->database, handler->installation, MailboxEntity(handler->id)};
	SharedEntity *shared = sbmsg_shared_lock_existing(&entity);

	if (shared == NULL)
		return;
	sbmsg_schedule_entity_locked(shared, AT_ONCE);
	sbmsg_shared_unlock(shared);
}

static LogVerdict
note_identity(StreamRead *read, Message *message)
{
	*(int64 *) read->state =
		sbmsg_handler_stream_identity(message->sequence_number, read->copy_key);
	return LOG_STOP;
}

/* Returns the identity of the message that a stream would give now, or zero if there is none. */
static int64
next_in_stream(Store *store, const Entity *stream, NextWakeup *wakeup)
{
	int64 identity = 0;

	PushActiveSnapshot(sbmsg_store_latest_snapshot());
	sbmsg_stream_preview(&(StreamRead){store, stream, note_identity, NULL, &identity, wakeup});
	PopActiveSnapshot();
	return identity;
}

/*
 * Returns the end of a stream's retry delay, which may be long past.  Other messages carry their
 * delays in their rows, but all of a stream waits for the one that has failed, unless somebody else
 * has taken that.  The state must be a copy.  The wake-up is lowered to when the answer may change.
 */
TimestampTz
sbmsg_demand_held_until(Store *store, const HandlerState *state, Address source, NextWakeup *wakeup)
{
	const Blame *latest = &state->blames[(state->next_blame + MAX_BLAMES - 1) % MAX_BLAMES];
	TimestampTz until;
	int64 next;

	if (!sbmsg_address_is_stream(source) || state->stream_failed_at == 0 || latest->identity == 0 ||
		latest->failures >= source.entity->max_delivery_count)
		return AT_ONCE;
	until = state->stream_failed_at +
			sbmsg_lease_retry_delay(source.entity, latest->failures, latest->identity);
	if (until <= store->now)
		return until;
	next = next_in_stream(store, source.entity, wakeup);
	if (next != 0 && next != latest->identity)
		return AT_ONCE;
	wakeup->due = Min(wakeup->due, until);
	return until;
}

static void
come_again_by(Maintenance *maintenance, TimestampTz due)
{
	maintenance->wakeup->due = Min(maintenance->wakeup->due, due);
}

static bool
has_message(Maintenance *maintenance, Address source)
{
	bool found;

	/* A fresh snapshot shows every commit that came before we asked to be called. */
	PushActiveSnapshot(sbmsg_store_latest_snapshot());
	found = sbmsg_receive_probe(maintenance, source.subqueue);
	PopActiveSnapshot();
	return found && sbmsg_throttle_allows(source, maintenance->wakeup);
}

/* Returns true, and the routine, if a worker that was started now would have a call to make. */
static bool
could_call(Maintenance *maintenance, const HandlerRow *row, const HandlerState *state,
		   Address source, Routine *routine)
{
	TimestampTz now = maintenance->store->now;
	HandlerProblem ignored;

	if (source.entity->receive_disabled || !has_message(maintenance, source) ||
		sbmsg_demand_held_until(maintenance->store, state, source, maintenance->wakeup) > now)
		return false;
	if (!sbmsg_routine_find(maintenance->store, row, source, routine, &ignored) ||
		sbmsg_handler_row_restore_is_open())
		come_again_by(maintenance, now + STOPPED_POLL_INTERVAL);
	else if (!sbmsg_handler_row_try_share(row->mailbox))
		maintenance->wakeup->blocked = true;
	else if (state->idle > 0)
		come_again_by(maintenance, now + GROWTH_DELAY);
	else
		return true;
	return false;
}

static void
want_worker(MailboxId mailbox, Oid role, int concurrency)
{
	HandlerState *state = sbmsg_handler_state_lock_own(mailbox);
	bool is_news = state->wanted_since == 0;

	state->is_dropped = false;
	state->role = role;
	state->concurrency = concurrency;
	if (is_news)
		state->wanted_since = sbmsg_now();
	sbmsg_handler_state_unlock(state);
	if (is_news)
		sbmsg_schedule_wake_launcher();
}

static void
want_no_worker(MailboxId mailbox)
{
	SharedKey key = sbmsg_shared_key(mailbox);
	HandlerState *state = sbmsg_handler_state_lock_existing(&key);

	if (state == NULL)
		return;
	state->wanted_since = 0;
	sbmsg_handler_state_unlock(state);
}

/* Ties a restored handler to its role as soon as that exists, so no later one can pose as it. */
static void
find_restored_role(Maintenance *maintenance, MailboxId mailbox)
{
	HandlerRow row;

	if (sbmsg_handler_row_try_share(mailbox) &&
		sbmsg_handler_row_find(maintenance->store, mailbox, &row) && row.awaits_role &&
		OidIsValid(sbmsg_routine_role(&row)))
		sbmsg_handler_row_set_role(maintenance->store, &row, sbmsg_routine_role(&row));
}

static void
review_mailbox(Maintenance *maintenance, Address source)
{
	MailboxId mailbox = sbmsg_address_mailbox(source);
	HandlerState state = sbmsg_handler_state_read(mailbox);
	HandlerRow row;
	Routine routine;
	int concurrency = 0;
	bool has_room;

	if (sbmsg_handler_row_find(maintenance->store, mailbox, &row))
	{
		if (row.awaits_role)
			find_restored_role(maintenance, mailbox);

		/* One transaction reads a stream at a time. */
		concurrency = sbmsg_address_is_stream(source) ? 1 : row.concurrency;
	}
	has_room = state.running < concurrency;
	sbmsg_listeners_call_for_handler(mailbox, has_room, state.running > 0 ? GROWTH_DELAY : 0);
	if (has_room && could_call(maintenance, &row, &state, source, &routine))
		want_worker(mailbox, routine.role, concurrency);
	else
		want_no_worker(mailbox);
}

/*
 * The part of an entity's task that asks for one more worker for each of its handlers that has use
 * for one, and otherwise lowers the wake-up to when it may have.
 */
void
sbmsg_demand_review(Maintenance *maintenance)
{
	const Entity *entity = maintenance->entity;
	bool is_being_changed;

	if (!sbmsg_handler_row_may_exist(maintenance->store, entity->id, &is_being_changed) &&
		!sbmsg_listeners_has_handler(entity->id))
		return;

	/* The change may be prepared, and its end then calls nobody. */
	maintenance->wakeup->blocked |= is_being_changed;
	for (int subqueue = 0; subqueue < NUM_RECEIVABLE_SUBQUEUES; subqueue++)
		review_mailbox(maintenance, (Address){entity, subqueue});
}
