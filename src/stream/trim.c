/*
 * trim.c
 *		Deletes the rows of a topic's log that nobody needs any more.
 *
 * The worker reads the log as a stream would, from two positions of the topic's own.  The first
 * follows the slowest stream.  It releases each row from the quota, and deletes it unless the topic
 * retains it.  The second follows the first, and deletes the retained rows as their time ends.  So
 * neither reads a row twice, however many dead ones a held snapshot keeps.  A row that expires out
 * of turn is found by the expiry index.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "routing/topic.h"
#include "schedule/kind.h"
#include "stats/counts.h"
#include "storage/cache.h"
#include "storage/message.h"
#include "storage/position.h"
#include "storage/published_read.h"
#include "storage/published_scan.h"
#include "stream/activity.h"
#include "stream/trim.h"

/* A row of the log has no lanes or counts to tell, so deleting it takes as long as two reads. */
#define DELETE_COST 2

typedef struct Trim
{
	Store *store;
	const Entity *topic;
	int *budget;
	LogPosition slowest; /* is before every row that a subscription has yet to read */
	PositionRow releasing;
	PositionRow trimming;

	NextWakeup wakeup;
	bool must_retry;
	bool has_more;
	bool has_kept_row; /* the first position has passed one that is retained */
	int64 released_bytes;
	int64 expired;
} Trim;

/* Returns when the topic stops retaining the row, which may be long past. */
static TimestampTz
retained_until(const Trim *trim, const LogRow *row)
{
	return row->retained_at == NEVER || trim->topic->retain == 0
			   ? DT_NOBEGIN
			   : row->retained_at + trim->topic->retain;
}

static bool
is_unread(const LogPosition *position, const LogRow *row)
{
	return sbmsg_log_position_is_before(position, row->message.sequence_number, row->sender);
}

static bool
is_needed(const Trim *trim, const LogRow *row)
{
	return is_unread(&trim->slowest, row) && row->message.expires_at > trim->store->now;
}

static bool
delete_row(Trim *trim, const LogRow *row, int *budget)
{
	bool is_deleted = sbmsg_log_delete(trim->store, row);

	*budget -= DELETE_COST;
	trim->must_retry |= !is_deleted;
	return is_deleted;
}

static void
release_row(Trim *trim, const LogRow *row)
{
	if (!row->is_for_streams)
		return;
	trim->released_bytes += row->message.size;
	trim->expired += is_unread(&trim->slowest, row);
}

/* A LogVisitor, for the first position. */
static LogVerdict
release_if_read(LogReader *reader, LogRow *row)
{
	Trim *trim = reader->state;

	if (is_needed(trim, row))
		return LOG_STOP;
	if (retained_until(trim, row) > trim->store->now)
		trim->has_kept_row = true;
	else if (!delete_row(trim, row, &reader->budget))
		return LOG_STOP;
	release_row(trim, row);
	return LOG_PASS;
}

/* A LogVisitor, for the second.  A stream that has been moved back may need a released row. */
static LogVerdict
delete_if_old(LogReader *reader, LogRow *row)
{
	Trim *trim = reader->state;

	if (is_unread(&trim->releasing.position, row))
		return LOG_STOP;
	if (retained_until(trim, row) > trim->store->now)
	{
		trim->wakeup.due = Min(trim->wakeup.due, retained_until(trim, row));
		return LOG_STOP;
	}
	if (is_needed(trim, row))
	{
		trim->wakeup.due = Min(trim->wakeup.due, row->message.expires_at);
		return LOG_STOP;
	}
	return delete_row(trim, row, &reader->budget) ? LOG_PASS : LOG_STOP;
}

/* An ExpiredRowVisitor.  A row that is retained is left to the two positions. */
static void
delete_if_not_retained(const LogRow *row, void *argument)
{
	Trim *trim = argument;

	if (retained_until(trim, row) <= trim->store->now && delete_row(trim, row, trim->budget) &&
		is_unread(&trim->releasing.position, row))
		release_row(trim, row);
}

/* Only the worker writes a topic's own positions, so anybody in our way is using plain SQL. */
static void
move_to(Trim *trim, PositionRow *row, LogPosition position)
{
	if (sbmsg_log_position_equal(&row->position, &position))
		return;
	row->position = position;
	if (!sbmsg_position_write(trim->store, row, ON_CONFLICT_SKIP))
		ereport(ERROR,
				(errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				 errmsg("could not trim topic \"%s\": another transaction has locked its position", trim->topic->path)));
}

/* Each pass has a budget of its own, so that none starves another. */
static void
read_from(Trim *trim, PositionRow *row, LogVisitor visit)
{
	LogReader reader = {
		trim->store,   trim->topic->id, sbmsg_log_position_copy(&row->position), visit, trim,
		*trim->budget, &trim->wakeup};

	/* A later snapshot could show rows of a longer "retain".  Ours must show our own deletions. */
	CommandCounterIncrement();
	PushCopiedSnapshot(GetActiveSnapshot());
	UpdateActiveSnapshotCommandId();
	trim->has_more |= sbmsg_log_read(&reader) == LOG_OUT_OF_BUDGET;
	move_to(trim, row, reader.position);
	PopActiveSnapshot();
}

/*
 * Reads all the positions, and deletes those of dropped subscriptions.  Returns false if a stream
 * has none, which is so only in the middle of a restore.
 */
static bool
read_positions(Trim *trim)
{
	Store *store = trim->store;
	EntityId topic = trim->topic->id;
	List *rows = sbmsg_position_list(store, topic, sbmsg_store_latest_snapshot());
	int streams = 0;
	ListCell *cell;

	trim->slowest = sbmsg_position_slowest(store, topic, rows);
	trim->releasing = (PositionRow){topic, RELEASING_READER(topic)};
	trim->trimming = (PositionRow){topic, TRIMMING_READER(topic)};
	foreach(cell, rows)
	{
		const PositionRow *row = lfirst(cell);
		const Entity *reader = sbmsg_cache_entity_by_id(store, MailboxEntity(row->reader));

		if (row->reader == trim->releasing.reader)
			trim->releasing = *row;
		else if (row->reader == trim->trimming.reader)
			trim->trimming = *row;
		else if (reader == NULL)
			trim->must_retry |= !sbmsg_position_delete(store, row);
		else
			streams += reader->is_stream;
		if (TransactionIdIsValid(row->holder))
			sbmsg_log_note_open_transaction(row->holder, &trim->wakeup);
	}
	return streams >= sbmsg_topic_compiled(store, trim->topic)->stream_count;
}

static void
trim_log(Trim *trim, ExpiryProgress *progress)
{
	bool were_level = sbmsg_log_position_equal(&trim->releasing.position, &trim->trimming.position);
	TaskResult expiry;

	read_from(trim, &trim->releasing, release_if_read);
	if (were_level && !trim->has_kept_row)
		move_to(trim, &trim->trimming, trim->releasing.position);
	else
		read_from(trim, &trim->trimming, delete_if_old);

	expiry = sbmsg_log_visit_expired(trim->store, trim->topic->id, progress, delete_if_not_retained,
									 trim, trim->budget);
	trim->has_more |= expiry.outcome == TASK_MORE;
	trim->wakeup.due = Min(trim->wakeup.due, expiry.due);

	if (trim->released_bytes > 0)
		sbmsg_message_report_resized(trim->topic, -trim->released_bytes);
	if (trim->expired > 0)
		sbmsg_counts_add(trim->topic->id, TOTAL_EXPIRED, trim->expired);
}

/* Most topics have never had a log, and must not have their rules compiled for its sake. */
static bool
has_log(Store *store, EntityId topic)
{
	return sbmsg_log_last_number(store, topic, 0) != 0 ||
		   sbmsg_position_list(store, topic, sbmsg_store_latest_snapshot()) != NIL;
}

/*
 * A task: trims a topic's log, if that is due or is forced.  Force it if the topic may have
 * changed, or the last task has failed.  It keeps its own position.  The caller must have confirmed
 * the topic's settings after it took the active snapshot.
 */
TaskResult
sbmsg_stream_trim(Store *store, const Entity *topic, bool is_forced, int *budget)
{
	Trim trim = {store, topic, budget, .wakeup = NO_WAKEUP};
	ExpiryProgress expiry;
	TimestampTz due;

	if (!sbmsg_stream_take_trim(topic->id, store->now, is_forced, &expiry, &due))
		return sbmsg_task_done(due);
	if (!is_forced || has_log(store, topic->id))
	{
		if (sbmsg_position_try_lock_to_trim(store, topic->id) && read_positions(&trim))
			trim_log(&trim, &expiry);
		else
			trim.must_retry = true;
	}

	/* An open transaction calls us as it commits, unless it is prepared. */
	due = Max(trim.wakeup.due, store->now + TASK_LAZY_DELAY);
	if (trim.must_retry || trim.wakeup.prepared)
		due = Min(due, store->now + TASK_BLOCKED_DELAY);
	due = sbmsg_stream_next_trim(topic->id, expiry, trim.has_more ? AT_ONCE : due);
	return trim.has_more ? sbmsg_task_more() : sbmsg_task_done(due);
}
