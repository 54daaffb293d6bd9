/*
 * audit.c
 *		The safety net: checks the hints against the tables.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "lane/audit.h"
#include "notify/notify.h"
#include "schedule/database.h"
#include "session/ticket.h"
#include "stats/quota.h"
#include "storage/cache.h"
#include "storage/entity.h"
#include "worker/audit.h"

static int64
audit_entity(Store *store, EntityId id)
{
	const Entity *entity = sbmsg_entity_by_id(store, id);
	LaneAuditPosition position = {0};
	int budget = TASK_BUDGET;
	int64 stranded;
	SharedEntity *shared;

	while (entity != NULL && sbmsg_lanes_audit(store, entity, &position, &budget).outcome == TASK_MORE)
		budget = TASK_BUDGET;
	stranded = position.lost;
	if (entity != NULL && entity->requires_session)
	{
		TicketAuditPosition position = {0};

		while (sbmsg_ticket_audit(store, entity, &position, &(int){TASK_BUDGET}, &stranded).outcome == TASK_MORE)
			;
	}

	/* A recount can miss a prepared transaction's sends. */
	shared = sbmsg_shared_lock(id);
	sbmsg_quota_doubt(shared);
	if (stranded > 0)
	{
		sbmsg_shared_reset(shared);
		sbmsg_notify_everyone(shared);
	}
	sbmsg_shared_unlock(shared);

	if (stranded > 0)
		ereport(WARNING,
				(errmsg("sbmsg had lost track of %lld messages in \"%s\", and has found them again",
						(long long) stranded, entity->path),
				 errhint("Unless its tables were changed with triggers disabled, please report this as a bug.")));
	return stranded;
}

/* Repairs the hints, and returns how many messages audits have found so far. */
int64
sbmsg_audit_hints(Store *store)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "sbmsg audit", ALLOCSET_DEFAULT_SIZES);
	List *entities = sbmsg_entity_all_ids(store);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	int64 repairs = 0;
	EntityId last_repaired = 0;
	Schedule *schedule;
	ListCell *cell;

	foreach(cell, entities)
	{
		EntityId id = *(EntityId *) lfirst(cell);
		int64 found = audit_entity(store, id);

		repairs += found;
		last_repaired = found > 0 ? id : last_repaired;
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);

	schedule = sbmsg_schedule_lock(MyDatabaseId);
	if (repairs > 0)
		schedule->last_repaired = last_repaired;
	repairs = schedule->audit_repairs += repairs;
	sbmsg_schedule_unlock(schedule);
	return repairs;
}

TimestampTz
sbmsg_task_audit(Store *store, EntityId unused)
{
	sbmsg_audit_hints(store);
	return NEVER;
}
