/*
 * announce.c
 *		Telling listeners, and waiters that were passed over, what they can receive.
 */
#include "postgres.h"

#include "commands/async.h"
#include "utils/snapmgr.h"

#include "delivery/receive.h"
#include "delivery/wait.h"
#include "message/throttle.h"
#include "notify/listeners.h"
#include "notify/waiters.h"
#include "worker/announce.h"

/*
 * How often to look at a session lock that an open transaction is changing.  That transaction may
 * be prepared, and its end then calls nobody.
 */
#define LOCK_POLL_INTERVAL MILLISECONDS(100)

/* Looking at a session takes a few index probes, so this many take a few milliseconds. */
#define MAX_SESSIONS_IN_TASK 200

static void
notify_channel(Channel channel, const char *entity_path)
{
	Async_Notify(
		sbmsg_channel_name(channel),
		psprintf("%s%s", entity_path, sbmsg_path_suffix(MailboxSubqueue(channel.mailbox))));
}

/*
 * If a subqueue has something to receive, notifies the listeners who are owed that, and wakes one
 * waiter, in case those who were woken before never came.
 */
void
sbmsg_announce_messages(Maintenance *maintenance, Subqueue subqueue)
{
	Address address = {maintenance->entity, subqueue};
	bool reminders_due = subqueue == SUBQUEUE_MAIN &&
						 sbmsg_sweep_next_reminder(address.entity->id) <= maintenance->store->now;
	SharedEntity *shared = sbmsg_shared_lock(address.entity->id);
	bool notify = sbmsg_listeners_take_owed(shared, subqueue);
	bool anyone = notify || sbmsg_waiters_asleep(shared, subqueue);
	bool is_stopped = address.entity->receive_disabled || sbmsg_throttle_is_paused(address);
	bool receivable;
	bool has_notified;

	sbmsg_shared_unlock(shared);

	/*
	 * With nobody to tell, there is no need to look, unless a reminder is due.  The look then
	 * checks on its leases, which spares the next receiver from doing so.
	 */
	if (!reminders_due && (!anyone || is_stopped))
		return;

	/* A fresh snapshot shows every commit that had asked for an announcement. */
	PushActiveSnapshot(sbmsg_store_latest_snapshot());
	receivable = sbmsg_receive_probe(maintenance, subqueue) && !is_stopped;
	PopActiveSnapshot();
	has_notified = receivable && notify && sbmsg_throttle_allows(address, maintenance->wakeup);
	if (has_notified)
		notify_channel((Channel){sbmsg_address_mailbox(address)}, address.entity->path);

	/* A waiter is woken even if the rate will refuse it, since it then sets a timer of its own. */
	shared = sbmsg_shared_lock(address.entity->id);
	if (receivable)
		sbmsg_waiters_wake(shared, subqueue, 1);
	if (notify && !has_notified)
		sbmsg_listeners_still_owed(shared, subqueue);
	sbmsg_shared_unlock(shared);
}

/* Is this still the session's lock, with no open transaction changing it? */
static bool
lock_is_unchanged(const SessionLock *lock)
{
	SessionRow latest;

	sbmsg_session_row_open(&latest, lock->session, SUBQUEUE_SESSION_LOCK);
	sbmsg_session_row_close(&latest);
	return latest.exists && latest.row.sequence_number == lock->token.sequence_number &&
		   !TransactionIdIsValid(latest.in_progress_xid);
}

/*
 * Notifies a session's channel if it has something to receive, or its lock has ended.  Returns when
 * to look again unasked.  A transaction that is in the way of a message calls us as it ends.
 */
static TimestampTz
notify_session(Maintenance *maintenance, MessageLookup *lookup, Channel channel)
{
	const Entity *entity = maintenance->entity;
	NextWakeup wakeup = NO_WAKEUP;
	Maintenance probing = {maintenance->store, entity, maintenance->budget, &wakeup};
	SessionLock lock;
	Message row;

	/* A notification makes the listener receive, and that tells it that its lock is lost. */
	if (!sbmsg_lookup_find(lookup, MailboxOf(entity->id, SUBQUEUE_SESSION_LOCK),
						   channel.session_lock, &row))
	{
		notify_channel(channel, entity->path);
		sbmsg_listeners_end_session(channel);
		return NEVER;
	}
	lock = (SessionLock){{maintenance->store, entity, sbmsg_message_session_id(&row)},
						 sbmsg_lease_token(&row),
						 NEVER};
	if (sbmsg_receive_probe_held(&probing, &lock) &&
		sbmsg_throttle_allows((Address){entity, SUBQUEUE_MAIN}, &wakeup))
		notify_channel(channel, entity->path);
	else if (!lock_is_unchanged(&lock))
		wakeup.due = Min(wakeup.due, maintenance->store->now + LOCK_POLL_INTERVAL);
	maintenance->budget = probing.budget;
	return sbmsg_wakeup_time(&wakeup, maintenance->store->now);
}

/* Notifies the listeners of those of the entity's sessions that have changed, or are due. */
void
sbmsg_announce_to_sessions(Maintenance *maintenance)
{
	List *channels;
	MessageLookup lookup;
	ListCell *cell;

	if (maintenance->entity->receive_disabled)
		return;
	channels = sbmsg_listeners_take_sessions(maintenance->entity->id, maintenance->store->now,
											 MAX_SESSIONS_IN_TASK, &maintenance->wakeup->due);
	if (channels == NIL)
		return;

	PushActiveSnapshot(sbmsg_store_latest_snapshot());
	sbmsg_lookup_open(&lookup, maintenance->store);
	foreach(cell, channels)
	{
		const Channel *channel = lfirst(cell);
		TimestampTz due = notify_session(maintenance, &lookup, *channel);

		if (due != NEVER)
			sbmsg_listeners_plan_session(*channel, due);
		maintenance->wakeup->due = Min(maintenance->wakeup->due, due);
	}
	sbmsg_lookup_close(&lookup);
	PopActiveSnapshot();
}

/*
 * Notifies, once, the listeners whose receives would be refused.  The entity is NULL if it is gone.
 */
void
sbmsg_announce_refusal(EntityId id, const Entity *entity)
{
	for (int subqueue = 0; subqueue < NUM_RECEIVABLE_SUBQUEUES; subqueue++)
	{
		List *channels;
		ListCell *cell;

		if (entity != NULL && !entity->receive_disabled &&
			(subqueue != SUBQUEUE_MAIN || entity->forward_to == NULL))
			continue;
		channels = sbmsg_listeners_take_untold(MailboxOf(id, subqueue),
											   entity == NULL ? REFUSAL_DROP : REFUSAL_SETTINGS);
		foreach(cell, channels)
		{
			const Channel *channel = lfirst(cell);

			/* Another entity may have taken the path, so an empty payload says that it is gone. */
			if (entity == NULL)
				Async_Notify(sbmsg_channel_name(*channel), "");
			else
				notify_channel(*channel, entity->path);
		}
	}
}
