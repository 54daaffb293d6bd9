/*
 * idle.c
 *		Drops the entities that are idle, or have lost their connections.
 *
 * Calls note the time of their use in shared memory; see last_use.c.  But a lease, a retry delay or
 * a scheduled message is a use for as long as it lasts, and only the rows tell of those.  So when
 * an entity's time has run out, the worker checks its rows, and those of a topic's subscriptions.
 * That can take many tasks.  A call that changes a row behind the check also notes a use, which
 * ends it.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "entity/define.h"
#include "entity/idle.h"
#include "entity/last_use.h"
#include "entity/lifetime.h"
#include "schedule/task.h"
#include "shmem/entry.h"
#include "storage/cache.h"
#include "storage/entity.h"
#include "storage/handler.h"
#include "storage/message_scan.h"
#include "storage/position.h"
#include "storage/published_scan.h"

/* The check shares its task with the rest of the entity's maintenance. */
#define CHECK_BUDGET (TASK_BUDGET / 2)

/* Finding a subscription and beginning its scans takes about as long as three writes. */
#define SUBSCRIPTION_COST (3 * TASK_WRITE_COST)

/*
 * Our part of an entity's shared entry: how far the check has got.  Zeros mean that none has begun.
 */
typedef struct IdleCheck
{
	TimestampTz noted_use;	  /* the entity's last use when the check began */
	TimestampTz last_used;	  /* the same, or a later use that the check has found */
	MessagePosition position; /* in the entity itself, or in one of its subscriptions */
} IdleCheck;

/* One task's part of a check. */
typedef struct IdleScan
{
	Store *store;
	const Entity *entity;
	IdleCheck check;
	int budget;
	bool is_in_use; /* something is going on now, whose end cannot be told */
} IdleScan;

static Subject subject;

/* A MessageVisitor.  It stops at a row that is in use, and notes until when the others were. */
static bool
note_use_of_row(const Message *message, RowWriters writers, void *argument)
{
	IdleScan *scan = argument;
	Subqueue subqueue = sbmsg_message_subqueue(message);
	TimestampTz now = scan->store->now;

	/* A subscription is not used by the messages that merely arrive in it, but its topic is. */
	scan->is_in_use =
		subqueue == SUBQUEUE_SCHEDULED || subqueue == SUBQUEUE_SESSION_LOCK ||
		sbmsg_message_is_locked(message, now) ||
		(message->available_at != NEVER && message->available_at > now) ||
		TransactionIdIsValid(writers.deleter) ||
		(TransactionIdIsValid(writers.inserter) && scan->entity->kind != KIND_SUBSCRIPTION);
	if (scan->is_in_use)
		return false;
	if (message->lease.nonce != 0)
		scan->check.last_used = Max(scan->check.last_used, message->lease.until);
	if (message->available_at != NEVER)
		scan->check.last_used = Max(scan->check.last_used, message->available_at);
	return true;
}

static PositionRow
read_position(IdleScan *scan, MailboxId reader)
{
	PositionRow row;

	sbmsg_position_read(scan->store, scan->entity->root, reader, GetActiveSnapshot(), &row);
	return row;
}

/* Goes on through a topic's log, in which an open send is a use.  Returns true at its end. */
static bool
continue_with_log(IdleScan *scan)
{
	int64 *next = &scan->check.position.sequence_number;

	if (*next == 0)
	{
		PositionRow releasing = read_position(scan, RELEASING_READER(scan->entity->id));

		*next = sbmsg_log_position_lowest(&releasing.position);
	}
	return sbmsg_log_find_open_sender(scan->store, scan->entity->id, next, &scan->is_in_use,
									  &scan->budget);
}

/*
 * Goes on through the rows of the entity that the position is in.  Returns true at their end.
 *
 * The mailboxes from the scheduled one on come first.  Any scheduled message or session lock ends
 * the check, and activating a message, which notes no use, then cannot move it behind the position.
 */
static bool
continue_with_rows(IdleScan *scan)
{
	MessagePosition *position = &scan->check.position;
	EntityId id = MailboxEntity(position->mailbox);
	MailboxId scheduled = MailboxOf(id, SUBQUEUE_SCHEDULED);

	if (position->mailbox >= scheduled)
	{
		if (!sbmsg_message_scan_slice(scan->store, position, MailboxOf(id + 1, 0) - 1,
									  note_use_of_row, scan, &scan->budget))
			return false;
		*position = (MessagePosition){MailboxOf(id, 0)};
	}
	if (id == scan->entity->id && scan->entity->kind == KIND_TOPIC)
		return continue_with_log(scan);
	return sbmsg_message_scan_slice(scan->store, position, scheduled - 1, note_use_of_row, scan,
									&scan->budget);
}

/*
 * Moves the check on to the entity or one of its subscriptions.  Returns false if that ends the
 * check.
 */
static bool
begin_with_entity(IdleScan *scan, EntityId id)
{
	const Entity *entity = sbmsg_cache_entity_by_id(scan->store, id);
	TimestampTz last_used;
	bool ignored;

	scan->check.position = (MessagePosition){MailboxOf(id, SUBQUEUE_SCHEDULED)};
	scan->is_in_use = sbmsg_last_use_is_awaited(id) ||
					  sbmsg_handler_row_may_exist(scan->store, id, &ignored) ||
					  (entity != NULL && entity->forward_to != NULL);
	if (entity != NULL && entity->is_stream)
		scan->is_in_use |=
			TransactionIdIsValid(read_position(scan, SUBSCRIPTION_READER(id)).holder);

	/* A waiter that leaves sets the time, so we read that second. */
	last_used = sbmsg_last_use_get(id);
	scan->check.last_used = Max(scan->check.last_used, last_used);
	return !scan->is_in_use && last_used + scan->entity->auto_delete_on_idle <= scan->store->now;
}

/* Goes on with the check, and returns false if the budget ran out before it ended. */
static bool
continue_check(IdleScan *scan)
{
	const Entity *entity = scan->entity;

	if (scan->check.position.mailbox == 0 && !begin_with_entity(scan, entity->id))
		return true;
	while (continue_with_rows(scan))
	{
		EntityId done = MailboxEntity(scan->check.position.mailbox);
		EntityId next = 0;

		if (entity->kind == KIND_TOPIC)
			next = sbmsg_entity_next_subscription_id(scan->store, entity->id,
													 done == entity->id ? 0 : done);
		if (next == 0 || !begin_with_entity(scan, next))
			return true;
		scan->budget -= SUBSCRIPTION_COST;
		if (scan->budget <= 0)
			return false;
	}
	return scan->is_in_use;
}

/* Stores how far an entity's check has got, and returns what was stored before. */
static IdleCheck
exchange_check(EntityId entity, IdleCheck check)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);
	IdleCheck *stored = sbmsg_shared_part(shared, &subject);
	IdleCheck before = *stored;

	*stored = check;
	sbmsg_shared_unlock(shared);
	return before;
}

/*
 * Finds when the entity will have been idle for long enough.  Returns false if it takes another
 * task to tell.
 */
static bool
find_idle_deadline(Store *store, const Entity *entity, TimestampTz *deadline)
{
	TimestampTz noted_use = sbmsg_last_use_get(entity->id);
	IdleScan scan = {store, entity, exchange_check(entity->id, (IdleCheck){0}), CHECK_BUDGET};

	*deadline = noted_use + entity->auto_delete_on_idle;
	if (*deadline > store->now)
		return true;

	/* A use since the check began may have changed the rows that it has passed. */
	if (scan.check.position.mailbox == 0 || scan.check.noted_use != noted_use)
		scan.check = (IdleCheck){.noted_use = noted_use, .last_used = noted_use};
	if (!continue_check(&scan))
	{
		exchange_check(entity->id, scan.check);
		return false;
	}
	*deadline =
		sbmsg_last_use_revise(entity->id, scan.check.last_used, scan.is_in_use, store->now) +
		entity->auto_delete_on_idle;
	return true;
}

/*
 * Drops the entity and returns true, if it has lost its connections or been idle for long enough.
 * Otherwise lowers the wake-up to when to ask again, which is at once in the middle of a check.
 */
bool
sbmsg_idle_delete_if_due(Store *store, const Entity *entity, NextWakeup *wakeup)
{
	bool is_abandoned =
		(entity->temporary || entity->non_durable) && sbmsg_lifetime_is_over(store, entity);

	if (!is_abandoned)
	{
		TimestampTz deadline;

		if (entity->auto_delete_on_idle == 0)
			return false;
		sbmsg_last_use_unmark(entity->id);
		if (!find_idle_deadline(store, entity, &deadline))
		{
			wakeup->due = Min(wakeup->due, store->now);
			return false;
		}
		if (deadline > store->now)
		{
			wakeup->due = Min(wakeup->due, deadline);
			return false;
		}
	}

	if (sbmsg_entity_is_being_changed(store, entity->id) ||
		sbmsg_entity_is_being_changed(store, entity->root) ||
		!(is_abandoned ||
		  sbmsg_last_use_mark_idle(entity->id, store->now - entity->auto_delete_on_idle)))
	{
		wakeup->blocked = true;
		return false;
	}
	if (!is_abandoned)
		ereport(LOG, (errmsg("sbmsg is deleting idle %s \"%s\"", sbmsg_entity_kind_name(entity->kind), entity->path)));
	sbmsg_define_drop_by_id(store, entity->id);
	return true;
}

/* Registers the subject. */
void
sbmsg_idle_init(void)
{
	subject = (Subject){.shared_size = sizeof(IdleCheck)};
	sbmsg_subject_register(&subject);
}
