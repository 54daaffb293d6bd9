/*
 * passes.c
 *		The tasks that pass over a whole database, other than the audit.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "schedule/database.h"
#include "schedule/entity.h"
#include "storage/access_key.h"
#include "storage/body.h"
#include "storage/entity_scan.h"
#include "storage/grant.h"
#include "storage/tombstone.h"
#include "worker/passes.h"
#include "worker/serve.h"

/*
 * The entities that one task makes due.  They are served before the next task of the pass, and
 * work that falls due meanwhile waits behind them, so they are few.
 */
#define RESCHEDULE_BATCH 200

typedef struct TidyPosition
{
	bool is_at_keys; /* the grants are done */
	EntityId next_scope;
	AccessKeyPosition next_key;
} TidyPosition;

typedef struct CleanUpPosition
{
	bool is_at_bodies; /* the purge has ended */
	bool is_blocked;   /* ... and has left something */
	PurgePosition purge;
} CleanUpPosition;

/*
 * Makes the next few entities due.  After a start or a restore, only the tables know what is due in
 * an entity, so each must have a task that looks there.
 */
TaskResult
sbmsg_pass_reschedule(Store *store, Task *task)
{
	EntityId *next = TaskDetail(&task->position, EntityId);
	EntityId ids[RESCHEDULE_BATCH];
	int count;

	/* This passes the entries of the whole server, so it is done only when there is a reason. */
	if (sbmsg_schedule_take_old_installations())
		sbmsg_shared_forget_database(MyDatabaseId, sbmsg_installation);

	count = sbmsg_entity_scan_ids(store, next, ids, lengthof(ids));
	for (int i = 0; i < count; i++)
	{
		SharedKey key = sbmsg_shared_key(ids[i]);

		sbmsg_schedule_entity(ids[i], store->now);
		sbmsg_serve_redo(&key);
	}
	return *next == END_OF_ENTITIES ? sbmsg_task_done(NEVER) : sbmsg_task_more();
}

/* Deletes the grants and keys of roles that are gone, and takes in keys that a restore has left. */
TaskResult
sbmsg_pass_tidy_rights(Store *store, Task *task)
{
	TidyPosition *position = TaskDetail(&task->position, TidyPosition);
	int budget = TASK_BUDGET;

	if (!position->is_at_keys &&
		sbmsg_grant_delete_orphans(store, &position->next_scope, &budget).outcome == TASK_MORE)
		return sbmsg_task_more();
	position->is_at_keys = true;
	return sbmsg_access_key_tidy(store, &position->next_key, &budget);
}

/* Purges the messages of dropped entities, and frees the shared bodies that no copy refers to. */
TaskResult
sbmsg_pass_clean_up(Store *store, Task *task)
{
	CleanUpPosition *position = TaskDetail(&task->position, CleanUpPosition);
	int budget = TASK_BUDGET;
	TaskResult result;

	if (!position->is_at_bodies)
	{
		result = sbmsg_tombstone_purge(store, &position->purge, &budget);
		if (result.outcome == TASK_MORE)
			return result;
		position->is_at_bodies = true;
		position->is_blocked = result.outcome == TASK_BLOCKED;
	}
	result = sbmsg_body_free_released(store, &budget);
	if (result.outcome == TASK_DONE && position->is_blocked)
		return sbmsg_task_blocked(store->now + TASK_BLOCKED_DELAY);
	return result;
}
