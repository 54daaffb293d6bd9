/*
 * table.h
 *		The store: the extension's tables, as one call has them open.
 *
 * Rows are read and written through the access methods.  No SQL is run, so nothing depends on
 * privileges, search_path or planner statistics, and no code of the caller's is reached.
 */
#ifndef SBMSG_STORAGE_TABLE_H
#define SBMSG_STORAGE_TABLE_H

#include "access/genam.h"
#include "executor/tuptable.h"
#include "storage/lock.h"
#include "utils/rel.h"

#include "clock.h"
#include "storage/catalog.h"
#include "storage/table_id.h"

#define MAX_SCAN_KEYS 5

/* One table of a store.  It is opened on first need. */
typedef struct OpenTable
{
	Relation relation;
	const struct ColumnMap *columns;
	bool written;
	struct Writer *writer; /* made by the first insert or update */
} OpenTable;

typedef struct Store
{
	MemoryContext context;
	LOCKMODE lock_mode;
	TimestampTz now; /* as of opening */
	bool may_sleep;	 /* the call may go on to wait, with its writes uncommitted */
	bool is_task;	 /* it is the worker's, for an entity: short, and never waiting for a caller */
	int64 inserted;
	int64 insert_limit;		/* past which maintenance is put off; zero for none */
	List *recounted;		/* the entities whose size this call has counted */
	bool has_counted_slice; /* of a large one; see stats/quota.c */
	List *gathered;			/* rows that have yet to be inserted; see sbmsg_message_gather() */
	List *appended;			/* the same for the logs of topics; see sbmsg_log_append() */

	/* The rest is for this folder alone. */
	void (*write_gathered)(struct Store *store);
	struct FinishedRows *finished; /* yet to be inserted; see finished.c */
	struct BodyAccess *bodies;	   /* made on first need; see body.c */
	void (*end_bodies)(struct Store *store);
	bool must_flush; /* the commit must wait for the disk; see call.c */
	OpenTable tables[NUM_TABLES];
} Store;

/* A scan of one index.  It is here so that named scans can embed it; see cursor.h. */
typedef struct IndexCursor
{
	Store *store;
	Relation table;
	const struct ColumnMap *columns;
	Relation index;
	Snapshot snapshot;
	bool filters_rows; /* the scan runs under "unfiltered" instead; see sbmsg_cursor_open() */
	SnapshotData unfiltered;
	IndexScanDesc scan;
	TupleTableSlot *row;
	ScanKeyData keys[MAX_SCAN_KEYS];
	int key_count;
	ScanKeyData pair[2];	 /* the parts of a condition on two columns together */
	bool reads_index_tuples; /* false, unless set before the first fetch */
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
extern void sbmsg_store_require_flush(Store *store);

extern Snapshot sbmsg_store_latest_snapshot(void);

#endif
