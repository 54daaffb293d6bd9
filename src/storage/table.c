/*
 * table.c
 *		Reads and writes the extension's tables through the access methods.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_collation.h"
#include "common/hashfn.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "storage/recycle.h"
#include "storage/sequence.h"
#include "storage/table.h"

/* A local write would leave the tables different from the publisher's, for good. */
static void
heed_subscription(LOCKMODE lock_mode)
{
	if (lock_mode == RowExclusiveLock)
		ereport(ERROR,
				(errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				 errmsg("cannot change or wait for messages while sbmsg's tables are subscribed to a publication"),
				 errhint("Connect to the publisher, or drop the subscription to take over from it.")));

	/* Nobody announces the changes that replication makes to entities, rights and keys. */
	sbmsg_definition_changes++;
}

/* The lock mode is RowExclusiveLock for a call that may write. */
Store *
sbmsg_store_open(LOCKMODE lock_mode)
{
	Store *store = palloc0(sizeof(Store));

	store->context = CurrentMemoryContext;
	store->lock_mode = lock_mode;

	/* Locking does this only if the transaction lacks the lock so far. */
	AcceptInvalidationMessages();
	sbmsg_store_table(store, TABLE_MESSAGE);
	if (unlikely(sbmsg_catalog()->is_subscribed))
		heed_subscription(lock_mode);
	store->now = sbmsg_now();
	return store;
}

/*
 * Locks the tables and the sequence without waiting, for one who must not deadlock
 * with DROP EXTENSION or queue behind VACUUM FULL.  False if one is taken, gone
 * or subscribed.
 */
bool
sbmsg_store_try_lock(void)
{
	for (int id = 0; id <= NUM_TABLES; id++)
	{
		const Catalog *catalog = sbmsg_catalog_if_installed();

		if (catalog == NULL ||
			!ConditionalLockRelationOid(id < NUM_TABLES ? catalog->tables[id] : catalog->sequence_numbers, RowExclusiveLock))
			return false;
	}
	return sbmsg_catalog_if_installed() != NULL && !sbmsg_catalog()->is_subscribed;
}

/* An index needs no lock beyond the call, as the table's stays. */
static void
close_writer(Writer *writer)
{
	for (int i = 0; i < MAX_ROWS_AT_ONCE && writer->new_rows[i] != NULL; i++)
		ExecDropSingleTupleTableSlot(writer->new_rows[i]);
	for (int i = 0; i < MAX_PLAIN_INDEXES; i++)
	{
		if (writer->indexes[i] != NULL)
			index_close(writer->indexes[i], RowExclusiveLock);
	}
	if (writer->target != NULL)
		ExecCloseIndices(writer->target);
	pfree(writer);
}

static void
check_nothing_gathered(const Store *store)
{
	if (store->gathered != NIL)
		elog(ERROR, "gathered messages have not been written");
}

/* A table that was only read is unlocked, so that a waiter holds nothing. */
void
sbmsg_store_close(Store *store)
{
	check_nothing_gathered(store);
	for (int id = 0; id < NUM_TABLES; id++)
	{
		OpenTable *table = &store->tables[id];

		if (table->writer != NULL)
			close_writer(table->writer);
		if (id == TABLE_MESSAGE && table->written)
			sbmsg_recycle_pages(table->relation);
		if (table->relation != NULL)
			table_close(table->relation, table->written ? NoLock : store->lock_mode);
	}
	if (store->executor != NULL)
		FreeExecutorState(store->executor);
	pfree(store);
}

Relation
sbmsg_store_table(Store *store, TableId id)
{
	OpenTable *table = &store->tables[id];

	if (likely(table->columns != NULL))
		return table->relation;

	/* The extension may be dropped, or recreated, while we wait for the lock. */
	while (table->relation == NULL)
		table->relation = try_table_open(sbmsg_catalog()->tables[id], store->lock_mode);

	/* We may have waited for ALTER EXTENSION, after which the version is another. */
	sbmsg_catalog();
	table->columns = sbmsg_column_map(id, table->relation);
	return table->relation;
}

/* The highest value of the column that an index begins with, committed or not; zero if there is none. */
int64
sbmsg_index_highest(Store *store, IndexId index, int column)
{
	IndexCursor cursor;
	int64 highest;

	sbmsg_cursor_open(&cursor, store, index, SnapshotAny);
	cursor.direction = BackwardScanDirection;
	highest = sbmsg_cursor_next(&cursor) ? DatumGetInt64(cursor.row->tts_values[column]) : 0;
	sbmsg_cursor_close(&cursor);
	return highest;
}

/* Looks at the last row of each mailbox, and at the last shared body. */
static int64
highest_stored_number(void)
{
	Store *store = sbmsg_store_open(AccessShareLock);
	int64 highest = sbmsg_index_highest(store, INDEX_BODY, COL_BODY_ID);
	IndexCursor cursor;

	sbmsg_cursor_open(&cursor, store, INDEX_MESSAGE_NUMBER, SnapshotAny);
	cursor.direction = BackwardScanDirection;
	while (sbmsg_cursor_next(&cursor))
	{
		int64 mailbox = DatumGetInt64(cursor.row->tts_values[COL_MESSAGE_MAILBOX]);

		highest = Max(highest, DatumGetInt64(cursor.row->tts_values[COL_MESSAGE_SEQUENCE_NUMBER]));
		sbmsg_cursor_restart(&cursor);
		sbmsg_cursor_where(&cursor, 1, BTLessStrategyNumber, mailbox);
	}
	sbmsg_cursor_close(&cursor);
	sbmsg_store_close(store);
	return highest;
}

/* One sequence numbers the messages of all entities, and the shared bodies. */
int64
sbmsg_store_next_number(void)
{
	return sbmsg_sequence_next(sbmsg_catalog()->sequence_numbers, highest_stored_number);
}

static OpenTable *
begin_write(Store *store, TableId id)
{
	Assert(store->lock_mode == RowExclusiveLock);
	sbmsg_store_table(store, id);
	store->tables[id].written = true;
	store->must_flush = true;
	return &store->tables[id];
}

static void
open_writer(Store *store, TableId id)
{
	OpenTable *table = &store->tables[id];
	MemoryContext caller = MemoryContextSwitchTo(store->context);
	Writer *writer = palloc0(sizeof(Writer));

	writer->indexing = sbmsg_layout_indexing(id, table->relation);
	if (!writer->indexing.is_plain)
	{
		if (store->executor == NULL)
			store->executor = CreateExecutorState();
		MemoryContextSwitchTo(store->executor->es_query_cxt);
		writer->target = makeNode(ResultRelInfo);
		InitResultRelInfo(writer->target, table->relation, 0, NULL, 0);
		ExecOpenIndices(writer->target, false);
	}
	table->writer = writer;
	MemoryContextSwitchTo(caller);
}

static RowImage
in_table_order(const OpenTable *table, const Datum *values, const bool *nulls)
{
	RowImage row = {unconstify(Datum *, values), unconstify(bool *, nulls)};

	return sbmsg_columns_arrange(table->columns, table->relation, row);
}

/* The caller clears the slot, before the current memory context goes. */
static TupleTableSlot *
form_row(Store *store, TableId id, int position, RowImage image)
{
	OpenTable *table = &store->tables[id];
	TupleTableSlot **slot;

	if (table->writer == NULL)
		open_writer(store, id);
	slot = &table->writer->new_rows[position];
	if (*slot == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(store->context);

		*slot = MakeSingleTupleTableSlot(RelationGetDescr(table->relation), &TTSOpsHeapTuple);
		MemoryContextSwitchTo(caller);
	}
	return ExecStoreHeapTuple(sbmsg_layout_form_row(id, table->relation, image.values, image.nulls), *slot, true);
}

static void
index_row(Store *store, OpenTable *table, TupleTableSlot *row, RowImage image, bool only_summarizing)
{
	Writer *writer = table->writer;

	if (!writer->indexing.is_plain)
	{
		ExecInsertIndexTuplesCompat(writer->target, row, store->executor, only_summarizing);
		ResetPerTupleExprContext(store->executor);
		return;
	}
	Assert(!only_summarizing);
	for (int i = 0; i < writer->indexing.count; i++)
	{
		const PlainIndex *index = &writer->indexing.indexes[i];
		Datum key[MAX_PLAIN_COLUMNS];
		bool key_nulls[MAX_PLAIN_COLUMNS];

		if (index->required_column >= 0 && image.nulls[index->required_column])
			continue;
		for (int part = 0; part < index->column_count; part++)
		{
			key[part] = image.values[index->columns[part]];
			key_nulls[part] = image.nulls[index->columns[part]];
		}
		if (writer->indexes[i] == NULL)
			writer->indexes[i] = index_open(index->oid, RowExclusiveLock);
		index_insert(writer->indexes[i], key, key_nulls, &row->tts_tid, table->relation,
					 index->is_unique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, false, NULL);
	}
}

void
sbmsg_table_insert(Store *store, TableId id, const Datum *values, const bool *nulls)
{
	OpenTable *table = begin_write(store, id);
	RowImage image = in_table_order(table, values, nulls);
	TupleTableSlot *row = form_row(store, id, 0, image);

	store->inserted++;
	table_tuple_insert(table->relation, row, GetCurrentCommandId(true), 0, NULL);
	index_row(store, table, row, image, false);
	ExecClearTuple(row);
}

/* Takes one lock and one WAL record for each page, rather than for each row. */
void
sbmsg_table_insert_many(Store *store, TableId id, const RowImage *images, int count)
{
	OpenTable *table = begin_write(store, id);
	TupleTableSlot *rows[MAX_ROWS_AT_ONCE];
	RowImage arranged[MAX_ROWS_AT_ONCE];

	Assert(count <= MAX_ROWS_AT_ONCE);
	for (int i = 0; i < count; i++)
	{
		arranged[i] = in_table_order(table, images[i].values, images[i].nulls);
		rows[i] = form_row(store, id, i, arranged[i]);
	}
	store->inserted += count;
	table_multi_insert(table->relation, rows, count, GetCurrentCommandId(true), 0, NULL);
	for (int i = 0; i < count; i++)
	{
		index_row(store, table, rows[i], arranged[i], false);
		ExecClearTuple(rows[i]);
	}
}

/*
 * Updating and deleting return false if another transaction got there first,
 * whatever the isolation level.  Not waiting amounts to SKIP LOCKED, without
 * the WAL record of a separate row lock.  A row that the current command
 * wrote needs a CommandCounterIncrement() first.
 */
bool
sbmsg_table_update(Store *store, TableId id, ItemPointerData tid,
				   const Datum *values, const bool *nulls, OnConflict on_conflict)
{
	OpenTable *table = begin_write(store, id);
	RowImage image = in_table_order(table, values, nulls);
	TupleTableSlot *row = form_row(store, id, 0, image);
	TM_FailureData failure;
	LockTupleMode row_lock;
	TU_UpdateIndexes reindex;
	bool is_updated = table_tuple_update(table->relation, &tid, row, GetCurrentCommandId(true),
										 InvalidSnapshot, InvalidSnapshot, on_conflict == ON_CONFLICT_WAIT,
										 &failure, &row_lock, &reindex) == TM_Ok;

	if (is_updated && reindex != TU_None)
		index_row(store, table, row, image, reindex != TU_All);
	if (is_updated)
		table->last_updated = row->tts_tid;
	ExecClearTuple(row);
	return is_updated;
}

bool
sbmsg_table_delete(Store *store, TableId id, ItemPointerData tid, OnConflict on_conflict)
{
	OpenTable *table = begin_write(store, id);
	TM_FailureData failure;

	if (id == TABLE_MESSAGE)
		sbmsg_recycle_note(ItemPointerGetBlockNumber(&tid));
	return table_tuple_delete(table->relation, &tid, GetCurrentCommandId(true),
							  InvalidSnapshot, InvalidSnapshot, on_conflict == ON_CONFLICT_WAIT,
							  &failure, false) == TM_Ok;
}

/*
 * Begins a scan of an index; add conditions, then fetch rows.
 *
 * At SERIALIZABLE, a scan under an MVCC snapshot takes predicate locks, and then
 * transactions that share nothing but a queue abort each other.  We order our own
 * writes by row locks, so we scan under a snapshot that takes none, and apply the
 * caller's to each row ourselves.
 */
void
sbmsg_cursor_open(IndexCursor *cursor, Store *store, IndexId index, Snapshot snapshot)
{
	if (sbmsg_index_table(index) == TABLE_MESSAGE)
		check_nothing_gathered(store);
	cursor->store = store;
	cursor->table = sbmsg_store_table(store, sbmsg_index_table(index));
	cursor->columns = store->tables[sbmsg_index_table(index)].columns;
	cursor->index = index_open(sbmsg_catalog()->indexes[index], AccessShareLock);
	if (cursor->index->rd_index->indrelid != RelationGetRelid(cursor->table))
		elog(ERROR, "index \"%s\" belongs to another table", RelationGetRelationName(cursor->index));
	cursor->snapshot = IsMVCCSnapshot(snapshot) ? RegisterSnapshot(snapshot) : snapshot;
	cursor->filters_rows = IsMVCCSnapshot(snapshot) && IsolationIsSerializable();
	if (cursor->filters_rows)
		InitNonVacuumableSnapshot(cursor->unfiltered, GlobalVisTestFor(cursor->table));
	cursor->scan = NULL;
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

/* For a bigint or timestamptz column of the index; they compare alike. */
void
sbmsg_cursor_where(IndexCursor *cursor, AttrNumber column, StrategyNumber strategy, int64 value)
{
	static const RegProcedure comparisons[] = {
		[BTLessStrategyNumber] = F_INT8LT,
		[BTLessEqualStrategyNumber] = F_INT8LE,
		[BTEqualStrategyNumber] = F_INT8EQ,
		[BTGreaterEqualStrategyNumber] = F_INT8GE,
		[BTGreaterStrategyNumber] = F_INT8GT};

	ScanKeyInit(&cursor->keys[cursor->key_count++], column, strategy, comparisons[strategy], Int64GetDatum(value));
}

/* For a text column with the "C" collation. */
void
sbmsg_cursor_where_text(IndexCursor *cursor, AttrNumber column, const char *value)
{
	ScanKeyInit(&cursor->keys[cursor->key_count++], column, BTEqualStrategyNumber, F_TEXTEQ, CStringGetTextDatum(value));
}

/* The same, for the values that sort after this one. */
void
sbmsg_cursor_where_text_after(IndexCursor *cursor, AttrNumber column, const char *value)
{
	ScanKeyInit(&cursor->keys[cursor->key_count++], column, BTGreaterStrategyNumber, F_TEXT_GT, CStringGetTextDatum(value));
}

/* Starts the scan.  Only those who read cursor->scan directly need call this. */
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

		cursor->scan = index_beginscan_compat(cursor->table, cursor->index, snapshot, cursor->key_count);
		MemoryContextSwitchTo(caller);
	}
	index_rescan(cursor->scan, cursor->keys, cursor->key_count, NULL, 0);
	cursor->positioned = true;
}

/* The row's values point into a buffer that stays pinned until the next call. */
bool
sbmsg_cursor_next(IndexCursor *cursor)
{
	MemoryContext caller;
	bool found;

	if (!cursor->positioned)
		sbmsg_cursor_position(cursor);

	/* The index allocates as it goes, and callers reset contexts between rows. */
	caller = MemoryContextSwitchTo(cursor->row->tts_mcxt);
	do
	{
		CHECK_FOR_INTERRUPTS();
		found = index_getnext_slot(cursor->scan, cursor->direction, cursor->row);
	} while (found && cursor->filters_rows && !table_tuple_satisfies_snapshot(cursor->table, cursor->row, cursor->snapshot));
	MemoryContextSwitchTo(caller);
	if (found)
		sbmsg_columns_read(cursor->columns, cursor->row);
	return found;
}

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

/*
 * Makes "look for a key with a dirty snapshot, then insert it" one step, so that
 * a race never ends in a unique violation.  Unlock before waiting for anything,
 * and before the call ends: a transaction may add more keys than there are locks.
 */
LOCKTAG
sbmsg_key_lock(Store *store, TableId id, int64 number, const char *string)
{
	uint32 hash = (uint32) hash_bytes_extended((const unsigned char *) string, (int) strlen(string), number);
	LOCKTAG key;

	SET_LOCKTAG_OBJECT(key, MyDatabaseId, RelationGetRelid(sbmsg_store_table(store, id)), hash, 0);
	(void) LockAcquire(&key, ExclusiveLock, false, false);
	return key;
}

void
sbmsg_key_unlock(const LOCKTAG *key)
{
	LockRelease(key, ExclusiveLock, false);
}

/* The open transaction, if any, that is inserting or deleting the row just fetched. */
TransactionId
sbmsg_dirty_in_progress_xid(Snapshot dirty)
{
	return TransactionIdIsValid(dirty->xmin) ? dirty->xmin : dirty->xmax;
}

/* Does the snapshot show any row of the index? */
bool
sbmsg_index_has_rows(Store *store, IndexId index, Snapshot snapshot)
{
	IndexCursor cursor;
	bool found;

	sbmsg_cursor_open(&cursor, store, index, snapshot);
	found = sbmsg_cursor_next(&cursor);
	sbmsg_cursor_close(&cursor);
	return found;
}

/* Is there a tombstone or a release note?  Uncommitted ones count, since COMMIT PREPARED will not tell of them. */
bool
sbmsg_store_needs_clean_up(Store *store)
{
	SnapshotData dirty;

	InitDirtySnapshot(dirty);
	return sbmsg_index_has_rows(store, INDEX_TOMBSTONE, &dirty) || sbmsg_index_has_rows(store, INDEX_BODY_RELEASE, &dirty);
}

/* All that is committed, and all that this transaction has written. */
Snapshot
sbmsg_latest_snapshot(void)
{
	CommandCounterIncrement();
	return GetLatestSnapshot();
}

TransactionId
sbmsg_row_xmin(TupleTableSlot *row)
{
	return HeapTupleHeaderGetXmin(ExecFetchSlotHeapTuple(row, false, NULL)->t_data);
}
