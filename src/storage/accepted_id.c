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
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "schedule/entity.h"
#include "storage/accepted_id.h"
#include "storage/cursor.h"
#include "storage/key_lock.h"
#include "storage/row.h"
#include "storage/row_state.h"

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

/* A request to record an id, and its answer. */
typedef struct Recording
{
	const Entity *entity;
	const char *message_id;
	int64 sequence_number;
	int64 earlier; /* the number of the message that has the id, or NO_EARLIER_MESSAGE */
} Recording;

/* A KeyedWrite.  It takes over the id's row if that has left the window. */
static TransactionId
record_unless_taken(Store *store, void *argument)
{
	Recording *recording = argument;
	const Entity *entity = recording->entity;
	Datum values[NUM_ACCEPTED_COLUMNS] = {Int64GetDatum(entity->id), Int64GetDatum(recording->sequence_number),
										  TimestampTzGetDatum(store->now), CStringGetTextDatum(recording->message_id)};
	bool nulls[NUM_ACCEPTED_COLUMNS] = {false};
	SnapshotData dirty;
	IndexCursor cursor;

	InitDirtySnapshot(dirty);
	while (seek(&cursor, store, &dirty, entity, recording->message_id))
	{
		TransactionId in_progress_xid = sbmsg_dirty_in_progress_xid(&dirty);
		ItemPointerData tid = cursor.row->tts_tid;
		bool is_decided;

		recording->earlier = number_if_in_window(cursor.row, entity, store->now);
		is_decided = TransactionIdIsValid(in_progress_xid) || recording->earlier != NO_EARLIER_MESSAGE;

		/* The worker trims without the key's lock, so the update can fail.  Then we look again. */
		if (!is_decided)
		{
			CommandCounterIncrement();
			is_decided = sbmsg_row_update(store, TABLE_ACCEPTED_ID, &tid, (RowImage){values, nulls}, ON_CONFLICT_SKIP, FLUSH_AT_COMMIT);
		}
		sbmsg_cursor_close(&cursor);
		if (is_decided)
			return in_progress_xid;
	}
	sbmsg_cursor_close(&cursor);
	recording->earlier = NO_EARLIER_MESSAGE;
	sbmsg_row_insert(store, TABLE_ACCEPTED_ID, (RowImage){values, nulls}, FLUSH_AT_COMMIT);
	return InvalidTransactionId;
}

/*
 * Accepts an id and returns NO_EARLIER_MESSAGE, or returns the number of the earlier message that has
 * it.  Waits for an open transaction that has sent the same id, since that may roll back.
 */
int64
sbmsg_accepted_id_record(Store *store, const Entity *entity, const text *message_id, int64 sequence_number)
{
	Recording recording = {entity, text_to_cstring(message_id), sequence_number};

	sbmsg_key_write(store, (RowKey){TABLE_ACCEPTED_ID, entity->id, recording.message_id}, record_unless_taken, &recording);
	if (recording.earlier == NO_EARLIER_MESSAGE)
		sbmsg_schedule_trim(entity->id, store->now + entity->duplicate_window);
	return recording.earlier;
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
		sbmsg_row_delete(store, TABLE_ACCEPTED_ID, cursor.row->tts_tid, ON_CONFLICT_SKIP, FLUSH_AT_COMMIT);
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
		sbmsg_row_delete(store, TABLE_ACCEPTED_ID, cursor.row->tts_tid, ON_CONFLICT_WAIT, FLUSH_AT_COMMIT);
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
			sbmsg_row_delete(store, TABLE_ACCEPTED_ID, cursor.row->tts_tid, ON_CONFLICT_SKIP, FLUSH_AT_COMMIT))
			(*budget)--;
		else
			oldest = Min(oldest, accepted_at(cursor.row));
		if (!is_due)
			break;
	}
	sbmsg_cursor_close(&cursor);
	return oldest;
}
