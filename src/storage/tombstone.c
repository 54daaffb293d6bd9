/*
 * tombstone.c
 *		Dropped entities whose messages have yet to be purged.
 *
 * A drop takes no lock that senders take, so a sender that looked the entity up beforehand may
 * store a message afterwards.  The worker therefore purges twice.  It purges what it finds, and
 * then seals the tombstone, which gives that row an xid later than any such sender's snapshot.
 * Once the horizon has passed that xid, all such messages are in the table, committed or not.  The
 * second purge meets them, and deletes the tombstone.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"

#include "schedule/database.h"
#include "schedule/entity.h"
#include "shmem/xid.h"
#include "storage/accepted_id.h"
#include "storage/catalog.h"
#include "storage/database_state.h"
#include "storage/grant.h"
#include "storage/handler.h"
#include "storage/message.h"
#include "storage/position.h"
#include "storage/published_scan.h"
#include "storage/range_scan.h"
#include "storage/row.h"
#include "storage/tombstone.h"

/* Purging an empty entity scans four indexes, which takes about as long as two writes. */
#define EMPTY_PURGE_COST (2 * TASK_WRITE_COST)

typedef struct Tombstone
{
	EntityId entity;
	bool is_sealed;
	bool is_pruned;
	ItemPointerData tid;
	TransactionId xmin; /* the dropper's, or the worker's once it is sealed */
} Tombstone;

/* What the visitors of one task share. */
typedef struct Purge
{
	Store *store;
	PurgePosition *position;
	TransactionId horizon;
	int *budget;
	bool has_announced;
} Purge;

static Tombstone
read_tombstone(TupleTableSlot *row)
{
	return (Tombstone){
		.entity = DatumGetInt64(row->tts_values[COL_TOMBSTONE_ID]),
		.is_sealed = DatumGetBool(row->tts_values[COL_TOMBSTONE_SEALED]),
		.is_pruned = !row->tts_isnull[COL_TOMBSTONE_PRUNED],
		.tid = row->tts_tid,
		.xmin = sbmsg_row_xmin(row),
	};
}

static bool
find_tombstone(Store *store, EntityId entity, Tombstone *tombstone)
{
	IndexCursor cursor;
	bool found;

	sbmsg_cursor_open(&cursor, store, INDEX_TOMBSTONE, sbmsg_store_latest_snapshot());
	sbmsg_cursor_where(&cursor, 1, BTEqualStrategyNumber, entity);
	found = sbmsg_cursor_next(&cursor);
	if (found)
		*tombstone = read_tombstone(cursor.row);
	sbmsg_cursor_close(&cursor);
	return found;
}

/*
 * Inserts the tombstone, or updates it if it has a place.  Returns false if somebody else has the
 * row.
 */
static bool
write_tombstone(Store *store, Tombstone tombstone)
{
	Datum values[NUM_TOMBSTONE_COLUMNS] = {Int64GetDatum(tombstone.entity),
										   BoolGetDatum(tombstone.is_sealed), BoolGetDatum(true)};
	bool nulls[NUM_TOMBSTONE_COLUMNS] = {[COL_TOMBSTONE_PRUNED] = !tombstone.is_pruned};
	DatabaseState *database;

	if (!ItemPointerIsValid(&tombstone.tid))
		sbmsg_row_insert(store, TABLE_TOMBSTONE, (RowImage){values, nulls}, FLUSH_AT_COMMIT);
	else if (!sbmsg_row_update(store, TABLE_TOMBSTONE, &tombstone.tid, (RowImage){values, nulls},
							   ON_CONFLICT_SKIP, FLUSH_AT_COMMIT))
		return false;
	database = sbmsg_database_state_lock();
	sbmsg_range_set_note(tombstone.is_sealed ? &database->sealed_tombstones.set
											 : &database->unsealed_tombstones.set,
						 (IndexKey){tombstone.entity});
	sbmsg_database_state_unlock(database);
	return true;
}

/* Leaves the rows of an entity that this transaction has dropped for the worker to purge. */
void
sbmsg_tombstone_insert(Store *store, EntityId entity)
{
	write_tombstone(store, (Tombstone){.entity = entity});
	sbmsg_schedule_task_at_commit(TASK_CLEAN_UP);
}

/*
 * Records that an entity was dropped for being empty, unless another transaction dropped it first.
 */
void
sbmsg_tombstone_mark_pruned(Store *store, EntityId entity)
{
	Tombstone tombstone;

	if (!find_tombstone(store, entity, &tombstone) ||
		!TransactionIdIsCurrentTransactionId(tombstone.xmin))
		return;
	tombstone.is_pruned = true;
	if (!write_tombstone(store, tombstone))
		elog(ERROR, "could not update our own tombstone of entity %lld", (long long) entity);
}

/*
 * Was the entity dropped for being empty?  A call that found it before the drop gets a true answer.
 */
bool
sbmsg_tombstone_is_pruned(Store *store, EntityId entity)
{
	Tombstone tombstone;

	return find_tombstone(store, entity, &tombstone) && tombstone.is_pruned;
}

/* Call only once every backend has been told of the drop. */
static void
free_shared_entry(EntityId entity)
{
	SharedKey key = sbmsg_shared_key(entity);
	SharedEntity *shared = sbmsg_shared_lock_existing(&key);

	if (shared == NULL)
		return;

	/* The dropper wakes the waiters through the entry, but it may not have yet, or was prepared. */
	if (!shared->is_dropped)
		sbmsg_shared_reconfigured(shared);
	sbmsg_shared_unlock(shared);
	sbmsg_shared_forget_entity(key);
}

/*
 * Frees the shared entry of an entity that does not exist, and that no open transaction is
 * creating.  A late call can have made the entry again after the purge freed it, and a creation
 * that was undone by ROLLBACK PREPARED leaves no tombstone at all.  If the first purge is yet to
 * come, we leave it to that.
 */
void
sbmsg_tombstone_free_shared_entry(Store *store, EntityId entity)
{
	Tombstone tombstone;

	if (!find_tombstone(store, entity, &tombstone) || tombstone.is_sealed)
		sbmsg_shared_forget_entity(sbmsg_shared_key(entity));
}

/* A MessageVisitor. */
static bool
purge_message(const Message *message, RowWriters writers, void *argument)
{
	Purge *purge = argument;

	if (!TransactionIdIsValid(writers.inserter) &&
		sbmsg_message_discard(purge->store, NULL, message, ON_CONFLICT_SKIP))
		*purge->budget -= TASK_WRITE_COST;
	else
		purge->position->has_skipped = true;
	return true;
}

/*
 * Frees a dropped entity's shared entry, and deletes its grants, messages, accepted ids and
 * history, but for those that open transactions are writing.  Returns false if the budget ran out
 * first.
 */
static bool
purge_entity(Purge *purge, EntityId entity)
{
	PurgePosition *position = purge->position;

	if (position->entity != entity)
	{
		position->entity = entity;
		position->is_at_ids = position->is_at_history = position->is_at_log = false;
		position->has_skipped = !sbmsg_grant_delete_all(purge->store, entity);
		position->has_skipped |= !sbmsg_handler_row_delete_all(purge->store, entity);
		position->next_message = (MessagePosition){MailboxOf(entity, 0)};
		position->next_id = LOWEST_KEY;
		position->next_finished = (FinishedPosition){SUBQUEUE_MAIN, LOWEST_KEY};
		position->next_published = 0;
		position->has_skipped |= !sbmsg_position_delete_all(purge->store, entity);
		*purge->budget -= EMPTY_PURGE_COST;
		free_shared_entry(entity);
	}
	if (!position->is_at_ids)
		position->is_at_ids = sbmsg_message_scan_slice(purge->store, &position->next_message,
													   MailboxOf(entity + 1, 0) - 1, purge_message,
													   purge, purge->budget);
	if (position->is_at_ids && !position->is_at_history)
		position->is_at_history = sbmsg_accepted_id_purge(purge->store, entity, &position->next_id,
														  &position->has_skipped, purge->budget);
	if (position->is_at_history && !position->is_at_log)
		position->is_at_log = sbmsg_finished_purge(purge->store, entity, &position->next_finished,
												   &position->has_skipped, purge->budget);
	if (!position->is_at_log || !sbmsg_log_purge(purge->store, entity, &position->next_published,
												 &position->has_skipped, purge->budget))
		return false;
	position->entity = 0;
	return true;
}

/*
 * A RowVisitor.  Rows that the first purge must skip do not hold up the seal; the second meets
 * them.
 */
static RowOutcome
purge_and_seal(RangeScan *scan, void *argument)
{
	Purge *purge = argument;
	Tombstone tombstone = read_tombstone(scan->cursor.row);

	if (tombstone.is_sealed)
		return ROW_NEEDS_NOTHING;

	/*
	 * Calls can find the entity until they hear of the drop, which the dropper announces only after
	 * its commit is visible.  We cannot tell whether it has yet, since the tombstone's xid may be
	 * that of a subtransaction, which is unlocked early.  So we announce the drop ourselves, once
	 * for all that our snapshot shows.
	 */
	if (!table_tuple_satisfies_snapshot(scan->cursor.table, scan->cursor.row, GetActiveSnapshot()))
		return ROW_MUST_WAIT;
	if (!purge->has_announced)
		sbmsg_catalog_announce_committed_change();
	purge->has_announced = true;

	if (!purge_entity(purge, tombstone.entity))
		return ROW_UNFINISHED;
	*purge->budget -= TASK_WRITE_COST;
	tombstone.is_sealed = true;
	return write_tombstone(purge->store, tombstone) ? ROW_WRITTEN : ROW_MUST_WAIT;
}

/* A RowVisitor. */
static RowOutcome
purge_and_delete(RangeScan *scan, void *argument)
{
	Purge *purge = argument;
	Tombstone tombstone = read_tombstone(scan->cursor.row);

	if (!tombstone.is_sealed)
		return ROW_NEEDS_NOTHING;
	if (!TransactionIdPrecedes(tombstone.xmin, purge->horizon))
	{
		uint64 seal = sbmsg_xid_widen(tombstone.xmin);

		purge->position->newest_waiting = Max(purge->position->newest_waiting, seal);
		return ROW_MUST_WAIT;
	}
	if (!purge_entity(purge, tombstone.entity))
		return ROW_UNFINISHED;
	return purge->position->has_skipped ? ROW_MUST_WAIT
										: sbmsg_range_scan_delete(scan, TABLE_TOMBSTONE);
}

static RangeSet *
set_of(DatabaseState *database, bool is_sealed)
{
	return is_sealed ? &database->sealed_tombstones.set : &database->unsealed_tombstones.set;
}

/* Goes on with the pass over the sealed or the unsealed tombstones, as the position says. */
static TaskResult
continue_pass(Purge *purge)
{
	bool is_sealed = purge->position->is_at_sealed;
	DatabaseState *database = sbmsg_database_state_lock();
	RangeScan scan;
	RangeWork work;
	TaskResult result;

	sbmsg_range_set_take(set_of(database, is_sealed), HIGHEST_KEY, &work);
	sbmsg_database_state_unlock(database);

	sbmsg_range_scan_open(&scan, purge->store, INDEX_TOMBSTONE, 1, NULL, purge->budget);
	sbmsg_range_scan_pass(&scan, &work, is_sealed ? purge_and_delete : purge_and_seal, purge);
	sbmsg_range_scan_close(&scan);

	database = sbmsg_database_state_lock();
	result = sbmsg_range_set_put_back(set_of(database, is_sealed), &work, purge->store->now);
	if (is_sealed && result.outcome != TASK_MORE)
		database->awaited_seal = purge->position->newest_waiting;
	sbmsg_database_state_unlock(database);
	return result;
}

/* Has the horizon passed every seal that the last pass over the sealed tombstones had to leave? */
static bool
awaited_seal_has_passed(TransactionId horizon)
{
	uint64 wide_horizon = sbmsg_xid_widen(horizon);
	DatabaseState *database = sbmsg_database_state_lock();
	bool has_passed = database->awaited_seal < wide_horizon;

	sbmsg_database_state_unlock(database);
	return has_passed;
}

/*
 * A task: purges dropped entities, and seals or deletes their tombstones.  The position says which
 * rows of an entity are gone, so the caller must zero it if the task's transaction fails.
 */
TaskResult
sbmsg_tombstone_purge(Store *store, PurgePosition *position, int *budget)
{
	Purge purge = {store, position,
				   GetOldestNonRemovableTransactionId(sbmsg_store_table(store, TABLE_MESSAGE)),
				   budget};
	TaskResult blocked = sbmsg_task_blocked(store->now + TASK_BLOCKED_DELAY);
	TaskResult result;

	if (!position->is_at_sealed)
	{
		result = continue_pass(&purge);
		if (result.outcome == TASK_MORE)
			return result;
		*position =
			(PurgePosition){.is_at_sealed = true, .is_blocked = result.outcome == TASK_BLOCKED};

		/*
		 * Behind a held snapshot, another pass would only read the same tombstones and leave them.
		 */
		if (!awaited_seal_has_passed(purge.horizon))
			return blocked;
	}
	result = continue_pass(&purge);
	return result.outcome == TASK_DONE && position->is_blocked ? blocked : result;
}
