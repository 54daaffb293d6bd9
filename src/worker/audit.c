/*
 * audit.c
 *		Checks the lanes and tickets against the message table, and repairs them.
 *
 * Every race that could leave a message where no receive looks is argued to be harmless.  The
 * audit is the safety net for a wrong argument, and for rows that were written with triggers off.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "lane/audit.h"
#include "notify/notify.h"
#include "schedule/process.h"
#include "session/ticket.h"
#include "stats/quota.h"
#include "storage/cache.h"
#include "storage/entity_scan.h"
#include "worker/audit.h"
#include "worker/progress.h"

/* Beginning the audit of an entity takes about as long as reading this many rows. */
#define ENTITY_COST 100

/* How far the audit of one entity has come. */
typedef struct AuditPosition
{
	LaneAuditPosition lanes;
	bool lanes_are_done;
	TicketAuditPosition tickets;
	int64 lost_tickets;
} AuditPosition;

/* Has all that shared memory knows of an entity learned again, since it had lost messages. */
static void
repair(const Entity *entity, int64 lost)
{
	SharedEntity *shared = sbmsg_shared_lock(entity->id);

	sbmsg_shared_reset(shared);
	sbmsg_notify_everyone(shared);
	sbmsg_shared_unlock(shared);
	sbmsg_schedule_report_repairs(entity->id, lost);
	ereport(WARNING,
			(errmsg("sbmsg had lost track of %lld messages in \"%s\", and has found them again",
					(long long) lost, entity->path),
			 errhint("Unless its tables were changed with triggers disabled, please report this as a bug.")));
}

/* Goes on with the audit of the entity at the position.  Returns true once that is finished. */
static bool
audit_entity(Store *store, TaskPosition *position, int *budget)
{
	const Entity *entity = sbmsg_cache_entity_by_id(store, position->entity);
	AuditPosition *audit = TaskDetail(position, AuditPosition);
	SharedEntity *shared;

	if (entity == NULL)
		return true;
	if (!audit->lanes_are_done &&
		sbmsg_lanes_audit(store, entity, &audit->lanes, budget).outcome == TASK_MORE)
		return false;
	audit->lanes_are_done = true;
	if (entity->requires_session &&
		sbmsg_ticket_audit(store, entity, &audit->tickets, budget, &audit->lost_tickets).outcome ==
			TASK_MORE)
		return false;

	/* A recount can miss a prepared transaction's sends. */
	shared = sbmsg_shared_lock(entity->id);
	sbmsg_quota_doubt(shared);
	sbmsg_shared_unlock(shared);
	if (audit->lanes.lost + audit->lost_tickets > 0)
		repair(entity, audit->lanes.lost + audit->lost_tickets);
	return true;
}

/* Audits from the position on.  The task is NULL if the caller is not the worker. */
static TaskResult
audit_entities(Store *store, Task *task, TaskPosition *position)
{
	int budget = TASK_BUDGET;

	while (budget > 0)
	{
		EntityId next = position->entity;
		EntityId id;

		CHECK_FOR_INTERRUPTS();
		budget -= ENTITY_COST;
		if (sbmsg_entity_scan_ids(store, &next, &id, 1) > 0)
		{
			/* The entity that the last task left unfinished may have been dropped since. */
			if (id != position->entity)
				*position = (TaskPosition){id};
			if (task != NULL)
				sbmsg_progress_set_entity(store, task, id);
			if (!audit_entity(store, position, &budget))
				break;
		}
		if (next == END_OF_ENTITIES)
			return sbmsg_task_done(NEVER);
		*position = (TaskPosition){next};
	}
	return sbmsg_task_more();
}

/* The worker's task: audits from the task's position on, within a budget. */
TaskResult
sbmsg_audit_continue(Store *store, Task *task)
{
	return audit_entities(store, task, &task->position);
}

/*
 * Audits every entity in the caller's transaction.  Returns how many messages audits have had to
 * find again in this database since the server started.
 */
int64
sbmsg_audit_database(Store *store)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "sbmsg audit", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	TaskPosition position = {0};

	PushActiveSnapshot(sbmsg_store_latest_snapshot());
	while (audit_entities(store, NULL, &position).outcome == TASK_MORE)
		MemoryContextReset(scratch);
	PopActiveSnapshot();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return sbmsg_schedule_status(MyDatabaseId).audit_repairs;
}
