/*
 * cursor.c
 *		The general scan of one index, from which the named scans are built.
 *
 * Open a cursor, add conditions in the order of the index's columns, fetch rows, and close it.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "storage/cursor.h"

/*
 * Begins a scan of an index, in the current memory context.  A scan of the message table first
 * inserts the rows that the store has gathered, so that it meets them.
 *
 * At SERIALIZABLE, a scan under an MVCC snapshot takes predicate locks, and then transactions that
 * share nothing but a queue would abort each other.  We order our own writes by row locks, so there
 * we scan under a snapshot that takes none, and apply the caller's to each row ourselves.
 */
void
sbmsg_cursor_open(IndexCursor *cursor, Store *store, IndexId index, Snapshot snapshot)
{
	TableId table = sbmsg_catalog()->index_tables[index];

	if (table == TABLE_MESSAGE && store->gathered != NIL)
	{
		store->write_gathered(store);

		/*
		 * This advances the command id of sbmsg_store_latest_snapshot(), which then shows those
		 * rows.
		 */
		CommandCounterIncrement();
	}
	cursor->store = store;
	cursor->table = sbmsg_store_table(store, table);
	Assert(CheckRelationLockedByMe(cursor->table, AccessShareLock, true));
	cursor->columns = store->tables[table].columns;
	cursor->index = index_open(sbmsg_catalog()->indexes[index], AccessShareLock);
	if (cursor->index->rd_index->indrelid != RelationGetRelid(cursor->table))
		elog(ERROR, "index \"%s\" belongs to another table",
			 RelationGetRelationName(cursor->index));
	cursor->snapshot = IsMVCCSnapshot(snapshot) ? RegisterSnapshot(snapshot) : snapshot;
	cursor->filters_rows = IsMVCCSnapshot(snapshot) && IsolationIsSerializable();
	if (cursor->filters_rows)
		InitNonVacuumableSnapshot(cursor->unfiltered, GlobalVisTestFor(cursor->table));
	cursor->scan = NULL;
	cursor->reads_index_tuples = false;
	cursor->direction = ForwardScanDirection;
	cursor->row = table_slot_create(cursor->table, NULL);
	sbmsg_cursor_restart(cursor);
}

/* Drops all conditions, for a scan with new ones. */
void
sbmsg_cursor_restart(IndexCursor *cursor)
{
	cursor->key_count = 0;
	cursor->positioned = false;
}

static ScanKey
next_key(IndexCursor *cursor, AttrNumber column)
{
	/* A B-tree wants its keys in the order of its columns. */
	Assert(!cursor->positioned && cursor->key_count < MAX_SCAN_KEYS);
	Assert(cursor->key_count == 0 || cursor->keys[cursor->key_count - 1].sk_attno <= column);
	return &cursor->keys[cursor->key_count++];
}

/*
 * Adds a condition on a bigint or timestamptz column, which compare alike.  Columns count from one.
 */
void
sbmsg_cursor_where(IndexCursor *cursor, AttrNumber column, StrategyNumber strategy, int64 value)
{
	static const RegProcedure comparisons[] = {
		[BTLessStrategyNumber] = F_INT8LT,	  [BTLessEqualStrategyNumber] = F_INT8LE,
		[BTEqualStrategyNumber] = F_INT8EQ,	  [BTGreaterEqualStrategyNumber] = F_INT8GE,
		[BTGreaterStrategyNumber] = F_INT8GT,
	};

	ScanKeyInit(next_key(cursor, column), column, strategy, comparisons[strategy],
				Int64GetDatum(value));
}

/*
 * Adds the condition "(column, next column) >= (first, second)", for columns of those same types.
 */
void
sbmsg_cursor_where_pair_from(IndexCursor *cursor, AttrNumber column, int64 first, int64 second)
{
	ScanKeyEntryInitialize(&cursor->pair[0], SK_ROW_MEMBER, column, BTGreaterEqualStrategyNumber,
						   InvalidOid, InvalidOid, F_BTINT8CMP, Int64GetDatum(first));
	ScanKeyEntryInitialize(&cursor->pair[1], SK_ROW_MEMBER | SK_ROW_END, (AttrNumber) (column + 1),
						   BTGreaterEqualStrategyNumber, InvalidOid, InvalidOid, F_BTINT8CMP,
						   Int64GetDatum(second));
	*next_key(cursor, column) = (ScanKeyData){
		.sk_flags = SK_ROW_HEADER,
		.sk_attno = column,
		.sk_strategy = BTGreaterEqualStrategyNumber,
		.sk_argument = PointerGetDatum(cursor->pair),
	};
}

/* Adds the condition that a text column with the "C" collation equals a value. */
void
sbmsg_cursor_where_text(IndexCursor *cursor, AttrNumber column, const char *value)
{
	ScanKeyInit(next_key(cursor, column), column, BTEqualStrategyNumber, F_TEXTEQ,
				CStringGetTextDatum(value));
}

/* Adds the condition that such a column sorts after a value. */
void
sbmsg_cursor_where_text_after(IndexCursor *cursor, AttrNumber column, const char *value)
{
	ScanKeyInit(next_key(cursor, column), column, BTGreaterStrategyNumber, F_TEXT_GT,
				CStringGetTextDatum(value));
}

/* Starts the scan.  Fetching does that too, so this is only for who reads cursor->scan directly. */
void
sbmsg_cursor_position(IndexCursor *cursor)
{
	if (cursor->scan != NULL && cursor->scan->numberOfKeys != cursor->key_count)
	{
		index_endscan(cursor->scan);
		cursor->scan = NULL;
	}
	if (cursor->scan == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(cursor->row->tts_mcxt);
		Snapshot snapshot = cursor->filters_rows ? &cursor->unfiltered : cursor->snapshot;

		cursor->scan =
			index_beginscan_compat(cursor->table, cursor->index, snapshot, cursor->key_count);
		cursor->scan->xs_want_itup = cursor->reads_index_tuples;
		MemoryContextSwitchTo(caller);
	}
	index_rescan(cursor->scan, cursor->keys, cursor->key_count, NULL, 0);
	cursor->positioned = true;
}

/*
 * Fetches the next row into cursor->row, in the library's order of columns, or returns false at the
 * end.  The values point into a buffer, which stays pinned until the next call.
 */
bool
sbmsg_cursor_next(IndexCursor *cursor)
{
	MemoryContext caller;
	bool found;

	if (!cursor->positioned)
		sbmsg_cursor_position(cursor);

	/* The index scan allocates as it goes, and callers may reset their context between rows. */
	caller = MemoryContextSwitchTo(cursor->row->tts_mcxt);
	do
	{
		CHECK_FOR_INTERRUPTS();
		found = index_getnext_slot(cursor->scan, cursor->direction, cursor->row);
	} while (found && cursor->filters_rows &&
			 !table_tuple_satisfies_snapshot(cursor->table, cursor->row, cursor->snapshot));
	MemoryContextSwitchTo(caller);
	if (found)
		sbmsg_columns_read(cursor->columns, cursor->row);
	return found;
}

/* Ends a scan. */
void
sbmsg_cursor_close(IndexCursor *cursor)
{
	ExecDropSingleTupleTableSlot(cursor->row);
	if (cursor->scan != NULL)
		index_endscan(cursor->scan);
	if (IsMVCCSnapshot(cursor->snapshot))
		UnregisterSnapshot(cursor->snapshot);
	index_close(cursor->index, AccessShareLock);
}

/* Does the snapshot show any row of the index? */
bool
sbmsg_cursor_finds_any(Store *store, IndexId index, Snapshot snapshot)
{
	IndexCursor cursor;
	bool found;

	sbmsg_cursor_open(&cursor, store, index, snapshot);
	found = sbmsg_cursor_next(&cursor);
	sbmsg_cursor_close(&cursor);
	return found;
}
