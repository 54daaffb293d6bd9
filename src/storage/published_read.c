/*
 * published_read.c
 *		Reads a topic's log from a position.
 *
 * The scan shows rows in every state.  One that the reader's snapshot sees goes to the visitor, and
 * one that is dead is forgotten.  Any other becomes part of its sender's gap, to which each later
 * read returns first.  A snapshot sees all of a transaction's rows or none, so the first row of a
 * gap tells whether the rest is worth a look.
 */
#include "postgres.h"

#include "access/itup.h"
#include "access/relscan.h"
#include "access/subtrans.h"
#include "access/tableam.h"
#include "access/twophase.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/procarray.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "storage/published_read.h"
#include "storage/range_scan.h"
#include "storage/row_state.h"

/* One call of sbmsg_log_read(). */
typedef struct Reading
{
	LogReader *reader;
	RangeScan scan;
	SnapshotData any_state;
	bool scan_is_open;
	MemoryContext scratch;
	LogRow row; /* the one that the scan stands on */
	int unseen_senders;
} Reading;

typedef enum Sight
{
	ROW_SEEN,
	ROW_UNSEEN, /* a later snapshot may show it */
	ROW_GONE
} Sight;

/* Tells a wake-up that this open transaction is in the way, unless it is our own. */
void
sbmsg_log_note_open_transaction(TransactionId xid, NextWakeup *wakeup)
{
	if (wakeup == NULL || TransactionIdIsCurrentTransactionId(xid))
		return;
	wakeup->blocked = true;

	/* A transaction that runs in no process has been prepared. */
	wakeup->prepared =
		wakeup->prepared || BackendXidGetPid(SubTransGetTopmostTransaction(xid)) == 0;
}

/* Moves the scan to the rows between two numbers.  A standby only reads, so it needs no gaps. */
static void
begin_range(Reading *reading, int64 first, int64 last)
{
	LogReader *reader = reading->reader;

	if (!reading->scan_is_open)
	{
		InitNonVacuumableSnapshot(reading->any_state, GlobalVisTestFor(sbmsg_store_table(
														  reader->store, TABLE_PUBLISHED)));
		sbmsg_range_scan_open(&reading->scan, reader->store, INDEX_PUBLISHED_NUMBER, 1,
							  RecoveryInProgress() ? GetActiveSnapshot() : &reading->any_state,
							  &reader->budget);
		sbmsg_range_scan_within(&reading->scan, MailboxOf(reader->topic, SUBQUEUE_MAIN));
		reading->scratch =
			AllocSetContextCreate(CurrentMemoryContext, "sbmsg log row", ALLOCSET_DEFAULT_SIZES);
		reading->scan_is_open = true;
	}
	sbmsg_range_scan_begin(&reading->scan, (KeyRange){{first}, {last}});
}

static bool
next_row(Reading *reading)
{
	if (!sbmsg_range_scan_next(&reading->scan))
		return false;
	sbmsg_log_row_read(reading->scan.cursor.row, &reading->row);
	return true;
}

static Sight
sight_of_row(Reading *reading)
{
	IndexCursor *cursor = &reading->scan.cursor;
	RowState state;

	if (table_tuple_satisfies_snapshot(cursor->table, cursor->row, GetActiveSnapshot()))
		return ROW_SEEN;
	state = sbmsg_row_state(cursor->row);
	return sbmsg_row_is_dead(state) || TransactionIdIsCurrentTransactionId(state.deleter)
			   ? ROW_GONE
			   : ROW_UNSEEN;
}

/* Is called for the first unseen row of each sender. */
static void
note_unseen_sender(Reading *reading)
{
	NextWakeup *wakeup = reading->reader->wakeup;
	RowState state;

	reading->unseen_senders++;
	if (wakeup == NULL || reading->row.message.is_own)
		return;
	state = sbmsg_row_state(reading->scan.cursor.row);
	if (state.fate == HEAPTUPLE_INSERT_IN_PROGRESS)
		sbmsg_log_note_open_transaction(state.xmin, wakeup);
	else
		wakeup->due = Min(wakeup->due, reading->reader->store->now);
}

/* Shows the visitor a row.  One left half done is recorded apart, and counts as passed. */
static LogVerdict
visit_row(Reading *reading, CopySet copies_done)
{
	LogReader *reader = reading->reader;
	int64 number = reading->row.message.sequence_number;
	MemoryContext caller = MemoryContextSwitchTo(reading->scratch);
	LogVerdict verdict;

	reader->copies_done = copies_done;
	verdict = reader->visit(reader, &reading->row);
	MemoryContextSwitchTo(caller);
	if (verdict == LOG_STOP && reader->copies_done.count > 0)
	{
		/* The visitor's set is in the memory that we are about to reset. */
		reader->position.unfinished = number;
		reader->position.copies_done = sbmsg_copy_set_add(reader->copies_done, NULL, 0);
		verdict = LOG_PASS_AND_STOP;
	}
	MemoryContextReset(reading->scratch);
	return verdict;
}

/* Returns false if the read must end here, and says why. */
static bool
read_unfinished_row(Reading *reading, LogEnd *end)
{
	LogPosition *position = &reading->reader->position;
	CopySet copies_done = position->copies_done;
	Sight sight;

	begin_range(reading, position->unfinished, position->unfinished);
	sight = next_row(reading) ? sight_of_row(reading) : ROW_GONE;

	/* No other row may come between the copies of one, so an old snapshot gets nothing. */
	if (sight == ROW_UNSEEN)
	{
		note_unseen_sender(reading);
		*end = LOG_EXHAUSTED;
		return false;
	}
	sbmsg_log_position_finish_row(position);
	*end = LOG_STOPPED;
	return sight == ROW_GONE || visit_row(reading, copies_done) == LOG_PASS;
}

/*
 * Counts the rows below a number as read, in those gaps whose senders are not known to be unseen.
 * Returns the lowest number that is left in them, or PG_INT64_MAX.
 */
static int64
advance_gaps(LogPosition *position, const bool *is_unseen, int64 number)
{
	int64 lowest = PG_INT64_MAX;

	for (int i = 0; i < position->gap_count; i++)
	{
		LogGap *gap = &position->gaps[i];

		if (is_unseen[i])
			continue;
		gap->first = Max(gap->first, number);
		if (gap->first <= gap->last)
			lowest = Min(lowest, gap->first);
	}
	return lowest;
}

/*
 * Reads the rows of all the gaps in one order, since a sender may have waited for another that
 * committed in between its sends.  Returns LOG_EXHAUSTED if the read can go on.
 */
static LogEnd
read_gaps(Reading *reading)
{
	LogPosition *position = &reading->reader->position;
	bool *is_unseen = palloc0(position->gap_count * sizeof(bool));
	int64 scanned_to = -1; /* the number that the scan comes to next */
	int64 from = 0;
	LogEnd end = LOG_EXHAUSTED;

	while ((from = advance_gaps(position, is_unseen, from)) != PG_INT64_MAX && end == LOG_EXHAUSTED)
	{
		const LogGap *gap;
		int64 number;
		Sight sight;
		LogVerdict verdict = LOG_PASS;

		if (from != scanned_to)
			begin_range(reading, from, position->next - 1);
		if (!next_row(reading))
		{
			from = reading->scan.is_finished ? position->next : reading->scan.key.major;
			end = reading->scan.is_finished ? LOG_EXHAUSTED : LOG_OUT_OF_BUDGET;
			continue;
		}
		number = reading->row.message.sequence_number;
		gap = sbmsg_log_position_gap(position, reading->row.sender);
		sight = gap == NULL || is_unseen[gap - position->gaps] || number < gap->first ||
						number > gap->last
					? ROW_GONE
					: sight_of_row(reading);
		if (sight == ROW_UNSEEN)
		{
			advance_gaps(position, is_unseen, number);
			is_unseen[gap - position->gaps] = true;
			note_unseen_sender(reading);
		}
		else if (sight == ROW_SEEN)
			verdict = visit_row(reading, (CopySet){0});
		from = scanned_to = verdict == LOG_STOP ? number : number + 1;
		if (verdict != LOG_PASS)
			end = LOG_STOPPED;
	}
	sbmsg_log_position_drop_empty_gaps(position);
	pfree(is_unseen);
	return end;
}

/*
 * A sender whose row precedes one that the snapshot sees was open when that was taken.  So after
 * more unseen senders than can be open at once, the snapshot sees nobody else's row.
 */
static bool
snapshot_is_outrun(const Reading *reading)
{
	return reading->unseen_senders > MaxBackends + max_prepared_xacts;
}

/* Reads the rows that the position has never come to.  Each gap's sender is unseen by now. */
static LogEnd
read_tail(Reading *reading)
{
	LogReader *reader = reading->reader;
	LogPosition *position = &reader->position;

	/* A scan could pass over a row that is added to a page behind it, so its end is fixed first. */
	int64 last = sbmsg_log_last_number(reader->store, reader->topic, position->next);

	if (last == 0)
		return LOG_EXHAUSTED;
	begin_range(reading, position->next, last);
	while (next_row(reading))
	{
		int64 number = reading->row.message.sequence_number;
		Sight sight = sight_of_row(reading);
		LogVerdict verdict = sight == ROW_SEEN ? visit_row(reading, (CopySet){0}) : LOG_PASS;

		if (sight == ROW_UNSEEN)
		{
			if (sbmsg_log_position_gap(position, reading->row.sender) == NULL)
				note_unseen_sender(reading);
			if (snapshot_is_outrun(reading))
				return LOG_EXHAUSTED;
			sbmsg_log_position_add_gap(position, (LogGap){reading->row.sender, number, number});
		}
		position->next = verdict == LOG_STOP ? number : number + 1;
		if (verdict != LOG_PASS)
			return LOG_STOPPED;
	}
	position->next = reading->scan.is_finished ? last + 1 : reading->scan.key.major;
	return reading->scan.is_finished ? LOG_EXHAUSTED : LOG_OUT_OF_BUDGET;
}

/*
 * Shows the visitor, in order, the rows that the position is before and the active snapshot sees,
 * and advances the position.  It takes no lock and never waits.  The position's gaps must be in the
 * current memory context, or one that outlasts it.
 */
LogEnd
sbmsg_log_read(LogReader *reader)
{
	Reading reading;
	LogEnd end = LOG_EXHAUSTED;

	Assert(ActiveSnapshotSet());
	reading.reader = reader;
	reading.scan_is_open = false;
	reading.unseen_senders = 0;
	if (reader->position.unfinished == 0 || read_unfinished_row(&reading, &end))
	{
		end = reader->position.gap_count > 0 ? read_gaps(&reading) : LOG_EXHAUSTED;
		if (end == LOG_EXHAUSTED)
			end = read_tail(&reading);
	}
	if (end == LOG_OUT_OF_BUDGET)
		reader->resume_at = reading.scan.key.major;
	if (reading.scan_is_open)
	{
		sbmsg_range_scan_close(&reading.scan);
		MemoryContextDelete(reading.scratch);
	}
	return end;
}

/*
 * Returns the number of a log's last row, whatever has become of it, or zero if there is none from
 * that number on.
 */
int64
sbmsg_log_last_number(Store *store, EntityId topic, int64 from)
{
	IndexCursor cursor;
	int64 last = 0;
	bool is_null;

	sbmsg_cursor_open(&cursor, store, INDEX_PUBLISHED_NUMBER, SnapshotAny);
	cursor.reads_index_tuples = true;
	sbmsg_cursor_where(&cursor, 1, BTEqualStrategyNumber, MailboxOf(topic, SUBQUEUE_MAIN));
	sbmsg_cursor_where(&cursor, 2, BTGreaterEqualStrategyNumber, from);
	sbmsg_cursor_position(&cursor);
	if (index_getnext_tid(cursor.scan, BackwardScanDirection) != NULL)
		last = DatumGetInt64(
			index_getattr(cursor.scan->xs_itup, 2, cursor.scan->xs_itupdesc, &is_null));
	sbmsg_cursor_close(&cursor);
	return last;
}
