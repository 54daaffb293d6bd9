/*
 * table.h
 *		Reads and writes the extension's tables through the access methods.
 *
 * No SQL is run, so nothing here depends on privileges, search_path or planner
 * statistics, and no code of the caller's is reached.
 */
#ifndef SBMSG_STORAGE_TABLE_H
#define SBMSG_STORAGE_TABLE_H

#include "access/genam.h"
#include "nodes/execnodes.h"
#include "storage/lock.h"

#include "storage/columns.h"
#include "storage/layout.h"

#define MAX_SCAN_KEYS 5
#define MAX_ROWS_AT_ONCE 32

/* What the first insert or update of a call sets up. */
typedef struct Writer
{
	TupleTableSlot *new_rows[MAX_ROWS_AT_ONCE]; /* made on first need */
	Indexing indexing;
	Relation indexes[MAX_PLAIN_INDEXES]; /* opened on first need */
	ResultRelInfo *target;				 /* if the indexing is not plain */
} Writer;

typedef struct OpenTable
{
	Relation relation;
	const ColumnMap *columns;
	bool written;
	Writer *writer;
	ItemPointerData last_updated; /* the new version */
} OpenTable;

/* The tables as one call has them open. */
typedef struct Store
{
	MemoryContext context;
	LOCKMODE lock_mode;
	TimestampTz now; /* as of opening */
	bool must_flush; /* the commit must wait for the disk; see storage/call.c */
	bool may_sleep;	 /* the call may go on to wait, with its writes uncommitted */
	int64 inserted;
	int64 insert_limit; /* past which maintenance is put off; zero for none */
	List *recounted;	/* the entities whose size this call has counted */
	OpenTable tables[NUM_TABLES];
	EState *executor;
	List *gathered; /* see sbmsg_message_gather() */
} Store;

/* A scan of one index.  Add conditions in column order, then fetch rows. */
typedef struct IndexCursor
{
	Store *store;
	Relation table;
	const ColumnMap *columns;
	Relation index;
	Snapshot snapshot;
	bool filters_rows; /* the scan runs under "unfiltered" instead; see sbmsg_cursor_open() */
	SnapshotData unfiltered;
	IndexScanDesc scan;
	TupleTableSlot *row;
	ScanKeyData keys[MAX_SCAN_KEYS];
	int key_count;
	ScanDirection direction; /* forward, unless changed before the first fetch */
	bool positioned;
} IndexCursor;

/* What to do about a row that another transaction is changing. */
typedef enum OnConflict
{
	ON_CONFLICT_SKIP,
	ON_CONFLICT_WAIT
} OnConflict;

extern Store *sbmsg_store_open(LOCKMODE lock_mode);
extern bool sbmsg_store_try_lock(void);
extern void sbmsg_store_close(Store *store);
extern Relation sbmsg_store_table(Store *store, TableId id);
extern int64 sbmsg_store_next_number(void);

extern void sbmsg_table_insert(Store *store, TableId id, const Datum *values, const bool *nulls);
extern void sbmsg_table_insert_many(Store *store, TableId id, const RowImage *images, int count);
extern bool sbmsg_table_update(Store *store, TableId id, ItemPointerData tid,
							   const Datum *values, const bool *nulls, OnConflict on_conflict);
extern bool sbmsg_table_delete(Store *store, TableId id, ItemPointerData tid, OnConflict on_conflict);

extern void sbmsg_cursor_open(IndexCursor *cursor, Store *store, IndexId index, Snapshot snapshot);
extern void sbmsg_cursor_restart(IndexCursor *cursor);
extern void sbmsg_cursor_where(IndexCursor *cursor, AttrNumber column, StrategyNumber strategy, int64 value);
extern void sbmsg_cursor_where_text(IndexCursor *cursor, AttrNumber column, const char *value);
extern void sbmsg_cursor_where_text_after(IndexCursor *cursor, AttrNumber column, const char *value);
extern void sbmsg_cursor_position(IndexCursor *cursor);
extern bool sbmsg_cursor_next(IndexCursor *cursor);
extern void sbmsg_cursor_close(IndexCursor *cursor);

extern LOCKTAG sbmsg_key_lock(Store *store, TableId id, int64 number, const char *string);
extern void sbmsg_key_unlock(const LOCKTAG *key);
extern TransactionId sbmsg_dirty_in_progress_xid(Snapshot dirty);

extern int64 sbmsg_index_highest(Store *store, IndexId index, int column);
extern bool sbmsg_index_has_rows(Store *store, IndexId index, Snapshot snapshot);
extern bool sbmsg_store_needs_clean_up(Store *store);
extern Snapshot sbmsg_latest_snapshot(void);
extern TransactionId sbmsg_row_xmin(TupleTableSlot *row);

#endif
