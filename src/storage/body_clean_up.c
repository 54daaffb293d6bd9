/*
 * body_clean_up.c
 *		Frees the shared bodies that no row refers to.
 *
 * The last copy to go cannot delete a body, because two overlapping settlements would each see the
 * other's copy and leave the body to it.  So each only releases it, and the worker frees a released
 * body if one snapshot shows the body and no reference.  README.md says why that is never too early
 * and misses none.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/heaptoast.h"
#include "access/tableam.h"
#include "fmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "storage/body.h"
#include "storage/body_reference.h"
#include "storage/copy_list.h"
#include "storage/database_state.h"
#include "storage/range_scan.h"
#include "storage/restore.h"
#include "storage/row.h"

typedef struct CleanUp
{
	Snapshot snapshot;
	ReferenceSearch *search;
	MemoryContext scratch; /* lasts for one body */
} CleanUp;

static BodyUse
use_of(CleanUp *clean_up, int64 body_id, RowImage row)
{
	MemoryContext caller = MemoryContextSwitchTo(clean_up->scratch);
	bytea *list = sbmsg_row_pointer(row, COL_BODY_COPIES);
	MessageKey *copies = NULL;
	int count = 0;
	BodyUse use = BODY_IN_USE;

	if (list != NULL)
		copies = sbmsg_copy_list_decode(body_id, pg_detoast_datum_packed(list), &count);

	/* An error would keep the worker from all later bodies, so we just keep this one. */
	if (list != NULL && copies == NULL)
		ereport(WARNING,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg("shared message body %lld has a malformed list of copies", (long long) body_id)));
	else
		use = sbmsg_body_reference_find(clean_up->search, body_id, copies, count);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(clean_up->scratch);
	return use;
}

/* A RowVisitor, of released bodies. */
static RowOutcome
free_if_unused(RangeScan *bodies, void *argument)
{
	CleanUp *clean_up = argument;
	IndexCursor *cursor = &bodies->cursor;
	RowImage row = {cursor->row->tts_values, cursor->row->tts_isnull};
	Datum body = row.values[row.nulls[COL_BODY_BODY] ? COL_BODY_BODY_BYTES : COL_BODY_BODY];
	BodyUse use;

	/* A snapshot that is older than the body would not show its copies either. */
	if (!table_tuple_satisfies_snapshot(cursor->table, cursor->row, clean_up->snapshot))
		return ROW_MUST_WAIT;
	use = use_of(clean_up, bodies->key.major, row);
	if (use != BODY_UNUSED)
		return use == BODY_IN_USE ? ROW_NEEDS_NOTHING : ROW_MUST_WAIT;

	/* A large body is many rows of its TOAST table. */
	*bodies->budget -= TASK_WRITE_COST + (int) (toast_datum_size(body) / TOAST_MAX_CHUNK_SIZE);

	/* If a crash undoes this, every body is looked at again. */
	return sbmsg_row_delete(cursor->store, TABLE_BODY, cursor->row->tts_tid, ON_CONFLICT_SKIP,
							MAY_SKIP_FLUSH)
			   ? ROW_WRITTEN
			   : ROW_MUST_WAIT;
}

static TaskResult
pass_released(Store *store, RangeWork *work, Snapshot snapshot, int *budget)
{
	CleanUp clean_up = {
		snapshot, sbmsg_body_reference_open(store, snapshot, work->pass.last.major, budget),
		AllocSetContextCreate(CurrentMemoryContext, "sbmsg copy list", ALLOCSET_DEFAULT_SIZES)};
	DatabaseState *database;
	RangeScan bodies;
	TaskResult result;

	sbmsg_range_scan_open(&bodies, store, INDEX_BODY, 1, NULL, budget);
	sbmsg_range_scan_pass(&bodies, work, free_if_unused, &clean_up);
	sbmsg_range_scan_close(&bodies);
	sbmsg_body_reference_close(clean_up.search);
	MemoryContextDelete(clean_up.scratch);

	database = sbmsg_database_state_lock();
	result = sbmsg_range_set_put_back(&database->released_bodies.set, work, store->now);
	sbmsg_database_state_unlock(database);
	return result;
}

/* A task: frees the released bodies that no row refers to.  It keeps its own position. */
TaskResult
sbmsg_body_free_released(Store *store, int *budget)
{
	DatabaseState *database = sbmsg_database_state_lock();
	RangeWork work;
	Snapshot snapshot;
	TaskResult result;

	sbmsg_range_set_take(&database->released_bodies.set, HIGHEST_KEY, &work);
	sbmsg_database_state_unlock(database);

	/* If we leave the set taken, the next task finds it so, and looks at every body. */
	snapshot = RegisterSnapshot(sbmsg_store_latest_snapshot());
	result = sbmsg_restore_may_lack_copies(store, snapshot)
				 ? sbmsg_task_blocked(store->now + TASK_BLOCKED_DELAY)
				 : pass_released(store, &work, snapshot, budget);
	UnregisterSnapshot(snapshot);
	return result;
}
