/*
 * retained.c
 *		Reads what an entity has retained of some span of time.
 *
 * That is the finished messages of a queue or subscription, and the log of a topic.  Both are
 * indexed by time, but messages finish in any order, so their numbers and places are sorted first.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"
#include "utils/tuplesort.h"

#include "storage/cursor.h"
#include "storage/kept_row.h"
#include "storage/retained.h"

/* The columns of what is sorted. */
enum
{
	SORT_NUMBER,
	SORT_PLACE,
	NUM_SORT_COLUMNS
};

struct RetainedScan
{
	IndexCursor cursor; /* its snapshot keeps each row in its place, even if that is trimmed */
	int first_column;	/* of the kept ones */
	Tuplesortstate *sort;
	TupleTableSlot *entry;
};

static void
begin_sort(RetainedScan *scan)
{
	TupleDesc descriptor = CreateTemplateTupleDesc(NUM_SORT_COLUMNS);

	TupleDescInitEntry(descriptor, SORT_NUMBER + 1, NULL, INT8OID, -1, 0);
	TupleDescInitEntry(descriptor, SORT_PLACE + 1, NULL, TIDOID, -1, 0);
	scan->entry = MakeSingleTupleTableSlot(descriptor, &TTSOpsMinimalTuple);
	scan->sort = tuplesort_begin_heap(descriptor, 1, &(AttrNumber){SORT_NUMBER + 1},
									  &(Oid){Int8LessOperator}, &(Oid){InvalidOid}, &(bool){false},
									  work_mem, NULL, TUPLESORT_NONE);
}

static void
add_to_sort(RetainedScan *scan, TupleTableSlot *row)
{
	TupleTableSlot *entry = ExecClearTuple(scan->entry);

	entry->tts_values[SORT_NUMBER] = row->tts_values[scan->first_column + COL_KEPT_SEQUENCE_NUMBER];
	entry->tts_values[SORT_PLACE] = PointerGetDatum(&row->tts_tid);
	entry->tts_isnull[SORT_NUMBER] = entry->tts_isnull[SORT_PLACE] = false;
	tuplesort_puttupleslot(scan->sort, ExecStoreVirtualTuple(entry));
}

/*
 * Begins a scan of the messages that finished, or were published, from one time on and before
 * another.  It shows those that are committed or our own by now, in the order of their numbers.
 */
RetainedScan *
sbmsg_retained_open(Store *store, const Entity *entity, Subqueue subqueue, TimestampTz since,
					TimestampTz until)
{
	RetainedScan *scan = palloc(sizeof(RetainedScan));
	IndexCursor *cursor = &scan->cursor;
	bool is_log = entity->kind == KIND_TOPIC;

	scan->first_column = is_log ? COL_PUBLISHED_KEPT : COL_FINISHED_KEPT;
	begin_sort(scan);
	sbmsg_cursor_open(cursor, store, is_log ? INDEX_PUBLISHED_TIME : INDEX_FINISHED_TIME,
					  sbmsg_store_latest_snapshot());
	sbmsg_cursor_where(cursor, 1, BTEqualStrategyNumber, MailboxOf(entity->id, subqueue));
	sbmsg_cursor_where(cursor, 2, BTGreaterEqualStrategyNumber,
					   Max(since, sbmsg_retained_since(entity->retain, store->now)));
	sbmsg_cursor_where(cursor, 2, BTLessStrategyNumber, until);
	while (sbmsg_cursor_next(cursor))
		add_to_sort(scan, cursor->row);
	tuplesort_performsort(scan->sort);
	return scan;
}

/*
 * Fetches the next message, or returns false at the end.  Its pointers are good until the next
 * call.
 */
bool
sbmsg_retained_next(RetainedScan *scan, Message *message)
{
	IndexCursor *cursor = &scan->cursor;
	ItemPointerData place;
	bool is_null;

	CHECK_FOR_INTERRUPTS();
	if (!tuplesort_gettupleslot(scan->sort, true, false, scan->entry, NULL))
		return false;
	place = *(ItemPointer) DatumGetPointer(slot_getattr(scan->entry, SORT_PLACE + 1, &is_null));
	if (!table_tuple_fetch_row_version(cursor->table, &place, SnapshotAny, cursor->row))
		elog(ERROR, "could not fetch a retained message again");
	sbmsg_columns_read(cursor->columns, cursor->row);
	sbmsg_kept_row_read(cursor->row, scan->first_column, message);
	return true;
}

/* Ends a scan. */
void
sbmsg_retained_close(RetainedScan *scan)
{
	ExecDropSingleTupleTableSlot(scan->entry);
	tuplesort_end(scan->sort);
	sbmsg_cursor_close(&scan->cursor);
	pfree(scan);
}

/* Has an entity with that "retain" any history, committed or not?  It may have been dropped. */
bool
sbmsg_retained_exists(Store *store, EntityId entity, EntityKind kind, Duration retain)
{
	SnapshotData dirty;
	IndexCursor cursor;
	bool found = false;

	if (retain == 0)
		return false;
	InitDirtySnapshot(dirty);
	sbmsg_cursor_open(&cursor, store,
					  kind == KIND_TOPIC ? INDEX_PUBLISHED_TIME : INDEX_FINISHED_TIME, &dirty);
	for (int subqueue = 0; subqueue < NUM_RECEIVABLE_SUBQUEUES && !found; subqueue++)
	{
		sbmsg_cursor_restart(&cursor);
		sbmsg_cursor_where(&cursor, 1, BTEqualStrategyNumber, MailboxOf(entity, subqueue));
		sbmsg_cursor_where(&cursor, 2, BTGreaterEqualStrategyNumber,
						   sbmsg_retained_since(retain, store->now));
		found = sbmsg_cursor_next(&cursor);
	}
	sbmsg_cursor_close(&cursor);
	return found;
}

/*
 * Returns the lowest number among the rows that a topic has retained from that time on, committed
 * or not, or PG_INT64_MAX if there is none.  A row's time is that of its call, so the earliest row
 * need not have the lowest number.
 */
int64
sbmsg_retained_first_number(Store *store, EntityId topic, TimestampTz since)
{
	int64 lowest = PG_INT64_MAX;
	SnapshotData dirty;
	IndexCursor cursor;

	InitDirtySnapshot(dirty);
	sbmsg_cursor_open(&cursor, store, INDEX_PUBLISHED_TIME, &dirty);
	sbmsg_cursor_where(&cursor, 1, BTEqualStrategyNumber, MailboxOf(topic, SUBQUEUE_MAIN));
	sbmsg_cursor_where(&cursor, 2, BTGreaterEqualStrategyNumber, since);
	while (sbmsg_cursor_next(&cursor))
	{
		Datum number = cursor.row->tts_values[COL_PUBLISHED_KEPT + COL_KEPT_SEQUENCE_NUMBER];

		lowest = Min(lowest, DatumGetInt64(number));
	}
	sbmsg_cursor_close(&cursor);
	return lowest;
}
