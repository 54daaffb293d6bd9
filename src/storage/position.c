/*
 * position.c
 *		The rows that say how far each reader of a topic's log has come.
 *
 * A position is updated by every read, and behind a held snapshot all its versions stay.  So the
 * key ends in a generation, which rises every few updates.  Most updates are still HOT, and a
 * backward scan, like the check of the unique index, meets only the versions of the latest one.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/array.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "storage/cache.h"
#include "storage/cursor.h"
#include "storage/position.h"
#include "storage/published_read.h"
#include "storage/published_scan.h"
#include "storage/row.h"
#include "storage/row_state.h"

#define REVISIONS_PER_GENERATION 16

/* A gap is stored as its three numbers. */
#define NUMBERS_PER_GAP 3

/*
 * The server's lock table is small, and a transaction may seek in any number of topics.  So it
 * locks only the first few against trimming one by one, and the rest by groups.
 */
#define MAX_SINGLE_TRIM_LOCKS 16
#define NUM_TRIM_GROUPS 61

typedef enum TrimLockScope
{
	LOCK_ONE_TOPIC,
	LOCK_GROUP_OF_TOPICS
} TrimLockScope;

StaticAssertDecl(sizeof(LogGap) == NUMBERS_PER_GAP * sizeof(int64), "a gap is its numbers");

/* Copies an array of items, each of so many numbers, and says how many items there are. */
static void *
read_numbers(Datum value, int numbers_per_item, int *items)
{
	ArrayType *array = DatumGetArrayTypeP(value);
	int count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));

	if (ARR_HASNULL(array) || count % numbers_per_item != 0)
		ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED), errmsg("invalid array in the position of a stream")));
	*items = count / numbers_per_item;
	return memcpy(palloc(count * sizeof(int64)), ARR_DATA_PTR(array), count * sizeof(int64));
}

/* Returns NULL for no numbers. */
static ArrayType *
encode_numbers(const int64 *numbers, int count)
{
	Datum *elements;

	if (count == 0)
		return NULL;
	elements = palloc(count * sizeof(Datum));
	for (int i = 0; i < count; i++)
		elements[i] = Int64GetDatum(numbers[i]);
	return construct_array(elements, count, INT8OID, sizeof(int64), FLOAT8PASSBYVAL,
						   TYPALIGN_DOUBLE);
}

static void
read_row(TupleTableSlot *slot, PositionRow *row)
{
	RowImage image = {slot->tts_values, slot->tts_isnull};
	LogPosition *position = &row->position;

	*row = (PositionRow){
		.topic = DatumGetInt64(image.values[COL_POSITION_TOPIC_ID]),
		.reader = DatumGetInt64(image.values[COL_POSITION_READER]),
		.position = {.next = DatumGetInt64(image.values[COL_POSITION_NEXT_NUMBER]),
					 .unfinished = DatumGetInt64(image.values[COL_POSITION_UNFINISHED_NUMBER])},
		.revision = DatumGetInt64(image.values[COL_POSITION_REVISION]),
		.tid = slot->tts_tid,
	};
	if (!image.nulls[COL_POSITION_COPIES_DONE])
		position->copies_done.keys =
			read_numbers(image.values[COL_POSITION_COPIES_DONE], 1, &position->copies_done.count);
	if (!image.nulls[COL_POSITION_GAPS])
		position->gaps =
			read_numbers(image.values[COL_POSITION_GAPS], NUMBERS_PER_GAP, &position->gap_count);
	if (!RecoveryInProgress())
	{
		TransactionId deleter = sbmsg_row_state(slot).deleter;

		if (!TransactionIdIsCurrentTransactionId(deleter))
			row->holder = deleter;
	}
}

/* Finds a topic's position with the highest reader that compares so with the given one. */
static bool
find_last(IndexCursor *cursor, EntityId topic, StrategyNumber strategy, MailboxId reader)
{
	sbmsg_cursor_restart(cursor);
	cursor->direction = BackwardScanDirection;
	sbmsg_cursor_where(cursor, 1, BTEqualStrategyNumber, topic);
	sbmsg_cursor_where(cursor, 2, strategy, reader);
	return sbmsg_cursor_next(cursor);
}

/*
 * Copies a reader's row as an MVCC snapshot sees it.  If there is none, returns false and makes a
 * new one at the start of the log, which the caller may write.  There must be an active snapshot.
 */
bool
sbmsg_position_read(Store *store, EntityId topic, MailboxId reader, Snapshot snapshot,
					PositionRow *row)
{
	IndexCursor cursor;
	bool found;

	sbmsg_cursor_open(&cursor, store, INDEX_POSITION, snapshot);
	found = find_last(&cursor, topic, BTEqualStrategyNumber, reader);
	if (found)
		read_row(cursor.row, row);
	else
		*row = (PositionRow){topic, reader};
	sbmsg_cursor_close(&cursor);
	return found;
}

/* Lists the PositionRows of all the readers of a topic's log, as an MVCC snapshot sees them. */
List *
sbmsg_position_list(Store *store, EntityId topic, Snapshot snapshot)
{
	IndexCursor cursor;
	MailboxId below = PG_INT64_MAX;
	List *rows = NIL;

	sbmsg_cursor_open(&cursor, store, INDEX_POSITION, snapshot);
	while (find_last(&cursor, topic, BTLessStrategyNumber, below))
	{
		PositionRow *row = palloc(sizeof(PositionRow));

		read_row(cursor.row, row);
		rows = lappend(rows, row);
		below = row->reader;
	}
	sbmsg_cursor_close(&cursor);
	return rows;
}

/* A subscription's position is as durable as its topic's messages.  The worker's are only marks. */
static Durability
durability_of(Store *store, const PositionRow *row)
{
	const Entity *topic;

	if (MailboxEntity(row->reader) == row->topic)
		return MAY_SKIP_FLUSH;
	topic = sbmsg_cache_entity_by_id(store, row->topic);
	return topic != NULL && topic->express ? MAY_SKIP_FLUSH : FLUSH_AT_COMMIT;
}

/*
 * Stores a row that has been read and changed, after which it can be written again.  Returns false
 * if another transaction got there first.
 */
bool
sbmsg_position_write(Store *store, PositionRow *row, OnConflict on_conflict)
{
	const LogPosition *position = &row->position;
	int64 revision = row->revision + 1;
	ArrayType *copies_done =
		encode_numbers(position->copies_done.keys, position->copies_done.count);
	ArrayType *gaps =
		encode_numbers((const int64 *) position->gaps, position->gap_count * NUMBERS_PER_GAP);
	Datum values[NUM_POSITION_COLUMNS] = {
		[COL_POSITION_TOPIC_ID] = Int64GetDatum(row->topic),
		[COL_POSITION_READER] = Int64GetDatum(row->reader),
		[COL_POSITION_GENERATION] = Int64GetDatum(revision / REVISIONS_PER_GENERATION),
		[COL_POSITION_REVISION] = Int64GetDatum(revision),
		[COL_POSITION_NEXT_NUMBER] = Int64GetDatum(position->next),
		[COL_POSITION_UNFINISHED_NUMBER] = Int64GetDatum(position->unfinished),
		[COL_POSITION_COPIES_DONE] = PointerGetDatum(copies_done),
		[COL_POSITION_GAPS] = PointerGetDatum(gaps),
	};
	bool nulls[NUM_POSITION_COLUMNS] = {
		[COL_POSITION_COPIES_DONE] = copies_done == NULL, [COL_POSITION_GAPS] = gaps == NULL};
	Durability durability = durability_of(store, row);

	if (!ItemPointerIsValid(&row->tid))
	{
		sbmsg_row_insert(store, TABLE_POSITION, (RowImage){values, nulls}, durability);
		return sbmsg_position_read(store, row->topic, row->reader, sbmsg_store_latest_snapshot(),
								   row);
	}

	/* Our own command may have written the version that we replace. */
	CommandCounterIncrement();
	if (!sbmsg_row_update(store, TABLE_POSITION, &row->tid, (RowImage){values, nulls}, on_conflict,
						  durability))
		return false;
	row->revision = revision;
	return true;
}

/* Deletes a row that has been read.  Returns false if another transaction has it. */
bool
sbmsg_position_delete(Store *store, const PositionRow *row)
{
	CommandCounterIncrement();
	return sbmsg_row_delete(store, TABLE_POSITION, row->tid, ON_CONFLICT_SKIP, FLUSH_AT_COMMIT);
}

/*
 * Returns a position that is before every row that some subscription has yet to read, given all the
 * topic's PositionRows.  A dropped subscription's row stays until the worker comes, but needs none.
 */
LogPosition
sbmsg_position_slowest(Store *store, EntityId topic, const List *rows)
{
	LogPosition slowest = {.next = PG_INT64_MAX};
	ListCell *cell;

	foreach(cell, rows)
	{
		const PositionRow *row = lfirst(cell);
		EntityId reader = MailboxEntity(row->reader);

		if (reader != topic && sbmsg_cache_entity_by_id(store, reader) != NULL)
			sbmsg_log_position_hold_back(&slowest, &row->position);
	}
	return slowest;
}

/* Deletes all the positions in a dropped topic's log.  Returns false if somebody has one. */
bool
sbmsg_position_delete_all(Store *store, EntityId topic)
{
	bool is_complete = true;
	ListCell *cell;

	foreach(cell, sbmsg_position_list(store, topic, sbmsg_store_latest_snapshot()))
		is_complete &= sbmsg_position_delete(store, lfirst(cell));
	return is_complete;
}

/* A LogVisitor. */
static LogVerdict
stop_at_unexpired(LogReader *reader, LogRow *row)
{
	return row->message.expires_at > reader->store->now ? LOG_STOP : LOG_PASS;
}

/*
 * Has a subscription a position, with a row after it that is uncommitted or has not expired?  Its
 * rules play no part.
 */
bool
sbmsg_position_has_unread(Store *store, EntityId topic, EntityId subscription)
{
	PositionRow row;
	bool found;

	PushActiveSnapshot(sbmsg_store_latest_snapshot());
	found = sbmsg_position_read(store, topic, SUBSCRIPTION_READER(subscription),
								GetActiveSnapshot(), &row);
	if (found)
	{
		LogReader reader = {store, topic, row.position, stop_at_unexpired, NULL, NO_LOG_BUDGET};

		found = sbmsg_log_read(&reader) != LOG_EXHAUSTED || reader.position.gap_count > 0;
	}
	PopActiveSnapshot();
	return found;
}

static LOCKTAG
trim_lock(Store *store, EntityId topic, TrimLockScope scope)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId,
					   RelationGetRelid(sbmsg_store_table(store, TABLE_POSITION)),
					   scope == LOCK_ONE_TOPIC ? topic : topic % NUM_TRIM_GROUPS, scope);
	return tag;
}

/*
 * Keeps the worker from deleting rows of a topic's log until this transaction ends, after waiting
 * for one of its tasks at most.  Call it before making a position, or moving one back.
 */
void
sbmsg_position_lock_out_trimming(Store *store, EntityId topic)
{
	static FullTransactionId counted_for;
	static int single_locks;
	LOCKTAG tag = trim_lock(store, topic, LOCK_ONE_TOPIC);

	if (!FullTransactionIdEquals(counted_for, GetTopFullTransactionId()))
	{
		counted_for = GetTopFullTransactionId();
		single_locks = 0;
	}
	if (!LockHeldByMeCompat(&tag, ShareLock) && ++single_locks > MAX_SINGLE_TRIM_LOCKS)
		tag = trim_lock(store, topic, LOCK_GROUP_OF_TOPICS);
	(void) LockAcquire(&tag, ShareLock, false, false);
}

/*
 * Returns true if no position in the topic's log can be made or moved back until this transaction
 * ends.  Read the positions only afterwards, under a new snapshot.
 */
bool
sbmsg_position_try_lock_to_trim(Store *store, EntityId topic)
{
	LOCKTAG own = trim_lock(store, topic, LOCK_ONE_TOPIC);
	LOCKTAG group = trim_lock(store, topic, LOCK_GROUP_OF_TOPICS);

	return LockAcquire(&own, ExclusiveLock, false, true) != LOCKACQUIRE_NOT_AVAIL &&
		   LockAcquire(&group, ExclusiveLock, false, true) != LOCKACQUIRE_NOT_AVAIL;
}

/*
 * Puts a subscription's position just before the first row that was enqueued at or after a time, or
 * at the end of the log if there is none or the time is NEVER.  Makes the position if need be, and
 * waits for a transaction that is moving it.
 */
void
sbmsg_position_seek(Store *store, const Entity *subscription, TimestampTz since)
{
	EntityId topic = subscription->root;
	PositionRow row;
	int64 next;

	Assert(subscription->kind == KIND_SUBSCRIPTION);
	sbmsg_position_lock_out_trimming(store, topic);
	next = sbmsg_log_end(store, topic);
	if (since != NEVER)
	{
		int64 first;

		sbmsg_position_read(store, topic, TRIMMING_READER(topic), sbmsg_store_latest_snapshot(),
							&row);
		first =
			sbmsg_log_first_since(store, topic, sbmsg_log_position_lowest(&row.position), since);
		next = first != 0 ? Min(first, next) : next;
	}
	do
	{
		sbmsg_position_read(store, topic, SUBSCRIPTION_READER(subscription->id),
							sbmsg_store_latest_snapshot(), &row);
		row.position = (LogPosition){next};
	} while (!sbmsg_position_write(store, &row, ON_CONFLICT_WAIT));
	sbmsg_store_require_flush(store);
}
