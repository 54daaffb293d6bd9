/*
 * accepted_id.c
 *		The message ids that an entity has accepted, for duplicate detection.
 *
 * A row counts for as long as the entity's window says, so trimming only frees
 * space, and may be late.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "schedule/entity.h"
#include "storage/accepted_id.h"

static TimestampTz
accepted_at(const TupleTableSlot *row)
{
	return DatumGetTimestampTz(row->tts_values[COL_ACCEPTED_AT]);
}

static bool
seek(IndexCursor *cursor, Store *store, Snapshot snapshot, const Entity *entity, const char *message_id)
{
	sbmsg_cursor_open(cursor, store, INDEX_ACCEPTED_ID, snapshot);
	sbmsg_cursor_where(cursor, 1, BTEqualStrategyNumber, entity->id);
	sbmsg_cursor_where_text(cursor, 2, message_id);
	return sbmsg_cursor_next(cursor);
}

static int64
number_if_in_window(const TupleTableSlot *row, const Entity *entity, TimestampTz now)
{
	if (accepted_at(row) + entity->duplicate_window <= now)
		return NO_EARLIER_MESSAGE;
	return DatumGetInt64(row->tts_values[COL_ACCEPTED_SEQUENCE_NUMBER]);
}

/* The sequence number of the message that this id would duplicate. */
int64
sbmsg_accepted_id_lookup(Store *store, const Entity *entity, const text *message_id)
{
	IndexCursor cursor;
	int64 earlier = NO_EARLIER_MESSAGE;

	if (seek(&cursor, store, sbmsg_latest_snapshot(), entity, text_to_cstring(message_id)))
		earlier = number_if_in_window(cursor.row, entity, store->now);
	sbmsg_cursor_close(&cursor);
	return earlier;
}

/* Would recording this id have to wait for another transaction? */
bool
sbmsg_accepted_id_is_contested(Store *store, const Entity *entity, const text *message_id)
{
	SnapshotData dirty;
	IndexCursor cursor;
	bool contested;

	InitDirtySnapshot(dirty);
	contested = seek(&cursor, store, &dirty, entity, text_to_cstring(message_id)) &&
				TransactionIdIsValid(sbmsg_dirty_in_progress_xid(&dirty));
	sbmsg_cursor_close(&cursor);
	return contested;
}

/*
 * One attempt, under the key's lock.  Returns false if it must be repeated, once
 * the decider has ended if there is one.
 */
static bool
try_to_record(Store *store, const Entity *entity, const char *message_id, int64 sequence_number,
			  int64 *earlier, TransactionId *in_progress_xid)
{
	Datum values[NUM_ACCEPTED_COLUMNS] = {Int64GetDatum(entity->id), Int64GetDatum(sequence_number),
										  TimestampTzGetDatum(store->now), CStringGetTextDatum(message_id)};
	bool nulls[NUM_ACCEPTED_COLUMNS] = {false};
	SnapshotData dirty;
	IndexCursor cursor;
	bool done = true;

	*earlier = NO_EARLIER_MESSAGE;
	*in_progress_xid = InvalidTransactionId;
	InitDirtySnapshot(dirty);
	if (seek(&cursor, store, &dirty, entity, message_id))
	{
		*in_progress_xid = sbmsg_dirty_in_progress_xid(&dirty);
		*earlier = number_if_in_window(cursor.row, entity, store->now);
		if (TransactionIdIsValid(*in_progress_xid))
			done = false;
		else if (*earlier == NO_EARLIER_MESSAGE)
		{
			CommandCounterIncrement();
			done = sbmsg_table_update(store, TABLE_ACCEPTED_ID, cursor.row->tts_tid, values, nulls, ON_CONFLICT_SKIP);
		}
	}
	else
		sbmsg_table_insert(store, TABLE_ACCEPTED_ID, values, nulls);
	sbmsg_cursor_close(&cursor);
	return done;
}

/*
 * Accepts an id, or returns the number of the earlier message that has it.
 * Waits for an open transaction that has sent the same id, which may roll back.
 */
int64
sbmsg_accepted_id_record(Store *store, const Entity *entity, const text *message_id, int64 sequence_number)
{
	char *id = text_to_cstring(message_id);
	TransactionId in_progress_xid;
	int64 earlier;

	for (;;)
	{
		LOCKTAG key = sbmsg_key_lock(store, TABLE_ACCEPTED_ID, entity->id, id);
		bool done = try_to_record(store, entity, id, sequence_number, &earlier, &in_progress_xid);

		sbmsg_key_unlock(&key);
		if (done)
			break;
		if (TransactionIdIsValid(in_progress_xid))
			XactLockTableWait(in_progress_xid, NULL, NULL, XLTW_None);
	}
	if (earlier == NO_EARLIER_MESSAGE)
		sbmsg_schedule_trim(entity->id, store->now + entity->duplicate_window);
	return earlier;
}

/*
 * Frees an id, if the message with this number has it.  A send of the id then
 * waits for our transaction, which may roll back.
 *
 * We need not wait ourselves: others change a row only once it no longer counts.
 */
void
sbmsg_accepted_id_forget(Store *store, const Entity *entity, const text *message_id, int64 sequence_number)
{
	IndexCursor cursor;

	CommandCounterIncrement();
	if (seek(&cursor, store, SnapshotSelf, entity, text_to_cstring(message_id)) &&
		DatumGetInt64(cursor.row->tts_values[COL_ACCEPTED_SEQUENCE_NUMBER]) == sequence_number)
		sbmsg_table_delete(store, TABLE_ACCEPTED_ID, cursor.row->tts_tid, ON_CONFLICT_SKIP);
	sbmsg_cursor_close(&cursor);
}

/* Passes an id that this transaction has recorded from one of its messages to another. */
void
sbmsg_accepted_id_hand_over(Store *store, const Entity *entity, const text *message_id, int64 from, int64 to)
{
	/* Others see our deleted row until we end, so nobody can take the id in between. */
	sbmsg_accepted_id_forget(store, entity, message_id, from);
	if (sbmsg_accepted_id_record(store, entity, message_id, to) != NO_EARLIER_MESSAGE)
		elog(ERROR, "lost a message id that was reserved in \"%s\"", entity->path);
}

/* Deletes all that is committed or our own.  Waits for the worker, whose trimming may yet fail. */
void
sbmsg_accepted_id_clear(Store *store, EntityId entity)
{
	IndexCursor cursor;

	sbmsg_cursor_open(&cursor, store, INDEX_ACCEPTED_TIME, sbmsg_latest_snapshot());
	sbmsg_cursor_where(&cursor, 1, BTEqualStrategyNumber, entity);
	while (sbmsg_cursor_next(&cursor))
		sbmsg_table_delete(store, TABLE_ACCEPTED_ID, cursor.row->tts_tid, ON_CONFLICT_WAIT);
	sbmsg_cursor_close(&cursor);
}

/*
 * Deletes what was accepted by the cutoff.  Returns the time of the oldest row left.
 * A row that the active snapshot does not see may be under a newer window than ours.
 */
TimestampTz
sbmsg_accepted_id_trim(Store *store, EntityId entity, TimestampTz cutoff, int *budget)
{
	TimestampTz oldest = NEVER;
	SnapshotData dirty;
	IndexCursor cursor;

	InitDirtySnapshot(dirty);
	sbmsg_cursor_open(&cursor, store, INDEX_ACCEPTED_TIME, &dirty);
	sbmsg_cursor_where(&cursor, 1, BTEqualStrategyNumber, entity);
	while (sbmsg_cursor_next(&cursor))
	{
		bool is_due = *budget > 0 && accepted_at(cursor.row) <= cutoff;

		if (is_due && !TransactionIdIsValid(sbmsg_dirty_in_progress_xid(&dirty)) &&
			table_tuple_satisfies_snapshot(cursor.table, cursor.row, GetActiveSnapshot()) &&
			sbmsg_table_delete(store, TABLE_ACCEPTED_ID, cursor.row->tts_tid, ON_CONFLICT_SKIP))
			(*budget)--;
		else
			oldest = Min(oldest, accepted_at(cursor.row));
		if (!is_due)
			break;
	}
	sbmsg_cursor_close(&cursor);
	return oldest;
}
