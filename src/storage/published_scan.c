/*
 * published_scan.c
 *		The scans of a topic's log that go by no position.
 *
 * They show what is committed and what is being written.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "utils/snapmgr.h"

#include "storage/published_read.h"
#include "storage/published_scan.h"
#include "storage/range_scan.h"
#include "storage/row_state.h"

static void
begin_by_number(RangeScan *scan, Store *store, EntityId topic, int64 from, int *budget)
{
	sbmsg_range_scan_open(scan, store, INDEX_PUBLISHED_NUMBER, 1, NULL, budget);
	sbmsg_range_scan_within(scan, MailboxOf(topic, SUBQUEUE_MAIN));
	sbmsg_range_scan_begin(scan, (KeyRange){{from}, HIGHEST_KEY});
}

static bool
next_row(RangeScan *scan, LogRow *row)
{
	if (!sbmsg_range_scan_next(scan))
		return false;
	sbmsg_log_row_read(scan->cursor.row, row);
	return true;
}

static bool
is_being_written(RangeScan *scan)
{
	return TransactionIdIsValid(sbmsg_row_in_progress_xid(&scan->dirty));
}

/*
 * Shows the visitor the expired rows that the active snapshot sees, and advances the progress.
 * Returns when the next call is due.  A pass that has ended, in however many calls, is followed by
 * one from the first row that it could not see.
 */
TaskResult
sbmsg_log_visit_expired(Store *store, EntityId topic, ExpiryProgress *progress,
						ExpiredRowVisitor visit, void *argument, int *budget)
{
	IndexKey *from = &progress->from;
	bool is_finished;
	RangeScan scan;
	LogRow row;

	if (from->major > store->now)
		return sbmsg_task_done(from->major);
	sbmsg_range_scan_open(&scan, store, INDEX_PUBLISHED_EXPIRY, 2, NULL, budget);
	sbmsg_range_scan_within(&scan, MailboxOf(topic, SUBQUEUE_MAIN));
	sbmsg_range_scan_begin(&scan, (KeyRange){*from, {store->now, PG_INT64_MAX}});
	while (next_row(&scan, &row))
	{
		if (!is_being_written(&scan) &&
			table_tuple_satisfies_snapshot(scan.cursor.table, scan.cursor.row, GetActiveSnapshot()))
			visit(&row, argument);
		else if (sbmsg_index_key_precedes(scan.key, progress->first_open))
			progress->first_open = scan.key;
	}
	is_finished = scan.is_finished;
	*from = is_finished ? progress->first_open : scan.key;
	if (is_finished)
		progress->first_open = HIGHEST_KEY;
	if (from->major == NEVER &&
		!sbmsg_range_scan_peek(&scan, (IndexKey){store->now + 1, PG_INT64_MIN}, from))
		*from = HIGHEST_KEY;
	sbmsg_range_scan_close(&scan);

	if (!is_finished)
		return sbmsg_task_more();
	return from->major > store->now ? sbmsg_task_done(from->major)
									: sbmsg_task_blocked(store->now + TASK_BLOCKED_DELAY);
}

/*
 * Returns the number of the first row, from that number on, that was enqueued at or after a time.
 * Returns zero if there is none.  Times need not rise with the numbers, since each is that of its
 * call, so this reads every row before it.
 */
int64
sbmsg_log_first_since(Store *store, EntityId topic, int64 from, TimestampTz since)
{
	int budget = NO_LOG_BUDGET;
	int64 number = 0;
	RangeScan scan;
	LogRow row;

	begin_by_number(&scan, store, topic, from, &budget);
	while (number == 0 && next_row(&scan, &row))
	{
		if (row.message.enqueued_at >= since)
			number = row.message.sequence_number;
		budget = NO_LOG_BUDGET;
	}
	sbmsg_range_scan_close(&scan);
	return number;
}

/*
 * Looks for a row that an open transaction has added, from that number on.  Returns true if there
 * is none.  Otherwise it has set "found", or has run out of budget and says where to go on.
 */
bool
sbmsg_log_find_open_sender(Store *store, EntityId topic, int64 *from, bool *found, int *budget)
{
	RangeScan scan;

	begin_by_number(&scan, store, topic, *from, budget);
	*found = false;
	while (!*found && sbmsg_range_scan_next(&scan))
		*found = TransactionIdIsValid(scan.dirty.xmin);
	*from = scan.key.major;
	sbmsg_range_scan_close(&scan);
	return scan.is_finished;
}

/*
 * Deletes the log of a dropped topic from that number on, but for the rows that open transactions
 * are writing.  Returns false if the budget ran out first, and says where to go on.
 */
bool
sbmsg_log_purge(Store *store, EntityId topic, int64 *from, bool *has_skipped, int *budget)
{
	RangeScan scan;
	LogRow row;

	begin_by_number(&scan, store, topic, *from, budget);
	while (next_row(&scan, &row))
	{
		*has_skipped |= is_being_written(&scan) || !sbmsg_log_delete(store, &row);
		*budget -= TASK_WRITE_COST;
	}
	*from = scan.key.major;
	sbmsg_range_scan_close(&scan);
	return scan.is_finished;
}
