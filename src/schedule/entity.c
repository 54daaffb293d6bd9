/*
 * entity.c
 *		When each entity needs the worker, and for what.
 */
#include "postgres.h"

#include "schedule/database.h"
#include "schedule/entity.h"
#include "shmem/transaction.h"

typedef struct EntitySchedule
{
	TimestampTz due;
	TimestampTz not_before;					/* after a task has failed */
	TimestampTz trim_due;					/* when old message ids are next trimmed */
	bool drained[NUM_RECEIVABLE_SUBQUEUES]; /* the worker forwards from here */
	bool change_is_open;					/* a prepared transaction may alter or drop it */
	bool reconfigured;						/* since the worker last looked */
} EntitySchedule;

static Subject subject;

/* What this transaction asks of the worker, unless it rolls back. */
static int pending_chores;

static EntitySchedule *
schedule_of(SharedEntity *shared)
{
	return sbmsg_shared_part(shared, &subject);
}

/* Has the worker attend to the entity at that time, or sooner. */
void
sbmsg_schedule_entity_locked(SharedEntity *shared, TimestampTz due)
{
	EntitySchedule *schedule = schedule_of(shared);

	due = Max(due, schedule->not_before);
	if (due < schedule->due)
	{
		schedule->due = due;
		sbmsg_schedule_post(due);
	}
}

/* Has the worker attend to the entity with no pause, because somebody is waiting. */
void
sbmsg_schedule_urgently(SharedEntity *shared)
{
	EntitySchedule *schedule = schedule_of(shared);

	schedule->due = Min(schedule->due, schedule->not_before);
	sbmsg_schedule_post_urgent();
}

/* Does the worker forward what arrives in this subqueue? */
bool
sbmsg_schedule_is_drained(SharedEntity *shared, Subqueue subqueue)
{
	Assert(subqueue < NUM_RECEIVABLE_SUBQUEUES);
	return schedule_of(shared)->drained[subqueue];
}

/* As sbmsg_schedule_entity_locked(), for a caller that has not locked the entry. */
void
sbmsg_schedule_entity(EntityId entity, TimestampTz due)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);

	sbmsg_schedule_entity_locked(shared, due);
	sbmsg_shared_unlock(shared);
}

/* A message has come to rest in a mailbox that forwards, so our commit must call the worker. */
void
sbmsg_schedule_drain(MailboxId mailbox)
{
	SharedEntity *shared = sbmsg_shared_lock(MailboxEntity(mailbox));

	schedule_of(shared)->drained[MailboxSubqueue(mailbox)] = true;
	sbmsg_shared_unlock(shared);
}

/* Asks for these chores shortly after this transaction has committed or been prepared. */
void
sbmsg_schedule_tasks_at_commit(int chores)
{
	pending_chores |= chores;
}

/* A message id has been recorded, which can be trimmed at that time. */
void
sbmsg_schedule_trim(EntityId entity, TimestampTz due)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);
	EntitySchedule *schedule = schedule_of(shared);

	if (schedule->trim_due == NEVER)
		schedule->trim_due = due;
	sbmsg_schedule_entity_locked(shared, schedule->trim_due);
	sbmsg_shared_unlock(shared);
}

typedef struct DueEntities
{
	TimestampTz now;
	TimestampTz next_due;
	List *ids;
} DueEntities;

static void
take_if_due(SharedEntity *shared, void *argument)
{
	DueEntities *found = argument;
	EntitySchedule *schedule = schedule_of(shared);

	if (schedule->due <= found->now)
	{
		found->ids = lappend(found->ids, memcpy(palloc(sizeof(EntityId)), &shared->key.id, sizeof(EntityId)));
		schedule->due = NEVER;
	}
	found->next_due = Min(found->next_due, schedule->due);
}

/* Lists pointers to the ids of the entities that are due, and marks them as no longer due. */
List *
sbmsg_schedule_take_due(TimestampTz now, TimestampTz *next_due)
{
	DueEntities found = {now, NEVER};

	sbmsg_shared_for_each(take_if_due, &found);
	*next_due = found.next_due;
	return found.ids;
}

/*
 * Publishes which subqueues the worker drains, and returns true if the entity has changed
 * since the last call.  Call before taking the snapshot that must show all older commits.
 */
bool
sbmsg_schedule_take_reconfigured(const Entity *entity)
{
	SharedEntity *shared = sbmsg_shared_lock(entity->id);
	EntitySchedule *schedule = schedule_of(shared);
	bool reconfigured = schedule->reconfigured;

	for (int subqueue = 0; subqueue < NUM_RECEIVABLE_SUBQUEUES; subqueue++)
	{
		bool drained = sbmsg_forward_target(entity, subqueue) != NULL;

		reconfigured |= drained && !schedule->drained[subqueue];
		schedule->drained[subqueue] = drained;
	}
	schedule->reconfigured = false;
	sbmsg_shared_unlock(shared);
	return reconfigured;
}

/*
 * Notes whether an open transaction is changing the entity.  When that has ended, does what
 * the commit callback would have, had the transaction not been prepared.
 */
void
sbmsg_schedule_note_open_change(EntityId entity, bool is_open)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);

	if (schedule_of(shared)->change_is_open && !is_open)
		sbmsg_shared_reconfigured(shared);
	schedule_of(shared)->change_is_open = is_open;
	sbmsg_shared_unlock(shared);
}

/* Returns true if old message ids should be trimmed now, and otherwise says when. */
bool
sbmsg_schedule_take_trim(EntityId entity, TimestampTz now, bool is_forced, TimestampTz *due)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);
	EntitySchedule *schedule = schedule_of(shared);
	bool is_due = is_forced || schedule->trim_due <= now;

	/* An id that is recorded from here on sets a time of its own. */
	if (is_due)
		schedule->trim_due = NEVER;
	*due = schedule->trim_due;
	sbmsg_shared_unlock(shared);
	return is_due;
}

/* Sets and returns the time of the next trim.  Ids recorded meanwhile can bring it forward to "earliest". */
TimestampTz
sbmsg_schedule_next_trim(EntityId entity, TimestampTz due, TimestampTz earliest)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);
	EntitySchedule *schedule = schedule_of(shared);

	due = schedule->trim_due = Min(due, Max(schedule->trim_due, earliest));
	sbmsg_shared_unlock(shared);
	return due;
}

/* Has the worker's next look at the entity redo what an earlier one may have left undone. */
void
sbmsg_schedule_redo(SharedEntity *shared)
{
	schedule_of(shared)->reconfigured = true;
}

/* After a failure, keeps traffic from bringing the worker back to the same error without pause. */
void
sbmsg_schedule_back_off(SharedEntity *shared, TimestampTz retry_at)
{
	schedule_of(shared)->not_before = retry_at;
	schedule_of(shared)->due = NEVER;
}

static void
create(SharedEntity *shared)
{
	*schedule_of(shared) = (EntitySchedule){.due = NEVER, .not_before = DT_NOBEGIN, .trim_due = NEVER};
}

static void
apply(SharedEntity *shared, Pending *pending, XactEvent event)
{
	if (event == XACT_EVENT_PREPARE)
		schedule_of(shared)->change_is_open |= pending->reconfigured;
}

static void
at_transaction_event(XactEvent event)
{
	if ((event == XACT_EVENT_COMMIT || event == XACT_EVENT_PREPARE) && pending_chores != 0)
		sbmsg_schedule_post_tasks(pending_chores, sbmsg_now() + CHORE_DELAY);
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_PREPARE || event == XACT_EVENT_ABORT)
		pending_chores = 0;
}

/* Registers the subject. */
void
sbmsg_schedule_init(void)
{
	subject = (Subject){
		.shared_size = sizeof(EntitySchedule),
		.create = create,
		.reset = sbmsg_schedule_redo,
		.reconfigured = sbmsg_schedule_redo,
		.apply = apply,
		.at_transaction_event = at_transaction_event};
	sbmsg_subject_register(&subject);
}
