/*
 * tasks.c
 *		What the worker does within one transaction.
 *
 * Rows that somebody else is changing are skipped, and tried again later.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "delivery/receive.h"
#include "delivery/wait.h"
#include "entity/idle.h"
#include "maintenance/drain.h"
#include "maintenance/retire.h"
#include "message/state.h"
#include "notify/listeners.h"
#include "schedule/entity.h"
#include "session/end.h"
#include "shmem/xid.h"
#include "stats/stats.h"
#include "storage/accepted_id.h"
#include "storage/access_key.h"
#include "storage/body.h"
#include "storage/cache.h"
#include "storage/entity.h"
#include "storage/grant.h"
#include "storage/tombstone.h"
#include "worker/announce.h"
#include "worker/tasks.h"

/* Rows written in one transaction, which hides them from receivers meanwhile. */
#define VISIT_BUDGET 500
#define VISIT_INSERT_LIMIT 5000
#define CLEAN_UP_BUDGET 10000
#define TRIM_BUDGET 2000

#define TRIM_INTERVAL SECONDS(1)

/* How soon to return to rows that an open transaction decides over. */
#define BLOCKED_DELAY SECONDS(1)

/* Has the worker's next visit redo what an earlier one may have left undone. */
void
sbmsg_task_redo(EntityId id)
{
	SharedEntity *shared = sbmsg_shared_lock(id);

	sbmsg_schedule_redo(shared);
	sbmsg_listeners_retell(shared);
	sbmsg_shared_unlock(shared);
}

/* The same after an error, and not before that time. */
void
sbmsg_task_back_off(EntityId id, TimestampTz retry_at)
{
	SharedEntity *shared;

	sbmsg_task_redo(id);
	shared = sbmsg_shared_lock(id);
	sbmsg_schedule_back_off(shared, retry_at);
	sbmsg_shared_unlock(shared);
}

static void
drain_subqueue(Maintenance *maintenance, Subqueue subqueue, bool reconfigured)
{
	if (reconfigured && !sbmsg_drain_make_ready(maintenance, subqueue))
	{
		sbmsg_task_redo(maintenance->entity->id);
		maintenance->wakeup->blocked = true;
	}
	if (subqueue == SUBQUEUE_MAIN)
		sbmsg_drain_messages(maintenance);
	else
		sbmsg_drain_dead_letters(maintenance);
}

/* A dead-letter queue that forwards is both drained and received from. */
static void
serve_subqueue(Maintenance *maintenance, Subqueue subqueue, bool reconfigured)
{
	if (sbmsg_forward_target(maintenance->entity, subqueue) != NULL)
		drain_subqueue(maintenance, subqueue, reconfigured);
	if (subqueue != SUBQUEUE_MAIN || maintenance->entity->forward_to == NULL)
	{
		bool was_blocked = maintenance->wakeup->blocked;

		/* The end of a transaction calls us, so there is no need to poll for it. */
		sbmsg_announce_messages(maintenance, subqueue);
		maintenance->wakeup->blocked = was_blocked;
	}
}

/* Returns true while an open transaction is changing the entity. */
static bool
watch_for_change(Store *store, EntityId id)
{
	bool is_open = sbmsg_entity_is_being_changed(store, id);

	sbmsg_schedule_note_open_change(id, is_open);
	return is_open;
}

/* Trims in batches a while apart, rather than as each id leaves the window. */
static void
trim_history(Maintenance *maintenance, bool reconfigured)
{
	const Entity *entity = maintenance->entity;
	TimestampTz now = maintenance->store->now;
	TimestampTz due;

	if (sbmsg_schedule_take_trim(entity->id, now, reconfigured, &due))
	{
		int budget = TRIM_BUDGET;
		TimestampTz oldest = sbmsg_accepted_id_trim(maintenance->store, entity->id, now - entity->duplicate_window, &budget);

		due = oldest == NEVER ? NEVER : Max(oldest + entity->duplicate_window, now + TRIM_INTERVAL);
		due = sbmsg_schedule_next_trim(entity->id, budget == 0 ? now : due, now + TRIM_INTERVAL);
	}
	maintenance->wakeup->due = Min(maintenance->wakeup->due, due);
}

/* The probe clears away the tickets of sessions that have emptied. */
static void
tend_sessions(Maintenance *maintenance)
{
	maintenance->budget = VISIT_BUDGET;
	sbmsg_session_end_lapsed_locks(maintenance);
	sbmsg_timers_fire(maintenance, SUBQUEUE_TICKET);
	maintenance->budget = VISIT_BUDGET;
	sbmsg_receive_probe(maintenance, SUBQUEUE_MAIN);
	maintenance->budget = VISIT_BUDGET;
	sbmsg_announce_to_holders(maintenance);
}

static void
do_upkeep(Maintenance *maintenance, bool reconfigured)
{
	TimestampTz recount_due;
	TimestampTz reminder_due;

	sbmsg_announce_refusal(maintenance->entity->id, maintenance->entity);

	/* This comes before we write anything, so that its result serves others. */
	recount_due = sbmsg_stats_recount(maintenance->store, maintenance->entity, &(int){TASK_BUDGET}).due;
	maintenance->wakeup->due = Min(maintenance->wakeup->due, recount_due);
	maintenance->store->now = sbmsg_now();
	if (maintenance->entity->kind != KIND_SUBSCRIPTION)
		trim_history(maintenance, reconfigured);
	sbmsg_timers_activate_scheduled(maintenance);
	if (maintenance->entity->kind == KIND_TOPIC)
		return;

	/* Each kind of work has its own budget, so that none starves another. */
	maintenance->budget = VISIT_BUDGET;
	sbmsg_timers_expire(maintenance);
	for (int subqueue = 0; subqueue < NUM_RECEIVABLE_SUBQUEUES; subqueue++)
	{
		maintenance->budget = VISIT_BUDGET;
		sbmsg_timers_fire(maintenance, subqueue);
		serve_subqueue(maintenance, subqueue, reconfigured);
	}

	if (maintenance->entity->requires_session)
		tend_sessions(maintenance);

	reminder_due = sbmsg_sweep_next_reminder(maintenance->entity->id);
	maintenance->wakeup->due = Min(maintenance->wakeup->due, reminder_due);
}

/*
 * A drop's tombstone frees the hints.  But a visit may have made them anew since,
 * and the creation that ROLLBACK PREPARED undoes leaves no tombstone.
 */
static void
visit_missing(Store *store, EntityId id)
{
	sbmsg_announce_refusal(id, NULL);
	if (!sbmsg_tombstone_exists(store, id))
		sbmsg_shared_forget_entity(sbmsg_shared_key(id));
}

/* Does all that is due in one entity. */
TimestampTz
sbmsg_task_visit(Store *store, EntityId id)
{
	NextWakeup wakeup = {.due = NEVER, .blocked = watch_for_change(store, id)};
	Maintenance maintenance = {store, sbmsg_entity_by_id(store, id), VISIT_BUDGET, &wakeup};

	/* One that an open transaction is creating is not gone. */
	if (maintenance.entity == NULL && !wakeup.blocked)
		visit_missing(store, id);
	else if (maintenance.entity != NULL)
	{
		bool reconfigured = sbmsg_schedule_take_reconfigured(maintenance.entity);

		store->insert_limit = VISIT_INSERT_LIMIT;

		/* Old settings must not be applied to messages that came after new ones. */
		PushActiveSnapshot(sbmsg_latest_snapshot());
		if (!sbmsg_cache_confirm(store, maintenance.entity))
		{
			sbmsg_task_redo(id);
			wakeup.due = store->now;
		}
		else if (!sbmsg_idle_delete_if_due(store, maintenance.entity, &wakeup))
			do_upkeep(&maintenance, reconfigured);
		PopActiveSnapshot();
	}

	if (wakeup.blocked)
		wakeup.due = Min(wakeup.due, store->now + BLOCKED_DELAY);
	return sbmsg_wakeup_time(&wakeup, store->now);
}

/*
 * After a start or a restore, only the tables know what is due.  And a worker that
 * exited in mid-round may have owed listeners the news of a drop.
 */
TimestampTz
sbmsg_task_survey(Store *store, EntityId unused)
{
	List *entities = list_concat(sbmsg_entity_all_ids(store), sbmsg_listeners_entities());
	ListCell *cell;

	sbmsg_shared_forget_database(MyDatabaseId, sbmsg_installation);
	sbmsg_grant_delete_orphans(store);
	sbmsg_access_key_tidy(store);
	foreach(cell, entities)
	{
		sbmsg_task_redo(*(EntityId *) lfirst(cell));
		sbmsg_schedule_entity(*(EntityId *) lfirst(cell), store->now);
	}
	return NEVER;
}

/* Retires the entry's message if it is spent.  Returns false to be tried again. */
static bool
review_entry(MessageLookup *lookup, const LedgerEntry *entry)
{
	Store *store = lookup->store;
	const Entity *entity = sbmsg_entity_by_id(store, MailboxEntity(entry->mailbox));
	Retirement retirement;
	LedgerEntry seen;
	Message row;
	Message recalled;
	bool counts;

	if (sbmsg_xid_is_running(entry->claimant))
		return false;

	/* The claimant may have activated the message, and rolled that back too. */
	if (entity != NULL && sbmsg_lookup_find(lookup, MailboxOf(entity->id, SUBQUEUE_SCHEDULED), entry->key.id, &row))
		return false;
	if (entity == NULL || !sbmsg_lookup_find(lookup, entry->mailbox, entry->sequence_number, &row))
	{
		sbmsg_ledger_discard(entry);
		return true;
	}

	recalled = row;
	counts = sbmsg_state_add_rollbacks(entity, &recalled, &seen);
	retirement = sbmsg_message_is_locked(&row, store->now) ? RETIRE_NOT : sbmsg_retire_cause(entity, &recalled, store->now);

	/* The entry outlives the move, which may yet fail; the next review ends it. */
	if (retirement != RETIRE_NOT)
	{
		sbmsg_retire_message(store, entity, &row, recalled, retirement, ON_CONFLICT_SKIP);
		return false;
	}
	if (!counts)
		sbmsg_ledger_discard(entry);
	return true;
}

/* Takes the reported entries of one entity, or all entries if that is zero. */
static TimestampTz
review_ledger(Store *store, EntityId entity)
{
	List *entries = sbmsg_ledger_list(entity != 0);
	TimestampTz again = NEVER;
	MessageLookup lookup;
	ListCell *cell;

	sbmsg_lookup_open(&lookup, store);
	foreach(cell, entries)
	{
		const LedgerEntry *entry = lfirst(cell);

		if ((entity == 0 || MailboxEntity(entry->mailbox) == entity) && !review_entry(&lookup, entry))
			again = store->now + BLOCKED_DELAY;
	}
	sbmsg_lookup_close(&lookup);
	return again;
}

/* Does for good what receivers that roll back can only do for a moment. */
TimestampTz
sbmsg_task_retire_reported(Store *store, EntityId id)
{
	return review_ledger(store, id);
}

/* Frees the entries of messages that went by other ways than a delivery. */
TimestampTz
sbmsg_task_tidy_ledger(Store *store, EntityId unused)
{
	return review_ledger(store, 0);
}

TimestampTz
sbmsg_task_clean_up(Store *store, EntityId unused)
{
	bool purge_was_cut_short = sbmsg_tombstones_purge(store, CLEAN_UP_BUDGET);

	if (sbmsg_body_collect(store, CLEAN_UP_BUDGET) || purge_was_cut_short)
		return store->now;
	if (sbmsg_store_needs_clean_up(store))
		return store->now + BLOCKED_DELAY;
	return NEVER;
}
