/*
 * lane_scan.c
 *		Scans key ranges of one mailbox, in the order of one of the message table's indexes.
 *
 * An ordinary index scan passes any number of dead entries within one fetch.  Sweeps and the audit
 * must bound their work and know how far they have come, so this scan reports each dead entry with
 * its key.  Only entries that an earlier scan has marked as killed are passed unseen, which costs
 * one page for some hundreds of them and no access to the table.
 */
#include "postgres.h"

#include "access/itup.h"
#include "access/relscan.h"
#include "access/tableam.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "storage/cursor.h"
#include "storage/lane_scan.h"
#include "storage/message_row.h"

/* Each index begins with the mailbox, and ends with the sequence number. */
#define MAILBOX_COLUMN 1
#define TIME_COLUMN 2
#define SESSION_ID_COLUMN 2
#define SESSION_LOCK_COLUMN 3

static const struct
{
	IndexId index;
	AttrNumber number_column;
	bool has_time;
} orders[] = {
	[ORDER_BY_NUMBER] = {INDEX_MESSAGE_NUMBER, 2, false},
	[ORDER_BY_NUMBER_IN_SESSION] = {INDEX_MESSAGE_SESSION, 4, false},
	[ORDER_BY_TIMER] = {INDEX_MESSAGE_TIMER, 3, true},
	[ORDER_BY_EXPIRY] = {INDEX_MESSAGE_EXPIRY, 3, true},
};

/*
 * Opens a scan, which must then be given a range.  Only ORDER_BY_NUMBER_IN_SESSION has a session.
 */
void
sbmsg_lane_scan_open(LaneScan *scan, Store *store, LaneOrder order, MailboxId mailbox,
					 const text *session_id)
{
	Assert((order == ORDER_BY_NUMBER_IN_SESSION) == (session_id != NULL));
	sbmsg_cursor_open(&scan->cursor, store, orders[order].index,
					  sbmsg_row_any_state_snapshot(store, &scan->any_state));
	scan->order = order;
	scan->mailbox = mailbox;
	scan->session_id = session_id != NULL ? text_to_cstring(session_id) : NULL;
	scan->has_rest = false;
}

static void
restart_in_mailbox(LaneScan *scan)
{
	sbmsg_cursor_restart(&scan->cursor);
	sbmsg_cursor_where(&scan->cursor, MAILBOX_COLUMN, BTEqualStrategyNumber, scan->mailbox);
	if (scan->session_id != NULL)
	{
		sbmsg_cursor_where_text(&scan->cursor, SESSION_ID_COLUMN, scan->session_id);
		sbmsg_cursor_where(&scan->cursor, SESSION_LOCK_COLUMN, BTEqualStrategyNumber, 0);
	}
}

/* Starts the scan of the index, once all of its conditions have been given. */
static void
start(LaneScan *scan, bool shows_killed_entries)
{
	IndexCursor *cursor = &scan->cursor;

	sbmsg_cursor_position(cursor);
	cursor->scan->ignore_killed_tuples = !shows_killed_entries;

	/* A B-tree makes room for copies of its entries only when it is positioned. */
	if (!cursor->scan->xs_want_itup)
	{
		MemoryContext caller = MemoryContextSwitchTo(cursor->row->tts_mcxt);

		cursor->scan->xs_want_itup = true;
		sbmsg_cursor_position(cursor);
		MemoryContextSwitchTo(caller);
	}
}

/*
 * Moves the scan to the keys from "lo" to "hi", both inclusive.
 *
 * Both bounds go to the index, or it would pass any number of killed entries beyond the range.  A
 * million rows may share one time, so a time of which the range covers only some numbers gets a
 * scan of the index to itself.  A range thus takes up to three scans, of which this starts the
 * first.
 */
void
sbmsg_lane_scan_seek(LaneScan *scan, LaneKey lo, LaneKey hi)
{
	IndexCursor *cursor = &scan->cursor;
	AttrNumber number_column = orders[scan->order].number_column;
	bool has_time = orders[scan->order].has_time;
	LaneKey end = hi;

	Assert(!sbmsg_key_precedes(hi, lo));
	Assert(has_time || (lo.time == 0 && hi.time == 0));

	restart_in_mailbox(scan);
	if (lo.time != hi.time && lo.number == PG_INT64_MIN)
	{
		if (hi.number != PG_INT64_MAX)
			end = (LaneKey){hi.time - 1, PG_INT64_MAX};
		sbmsg_cursor_where(cursor, TIME_COLUMN, BTGreaterEqualStrategyNumber, lo.time);
		sbmsg_cursor_where(cursor, TIME_COLUMN, BTLessEqualStrategyNumber, end.time);
	}
	else
	{
		if (lo.time != hi.time)
			end = (LaneKey){lo.time, PG_INT64_MAX};
		if (has_time)
			sbmsg_cursor_where(cursor, TIME_COLUMN, BTEqualStrategyNumber, lo.time);
		sbmsg_cursor_where(cursor, number_column, BTGreaterEqualStrategyNumber, lo.number);
		sbmsg_cursor_where(cursor, number_column, BTLessEqualStrategyNumber, end.number);
	}
	scan->has_rest = sbmsg_key_precedes(end, hi);
	scan->rest_lo = sbmsg_key_next(end);
	scan->rest_hi = hi;
	start(scan, false);
}

/* Moves to the next index entry of the range.  Returns false if there is none. */
static bool
next_entry(LaneScan *scan)
{
	IndexCursor *cursor = &scan->cursor;

	CHECK_FOR_INTERRUPTS();
	while (index_getnext_tid(cursor->scan, cursor->direction) == NULL)
	{
		if (!scan->has_rest)
			return false;
		sbmsg_lane_scan_seek(scan, scan->rest_lo, scan->rest_hi);
	}
	return true;
}

static int64
entry_column(const LaneScan *scan, AttrNumber column)
{
	IndexScanDesc index_scan = scan->cursor.scan;
	bool is_null;

	return DatumGetInt64(
		index_getattr(index_scan->xs_itup, column, index_scan->xs_itupdesc, &is_null));
}

static LaneKey
entry_key(const LaneScan *scan)
{
	return (LaneKey){orders[scan->order].has_time ? entry_column(scan, TIME_COLUMN) : 0,
					 entry_column(scan, orders[scan->order].number_column)};
}

static LaneScanItem
fetch_item(LaneScan *scan)
{
	IndexCursor *cursor = &scan->cursor;

	/* All the versions in one chain of HOT updates share an index entry. */
	if (cursor->scan->xs_heap_continue && index_fetch_heap(cursor->scan, cursor->row))
		return LANE_SCAN_ROW;
	if (!next_entry(scan))
		return LANE_SCAN_END;
	return index_fetch_heap(cursor->scan, cursor->row) ? LANE_SCAN_ROW : LANE_SCAN_DEAD_ENTRY;
}

/*
 * Fetches the next item of the range, with its key, and with its message if it is a row.  Items of
 * one key come together, but in no certain order.  The message points into a buffer, which stays
 * pinned until the next fetch.
 */
LaneScanItem
sbmsg_lane_scan_next(LaneScan *scan, LaneKey *key, Message *message)
{
	IndexCursor *cursor = &scan->cursor;
	MemoryContext caller;
	LaneScanItem item;

	Assert(cursor->positioned);

	/* The index allocates as it goes, and callers reset their contexts between rows. */
	caller = MemoryContextSwitchTo(cursor->row->tts_mcxt);
	item = fetch_item(scan);
	MemoryContextSwitchTo(caller);

	if (item != LANE_SCAN_END)
		*key = entry_key(scan);
	if (item == LANE_SCAN_ROW)
	{
		sbmsg_columns_read(cursor->columns, cursor->row);
		sbmsg_message_row_read(cursor->row, message);
	}
	return item;
}

/* Has the scan leave out the versions that HOT updates have made of the row just fetched. */
void
sbmsg_lane_scan_skip_newer_versions(LaneScan *scan)
{
	scan->cursor.scan->xs_heap_continue = false;
}

/* Returns what has really become of the row just fetched.  There must be an active snapshot. */
RowState
sbmsg_lane_scan_row_state(const LaneScan *scan)
{
	return sbmsg_row_state(scan->cursor.row);
}

/* Does the snapshot show the row just fetched? */
bool
sbmsg_lane_scan_row_is_visible(const LaneScan *scan, Snapshot snapshot)
{
	return table_tuple_satisfies_snapshot(scan->cursor.table, scan->cursor.row, snapshot);
}

static bool
entry_has_live_row(IndexCursor *cursor)
{
	while (index_fetch_heap(cursor->scan, cursor->row))
	{
		if (!sbmsg_row_is_dead(sbmsg_row_state(cursor->row)))
			return true;
		if (!cursor->scan->xs_heap_continue)
			break;
	}
	return false;
}

/*
 * In an order by time, returns a time such that every row between "after" and it, both exclusive,
 * is dead.  That is the time of the next row that is not dead, or NEVER, unless more than
 * "max_entries" come first; killed entries count too.  The scan needs a new range afterwards.
 */
TimestampTz
sbmsg_lane_scan_next_time(LaneScan *scan, TimestampTz after, int max_entries)
{
	TimestampTz time = NEVER;

	Assert(orders[scan->order].has_time && max_entries > 0);
	restart_in_mailbox(scan);
	sbmsg_cursor_where(&scan->cursor, TIME_COLUMN, BTGreaterStrategyNumber, after);
	scan->has_rest = false;
	start(scan, true);

	for (int passed = 0; passed < max_entries; passed++)
	{
		if (!next_entry(scan))
			return NEVER;
		time = entry_column(scan, TIME_COLUMN);
		if (entry_has_live_row(&scan->cursor))
			break;
	}
	return time;
}

/* Ends a scan.  The last message that it fetched is not good afterwards. */
void
sbmsg_lane_scan_close(LaneScan *scan)
{
	sbmsg_cursor_close(&scan->cursor);
}

/*
 * Returns the highest sequence number in a mailbox, of a row in any state, or zero if there is
 * none.
 */
int64
sbmsg_lane_scan_last_number(Store *store, MailboxId mailbox)
{
	LaneScan scan;
	int64 number;

	sbmsg_lane_scan_open(&scan, store, ORDER_BY_NUMBER, mailbox, NULL);
	scan.cursor.direction = BackwardScanDirection;
	restart_in_mailbox(&scan);
	start(&scan, true);
	number = next_entry(&scan) ? entry_key(&scan).number : 0;
	sbmsg_lane_scan_close(&scan);
	return number;
}
