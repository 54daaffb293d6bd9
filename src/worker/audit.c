/*
 * audit.c
 *		The safety net: checks the hints against the tables.
 *
 * A row that a snapshot shows was noted before the snapshot was taken.  So a
 * later copy of the lanes must cover it, unless it has since been deleted.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "broker/route.h"
#include "shmem/agenda.h"
#include "shmem/lane.h"
#include "shmem/waiters.h"
#include "store/cache.h"
#include "worker/audit.h"

typedef struct Lanes
{
	LaneView views[NUM_LANES];
	HoleSet sleepers;
	bool dead_letters_drained;
} Lanes;

static bool
covers(const Lanes *lanes, const Message *message, LaneId lane)
{
	return sbmsg_lane_covers(&lanes->views[lane], sbmsg_message_key(message, lane));
}

static bool
will_be_found(const Lanes *lanes, const Message *message)
{
	Subqueue subqueue = sbmsg_message_subqueue(message);

	if (message->deferred ||
		(subqueue == SUBQUEUE_DEAD && lanes->dead_letters_drained && message->hop_count >= MAX_HOPS))
		return true;
	if (subqueue == SUBQUEUE_MAIN && message->expires_at != NEVER && message->lease.nonce == 0 &&
		!covers(lanes, message, EXPIRY_LANE))
		return false;
	if (message->lease.is_unindexed
			? sbmsg_holes_cover(&lanes->sleepers, sbmsg_message_key(message, READY_LANE(subqueue)))
			: message->available_at != NEVER && covers(lanes, message, TIMER_LANE(subqueue)))
		return true;
	return subqueue != SUBQUEUE_SCHEDULED && covers(lanes, message, READY_LANE(subqueue));
}

static int64
count_stranded(Store *store, EntityId entity)
{
	IndexCursor cursor;
	EntityHints *hints;
	Message message;
	Lanes lanes;
	int64 stranded = 0;

	sbmsg_cursor_open(&cursor, store, INDEX_MESSAGE_NUMBER, sbmsg_latest_snapshot());
	sbmsg_message_where_entity(&cursor, entity);

	hints = sbmsg_hints_lock(entity);
	for (LaneId lane = 0; lane < NUM_LANES; lane++)
		sbmsg_lane_copy(hints, lane, &lanes.views[lane]);
	lanes.sleepers = sbmsg_shared_holes_copy(&hints->sleepers);
	lanes.dead_letters_drained = hints->drained[SUBQUEUE_DEAD];
	sbmsg_hints_unlock(hints);

	while (sbmsg_message_next(&cursor, &message))
	{
		if (!will_be_found(&lanes, &message) && table_tuple_satisfies_snapshot(cursor.table, cursor.row, SnapshotSelf))
			stranded++;
	}
	sbmsg_cursor_close(&cursor);
	return stranded;
}

static int64
audit_entity(Store *store, EntityId id)
{
	const Entity *entity = sbmsg_entity_by_id(store, id);
	int64 stranded = entity ? count_stranded(store, id) : 0;
	EntityHints *hints = sbmsg_hints_lock(id);

	/* A recount can miss a prepared transaction's sends. */
	hints->usage.known = false;
	if (stranded > 0)
	{
		sbmsg_hints_rewind(hints);
		sbmsg_waiters_wake_everyone(hints);
	}
	sbmsg_hints_unlock(hints);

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
	Agenda *agenda;
	ListCell *cell;

	foreach(cell, entities)
	{
		repairs += audit_entity(store, *(EntityId *) lfirst(cell));
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);

	agenda = sbmsg_agenda_lock(MyDatabaseId);
	repairs = agenda->audit_repairs += repairs;
	sbmsg_agenda_unlock(agenda);
	return repairs;
}

TimestampTz
sbmsg_task_audit(Store *store, EntityId unused)
{
	sbmsg_audit_hints(store);
	return NEVER;
}
