/*
 * idle.c
 *		Drops the entities that are idle, or have lost their connections.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "entity/define.h"
#include "entity/idle.h"
#include "entity/last_use.h"
#include "entity/lifetime.h"
#include "storage/cache.h"
#include "storage/message_scan.h"

/*
 * Does any row show that the entity is in use now?  If not, raises "last_used" to
 * the end of the latest lock or retry pause, since those are uses while they last.
 * A subscription is not used by the messages that merely arrive in it.
 */
static bool
has_rows_in_use(Store *store, EntityId entity, bool arrivals_count, TimestampTz *last_used)
{
	SnapshotData dirty;
	MessageScan scan;
	Message message;
	bool in_use = false;

	InitDirtySnapshot(dirty);
	sbmsg_message_scan_entity(&scan, store, &dirty, entity, FIRST_MESSAGE);
	while (!in_use && sbmsg_message_scan_next(&scan, &message))
	{
		Subqueue subqueue = sbmsg_message_subqueue(&message);

		in_use = subqueue == SUBQUEUE_SCHEDULED || subqueue == SUBQUEUE_SESSION_LOCK ||
				 sbmsg_message_is_locked(&message, store->now) ||
				 (message.available_at != NEVER && message.available_at > store->now) ||
				 TransactionIdIsValid(arrivals_count ? sbmsg_dirty_in_progress_xid(&dirty) : dirty.xmax);
		if (!in_use && message.lease.nonce != 0)
			*last_used = Max(*last_used, message.lease.until);
		if (!in_use && message.available_at != NEVER)
			*last_used = Max(*last_used, message.available_at);
	}
	sbmsg_message_scan_close(&scan);
	return in_use;
}

/* Is something going on in one entity that a single time cannot stand for? */
static bool
is_busy(Store *store, EntityId id, bool arrivals_count, TimestampTz *last_used)
{
	const Entity *entity = sbmsg_entity_by_id(store, id);

	return sbmsg_last_use_is_awaited(id) || (entity != NULL && entity->forward_to != NULL) ||
		   has_rows_in_use(store, id, arrivals_count, last_used);
}

/* Looks at an entity whose own time has run out, and at a topic's subscriptions. */
static bool
is_in_use(Store *store, const Entity *entity, TimestampTz *last_used)
{
	List *subscriptions = entity->kind == KIND_TOPIC ? sbmsg_entity_subscription_ids(store, entity->id) : NIL;
	ListCell *cell;

	foreach(cell, subscriptions)
		*last_used = Max(*last_used, sbmsg_last_use_get(*(EntityId *) lfirst(cell)));
	if (*last_used + entity->auto_delete_on_idle > store->now)
		return false;
	foreach(cell, subscriptions)
	{
		if (is_busy(store, *(EntityId *) lfirst(cell), true, last_used))
			return true;
	}
	return is_busy(store, entity->id, entity->kind != KIND_SUBSCRIPTION, last_used);
}

/* When the entity will have been idle for long enough. */
static TimestampTz
idle_deadline(Store *store, const Entity *entity)
{
	TimestampTz last_used = sbmsg_last_use_get(entity->id);
	bool in_use;

	if (last_used + entity->auto_delete_on_idle > store->now)
		return last_used + entity->auto_delete_on_idle;
	in_use = is_in_use(store, entity, &last_used);
	return sbmsg_last_use_revise(entity->id, last_used, in_use, store->now) + entity->auto_delete_on_idle;
}

/* Returns true if it has dropped the entity; otherwise says when to ask again. */
bool
sbmsg_idle_delete_if_due(Store *store, const Entity *entity, NextWakeup *wakeup)
{
	bool is_abandoned = (entity->temporary || entity->non_durable) && sbmsg_lifetime_is_over(store, entity);

	if (!is_abandoned)
	{
		TimestampTz deadline;

		if (entity->auto_delete_on_idle == 0)
			return false;
		sbmsg_last_use_unmark(entity->id);
		deadline = idle_deadline(store, entity);
		if (deadline > store->now)
		{
			wakeup->due = Min(wakeup->due, deadline);
			return false;
		}
	}

	if (sbmsg_entity_is_being_changed(store, entity->id) || sbmsg_entity_is_being_changed(store, entity->root) ||
		!(is_abandoned || sbmsg_last_use_mark_idle(entity->id, store->now - entity->auto_delete_on_idle)))
	{
		wakeup->blocked = true;
		return false;
	}
	if (!is_abandoned)
		ereport(LOG, (errmsg("sbmsg is deleting idle %s \"%s\"", sbmsg_entity_kind_name(entity->kind), entity->path)));
	sbmsg_define_drop_by_id(store, entity->id);
	return true;
}
