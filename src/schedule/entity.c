/*
 * entity.c
 *		When each entity needs the worker, and for what.
 *
 * An entity is in at most one of its database's two queues, once, under the earliest time that
 * anybody has asked for.  Later times are not kept: the entity's task looks at all that may be due
 * in it, and its result says when to come again.
 */
#include "postgres.h"

#include "schedule/database.h"
#include "schedule/entity.h"
#include "schedule/shared.h"
#include "shmem/transaction.h"

/* Our part of an entity's shared entry. */
typedef struct EntitySchedule
{
	/* These repeat the node's place, so that most calls need not lock the database's schedule. */
	dsa_pointer node;
	TimestampTz due; /* NEVER if the node is in no queue */
	TaskKind kind;

	TimestampTz served_at;					/* when its latest task began */
	TimestampTz not_before;					/* after a task has failed */
	TimestampTz trim_due;					/* when old message ids are next trimmed */
	bool drained[NUM_RECEIVABLE_SUBQUEUES]; /* the worker forwards from here */
	bool change_is_open;					/* a prepared transaction may alter or drop it */
	bool reconfigured;						/* since the worker last looked */
} EntitySchedule;

static Subject subject;

/* The node for the entry that this process is about to make. */
static dsa_pointer spare_node;

static EntitySchedule *
schedule_of(SharedEntity *shared)
{
	return sbmsg_shared_part(shared, &subject);
}

/* Moves an entity to a place in one of the queues, or out of them if "due" is NEVER. */
static void
requeue(SharedEntity *shared, TaskKind kind, TimestampTz due)
{
	EntitySchedule *entity = schedule_of(shared);
	Schedule *schedule = sbmsg_schedule_lock_existing(shared->key.database);

	/* A schedule is not removed while it has nodes, and a new one makes every entity due. */
	if (schedule == NULL)
	{
		Assert(entity->due == NEVER);
		return;
	}
	if (entity->due != NEVER)
		sbmsg_queue_remove(sbmsg_schedule_queue(schedule, entity->kind), entity->node);
	if (due != NEVER)
	{
		sbmsg_queue_add(sbmsg_schedule_queue(schedule, kind), entity->node, due);
		schedule->paused_until = AT_ONCE;
	}
	entity->due = due;
	entity->kind = due == NEVER ? TASK_ENTITY : kind;
	sbmsg_schedule_unlock_and_wake(schedule);
}

/*
 * Asks for a task at "due", but no sooner than "rest" after the entity's latest task began.
 *
 * That bound also orders the entities that want the worker at once: the one that was served
 * longest ago comes first.  So a busy entity goes behind all that were due when it was served.
 */
static void
post(SharedEntity *shared, TaskKind kind, TimestampTz due, Duration rest)
{
	EntitySchedule *entity = schedule_of(shared);

	if (Max(Max(due, entity->served_at + rest), entity->not_before) >= entity->due &&
		(kind == TASK_ENTITY || kind == entity->kind))
		return;

	/* If the clock has been set back, the entity must not wait for it to catch up. */
	if (entity->served_at > sbmsg_now())
		entity->served_at = AT_ONCE;
	due = Max(Max(due, entity->served_at + rest), entity->not_before);
	requeue(shared, entity->kind == TASK_NOTIFICATION ? TASK_NOTIFICATION : kind,
			Min(due, entity->due));
}

/*
 * Has the worker look at the entity, whose entry the caller has locked, at that time or sooner.
 * It never allocates or fails, so transaction callbacks can use it.
 */
void
sbmsg_schedule_entity_locked(SharedEntity *shared, TimestampTz due)
{
	post(shared, TASK_ENTITY, due, TASK_GATHER_TIME);
}

/*
 * The same, ahead of other work, because a listener may have to be told something.  Unless it is
 * urgent, the worker lets such calls gather for a moment if it has only just served the entity.
 */
void
sbmsg_schedule_notification(SharedEntity *shared, bool is_urgent)
{
	post(shared, TASK_NOTIFICATION, AT_ONCE, is_urgent ? 0 : TASK_GATHER_TIME);
}

/* Does the worker forward what arrives in this subqueue?  The caller has locked the entry. */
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

/*
 * Says that a message has come to rest in a mailbox that forwards, so commits there call the
 * worker.
 */
void
sbmsg_schedule_drain(MailboxId mailbox)
{
	SharedEntity *shared = sbmsg_shared_lock(MailboxEntity(mailbox));

	schedule_of(shared)->drained[MailboxSubqueue(mailbox)] = true;
	sbmsg_shared_unlock(shared);
}

/* Says that an accepted id or a row of history has been written, which can be trimmed at that time.
 */
void
sbmsg_schedule_trim(EntityId entity, TimestampTz due)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);
	EntitySchedule *schedule = schedule_of(shared);

	/* Ids and history are kept for different times, so a later row may be due well before. */
	if (due + TRIM_INTERVAL < schedule->trim_due)
		schedule->trim_due = due;
	sbmsg_schedule_entity_locked(shared, schedule->trim_due);
	sbmsg_shared_unlock(shared);
}

/*
 * Takes the first entity out of the queue for that kind of task, and fills in its task.  Returns
 * false if none is due by that time.  The caller must then call sbmsg_schedule_finish_entity().
 */
bool
sbmsg_schedule_take_entity(TaskKind kind, TimestampTz due_by, Task *task)
{
	Assert(sbmsg_task_is_for_entity(kind) && due_by != NEVER);
	for (;;)
	{
		Schedule *schedule = sbmsg_schedule_lock(MyDatabaseId);
		bool is_due = sbmsg_schedule_due(schedule, kind) <= due_by;
		SharedKey key = {0};
		SharedEntity *shared;

		if (is_due)
			key = sbmsg_queue_node(sbmsg_schedule_queue(schedule, kind)->first)->entity;
		sbmsg_schedule_unlock(schedule);
		if (!is_due)
			return false;

		/* An entry is locked before a schedule, so it may have gone meanwhile, with its node. */
		shared = sbmsg_shared_lock_existing(&key);
		if (shared == NULL)
			continue;
		requeue(shared, kind, NEVER);
		schedule_of(shared)->served_at = sbmsg_now();
		sbmsg_shared_unlock(shared);
		*task = (Task){kind, key.installation, {key.id}};
		return true;
	}
}

/*
 * Puts an entity back in the schedule as the result of its task asks, after the transaction has
 * ended.  After a failure, no call brings the worker back to the same error before the time in the
 * result.  It never allocates or fails.
 */
void
sbmsg_schedule_finish_entity(const Task *task, TaskResult result)
{
	SharedKey key = {MyDatabaseId, task->installation, task->position.entity};
	SharedEntity *shared = result.due == NEVER ? NULL : sbmsg_shared_lock_existing(&key);

	Assert(sbmsg_task_is_for_entity(task->kind));
	if (shared == NULL)
		return;
	if (result.outcome == TASK_FAILED)
	{
		schedule_of(shared)->not_before = result.due;
		requeue(shared, task->kind, result.due);
	}
	else if (result.outcome == TASK_MORE)
		post(shared, TASK_ENTITY, sbmsg_now(), 0);
	else
		sbmsg_schedule_entity_locked(shared, result.due);
	sbmsg_shared_unlock(shared);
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
 * Notes whether an open transaction is changing the entity.  A prepared transaction runs no
 * callback as it ends, so when the change is no longer open, this does what the callback would.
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

/* Returns true if old message ids and history should be trimmed now, and otherwise says when. */
bool
sbmsg_schedule_take_trim(EntityId entity, TimestampTz now, bool is_forced, TimestampTz *due)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);
	EntitySchedule *schedule = schedule_of(shared);
	bool is_due = is_forced || schedule->trim_due <= now;

	/* A row that is written from here on sets a time of its own. */
	if (is_due)
		schedule->trim_due = NEVER;
	*due = schedule->trim_due;
	sbmsg_shared_unlock(shared);
	return is_due;
}

/*
 * Sets and returns the time of the next trim.  Rows written meanwhile can bring it forward to
 * "earliest".
 */
TimestampTz
sbmsg_schedule_next_trim(EntityId entity, TimestampTz due, TimestampTz earliest)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);
	EntitySchedule *schedule = schedule_of(shared);

	due = schedule->trim_due = Min(due, Max(schedule->trim_due, earliest));
	sbmsg_shared_unlock(shared);
	return due;
}

/* Has the next task of an entity, whose entry the caller has locked, assume that it has changed. */
void
sbmsg_schedule_redo(SharedEntity *shared)
{
	schedule_of(shared)->reconfigured = true;
}

static void
reserve(const SharedKey *key)
{
	if (!DsaPointerIsValid(spare_node))
		spare_node = sbmsg_area_allocate(sizeof(QueueNode));
	*sbmsg_queue_node(spare_node) = (QueueNode){.entity = *key, .due = NEVER};
}

static void
create(SharedEntity *shared)
{
	Assert(DsaPointerIsValid(spare_node));
	*schedule_of(shared) = (EntitySchedule){
		.node = spare_node,
		.due = NEVER,
		.kind = TASK_ENTITY,
		.served_at = AT_ONCE,
		.not_before = AT_ONCE,
		.trim_due = NEVER,
	};
	spare_node = InvalidDsaPointer;
}

static void
release(SharedEntity *shared)
{
	if (schedule_of(shared)->due != NEVER)
		requeue(shared, TASK_ENTITY, NEVER);
	sbmsg_area_free(schedule_of(shared)->node);
}

static void
apply(SharedEntity *shared, Pending *pending, XactEvent event)
{
	if (event == XACT_EVENT_PREPARE)
		schedule_of(shared)->change_is_open |= pending->reconfigured;
}

/* A node is left over if making its entry failed, or another process was quicker at it. */
static void
at_transaction_event(XactEvent event)
{
	if (DsaPointerIsValid(spare_node))
		sbmsg_area_free(spare_node);
	spare_node = InvalidDsaPointer;
}

/* Registers the subjects of this folder. */
void
sbmsg_schedule_init(void)
{
	sbmsg_schedule_database_init();
	subject = (Subject){
		.shared_size = sizeof(EntitySchedule),
		.reserve = reserve,
		.create = create,
		.reset = sbmsg_schedule_redo,
		.reconfigured = sbmsg_schedule_redo,
		.release = release,
		.apply = apply,
		.at_transaction_event = at_transaction_event,
	};
	sbmsg_subject_register(&subject);
}
