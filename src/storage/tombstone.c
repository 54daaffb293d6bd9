/*
 * tombstone.c
 *		Dropped entities whose messages have yet to be purged.
 *
 * A drop takes no lock that senders take, so one that looked the entity up
 * beforehand may store a message afterwards.  The worker purges what it sees,
 * then seals the tombstone, which gives the row an xid later than any such
 * sender's snapshot.  Once that xid is behind every snapshot, all such
 * messages are in the table, committed or not, and a last purge meets them.
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "schedule/database.h"
#include "schedule/entity.h"
#include "storage/accepted_id.h"
#include "storage/cursor.h"
#include "storage/grant.h"
#include "storage/message.h"
#include "storage/message_scan.h"
#include "storage/row.h"
#include "storage/tombstone.h"

void
sbmsg_tombstone_insert(Store *store, EntityId entity)
{
	Datum values[] = {Int64GetDatum(entity), BoolGetDatum(false)};
	bool nulls[] = {false, false};

	sbmsg_row_insert(store, TABLE_TOMBSTONE, (RowImage){values, nulls}, FLUSH_AT_COMMIT);
	sbmsg_schedule_task_at_commit(TASK_CLEAN_UP);
}

bool
sbmsg_tombstone_exists(Store *store, EntityId entity)
{
	IndexCursor cursor;
	bool exists;

	sbmsg_cursor_open(&cursor, store, INDEX_TOMBSTONE, sbmsg_latest_snapshot());
	sbmsg_cursor_where(&cursor, 1, BTEqualStrategyNumber, entity);
	exists = sbmsg_cursor_next(&cursor);
	sbmsg_cursor_close(&cursor);
	return exists;
}

/* Returns true if no message is left, committed or not. */
static bool
purge_messages(Store *store, EntityId entity, int *budget)
{
	SnapshotData dirty;
	MessageScan scan;
	Message message;
	bool complete = true;

	InitDirtySnapshot(dirty);
	sbmsg_message_scan_entity(&scan, store, &dirty, entity, FIRST_MESSAGE);
	while (*budget > 0 && sbmsg_message_scan_next(&scan, &message))
	{
		if (!TransactionIdIsValid(dirty.xmin) && sbmsg_message_delete(store, NULL, &message, ON_CONFLICT_SKIP))
			(*budget)--;
		else
			complete = false;
	}
	sbmsg_message_scan_close(&scan);
	return complete && *budget > 0;
}

static bool
purge(Store *store, EntityId entity, int *budget)
{
	return sbmsg_grant_delete_all(store, entity) && purge_messages(store, entity, budget) &&
		   sbmsg_accepted_id_trim(store, entity, NEVER, budget) == NEVER;
}

static void
advance(IndexCursor *tombstones, TransactionId horizon, int *budget)
{
	Store *store = tombstones->store;
	TupleTableSlot *row = tombstones->row;
	EntityId entity = DatumGetInt64(row->tts_values[COL_TOMBSTONE_ID]);
	ItemPointerData tid = row->tts_tid;
	TransactionId xmin = sbmsg_row_xmin(row);

	if (!DatumGetBool(row->tts_values[COL_TOMBSTONE_SEALED]))
	{
		Datum values[] = {Int64GetDatum(entity), BoolGetDatum(true)};
		bool nulls[] = {false, false};

		/* The dropper unlocks its xid only after invalidating others' caches. */
		if ((!TransactionIdIsNormal(xmin) || ConditionalXactLockTableWaitCompat(xmin)) &&
			purge(store, entity, budget))
			sbmsg_row_update(store, TABLE_TOMBSTONE, &tid, (RowImage){values, nulls}, ON_CONFLICT_SKIP, FLUSH_AT_COMMIT);
	}
	else if (TransactionIdPrecedes(xmin, horizon) && purge(store, entity, budget))
	{
		sbmsg_shared_forget_entity(sbmsg_shared_key(entity));
		sbmsg_row_delete(store, TABLE_TOMBSTONE, row->tts_tid, ON_CONFLICT_SKIP, FLUSH_AT_COMMIT);
	}
}

/* Deletes up to "budget" messages.  Returns true if the budget ran out. */
bool
sbmsg_tombstones_purge(Store *store, int budget)
{
	TransactionId horizon = GetOldestNonRemovableTransactionId(sbmsg_store_table(store, TABLE_MESSAGE));
	IndexCursor tombstones;

	sbmsg_cursor_open(&tombstones, store, INDEX_TOMBSTONE, sbmsg_latest_snapshot());
	while (budget > 0 && sbmsg_cursor_next(&tombstones))
		advance(&tombstones, horizon, &budget);
	sbmsg_cursor_close(&tombstones);
	return budget == 0;
}

/* Is there a tombstone or a release note?  Uncommitted ones count, since COMMIT PREPARED will not tell of them. */
bool
sbmsg_store_needs_clean_up(Store *store)
{
	SnapshotData dirty;

	InitDirtySnapshot(dirty);
	return sbmsg_cursor_finds_any(store, INDEX_TOMBSTONE, &dirty) || sbmsg_cursor_finds_any(store, INDEX_BODY_RELEASE, &dirty);
}
