/*
 * sequence.c
 *		Draws entity ids and sequence numbers, without touching lastval().
 *
 * nextval() makes its sequence the one that lastval() reads, and the server has no way to undo
 * that.  Drivers call lastval() for the id of the row just inserted, and would get ours if a
 * trigger had sent a message.  So we advance the sequence's row ourselves, by nextval()'s own
 * rules: WAL records a value some way ahead, and log_cnt says how many more values that record
 * covers.
 *
 * A sequence may be behind the tables: a restore that is refused still sets it, and logical
 * replication does not carry it.  So in two cases we first go past the highest value that is
 * stored.  One is that log_cnt is zero, which we never let it be, so the value was put there by
 * setval() or by recovery.  The other is that rows may have come from elsewhere since the last such
 * check, which shared memory says.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/pg_sequence.h"
#include "commands/sequence.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "model/log_position.h"
#include "storage/cursor.h"
#include "storage/database_state.h"
#include "storage/sequence.h"

/* How many values one WAL record covers, and so how many a crash may skip. */
#define VALUES_PER_RECORD 32

/* Returns the highest value of a sequence that the tables hold, or zero. */
typedef int64 (*HighestStored)(void);

static int64
max_value_of(Oid sequence)
{
	HeapTuple row = SearchSysCache1(SEQRELID, ObjectIdGetDatum(sequence));
	int64 max_value;

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for sequence %u", sequence);
	max_value = ((Form_pg_sequence) GETSTRUCT(row))->seqmax;
	ReleaseSysCache(row);
	return max_value;
}

/* Locks a sequence's buffer and returns its state.  A sequence is one page with one row. */
static Form_pg_sequence_data
lock_state(Buffer buffer)
{
	Page page = BufferGetPage(buffer);
	HeapTupleData row;

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	row.t_data = (HeapTupleHeader) PageGetItem(page, PageGetItemId(page, FirstOffsetNumber));
	return (Form_pg_sequence_data) GETSTRUCT(&row);
}

static int64
last_issued(Form_pg_sequence_data state)
{
	return state->is_called ? state->last_value : state->last_value - 1;
}

static void
set_state(Form_pg_sequence_data state, int64 last_value, int64 covered)
{
	state->last_value = last_value;
	state->log_cnt = covered;
	state->is_called = true;
}

/* Makes "value" the last one issued.  The caller has the buffer locked. */
static void
advance_to(Relation sequence, Buffer buffer, Form_pg_sequence_data state, int64 value,
		   int64 max_value)
{
	int64 step = value - state->last_value;

	/* Recovery starts at the last checkpoint, and would not replay an earlier record. */
	bool is_covered =
		step > 0 && step < state->log_cnt && PageGetLSN(BufferGetPage(buffer)) > GetRedoRecPtr();
	int64 covered = is_covered ? state->log_cnt - step : Min(VALUES_PER_RECORD, max_value - value);
	bool must_log = !is_covered && RelationNeedsWAL(sequence);

	Assert(value > last_issued(state) && value <= max_value);

	/* Only a transaction with an id has its WAL flushed when it commits, so we take one. */
	if (must_log)
		(void) GetTopTransactionId();

	START_CRIT_SECTION();
	MarkBufferDirty(buffer);
	if (must_log)
	{
		set_state(state, value + covered, 0);
		log_newpage_buffer(buffer, true);
	}
	set_state(state, value, covered);
	END_CRIT_SECTION();
}

/* Returns a sequence's place in DatabaseState. */
static int
position_of(Oid sequence)
{
	return sequence == sbmsg_catalog()->entity_ids ? 0 : 1;
}

/*
 * Returns what is known of a sequence.  A client that draws a number is using the database, so this
 * also ends any restore of that.
 */
static SequenceStatus
begin_drawing(int position)
{
	DatabaseState *database = sbmsg_database_state_lock();
	SequenceStatus status = database->sequences[position];

	if (MyBackendType == B_BACKEND)
		sbmsg_database_state_end_restore(database);
	sbmsg_database_state_unlock(database);
	return status;
}

static void
mark_in_step(int position)
{
	DatabaseState *database = sbmsg_database_state_lock();

	database->sequences[position].is_in_step = true;
	sbmsg_database_state_unlock(database);
}

static void
hold(Oid sequence_oid)
{
	int position = position_of(sequence_oid);
	Relation sequence = relation_open(sequence_oid, AccessShareLock);
	Buffer buffer = ReadBuffer(sequence, 0);
	int64 last = last_issued(lock_state(buffer));
	DatabaseState *database;

	UnlockReleaseBuffer(buffer);
	relation_close(sequence, AccessShareLock);
	database = sbmsg_database_state_lock();
	database->sequences[position].floor = Max(database->sequences[position].floor, last);
	sbmsg_database_state_unlock(database);
}

/*
 * Remembers how far both sequences have got, so that no later setval() can have a value issued
 * twice.
 */
void
sbmsg_sequence_hold_all(void)
{
	hold(sbmsg_catalog()->entity_ids);
	hold(sbmsg_catalog()->sequence_numbers);
}

/* Draws so many consecutive values from one of our sequences, and returns the first. */
static int64
next_values(Oid sequence_oid, HighestStored highest_stored, int count)
{
	/*
	 * Whatever brings rows from elsewhere also has every backend reload, so we need not ask each
	 * time.
	 */
	static uint64 checked_at[NUM_SEQUENCES];

	Relation sequence = relation_open(sequence_oid, RowExclusiveLock);
	int position = position_of(sequence_oid);
	uint64 reloads = sbmsg_catalog_reloads;
	int64 max_value = max_value_of(sequence_oid);
	Buffer buffer = ReadBuffer(sequence, 0);
	Form_pg_sequence_data state = lock_state(buffer);
	bool was_set = state->log_cnt == 0;
	bool catches_up = false;
	int64 stored = 0;
	int64 last;

	if (unlikely(was_set || checked_at[position] != reloads))
	{
		SequenceStatus status;

		LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
		status = begin_drawing(position);
		catches_up = was_set || !status.is_in_step;
		if (catches_up)
			stored = highest_stored();
		stored = Max(stored, status.floor);
		state = lock_state(buffer);
	}
	last = Max(last_issued(state), stored);
	if (last > max_value - count)
		ereport(ERROR,
				(errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
				 errmsg("sequence \"%s\" has reached its maximum value (%lld)",
						RelationGetRelationName(sequence), (long long) max_value)));
	advance_to(sequence, buffer, state, last + count, max_value);
	UnlockReleaseBuffer(buffer);
	relation_close(sequence, NoLock);
	if (catches_up)
		mark_in_step(position);
	checked_at[position] = reloads;
	return last + 1;
}

/* Returns the highest value, committed or not, of the column that an index begins with, or zero. */
static int64
highest_in(Store *store, IndexId index, int column)
{
	IndexCursor cursor;
	int64 highest;

	sbmsg_cursor_open(&cursor, store, index, SnapshotAny);
	cursor.direction = BackwardScanDirection;
	highest = sbmsg_cursor_next(&cursor) ? DatumGetInt64(cursor.row->tts_values[column]) : 0;
	sbmsg_cursor_close(&cursor);
	return highest;
}

/* Returns the highest value that a column has in the last row of any mailbox, or zero. */
static int64
highest_in_mailboxes(Store *store, IndexId index, int mailbox_column, int column)
{
	IndexCursor cursor;
	int64 highest = 0;

	sbmsg_cursor_open(&cursor, store, index, SnapshotAny);
	cursor.direction = BackwardScanDirection;
	while (sbmsg_cursor_next(&cursor))
	{
		int64 mailbox = DatumGetInt64(cursor.row->tts_values[mailbox_column]);

		highest = Max(highest, DatumGetInt64(cursor.row->tts_values[column]));
		sbmsg_cursor_restart(&cursor);
		sbmsg_cursor_where(&cursor, 1, BTLessStrategyNumber, mailbox);
	}
	sbmsg_cursor_close(&cursor);
	return highest;
}

/* A position can lie beyond every row, and a row that was numbered below it would be skipped. */
static int64
highest_position(Store *store)
{
	IndexCursor cursor;
	int64 highest = 0;

	sbmsg_cursor_open(&cursor, store, INDEX_POSITION, SnapshotAny);
	while (sbmsg_cursor_next(&cursor))
	{
		int64 next = DatumGetInt64(cursor.row->tts_values[COL_POSITION_NEXT_NUMBER]);

		if (next != END_OF_LOG)
			highest = Max(highest, next - 1);
	}
	sbmsg_cursor_close(&cursor);
	return highest;
}

static int64
highest_stored_number(void)
{
	Store *store = sbmsg_store_open(AccessShareLock);
	const int64 numbers[] = {
		highest_in(store, INDEX_BODY, COL_BODY_ID),
		highest_in_mailboxes(store, INDEX_MESSAGE_NUMBER, COL_MESSAGE_MAILBOX,
							 COL_MESSAGE_SEQUENCE_NUMBER),
		highest_in_mailboxes(store, INDEX_FINISHED_TIME, COL_FINISHED_KEPT + COL_KEPT_MAILBOX,
							 COL_FINISHED_LATER_NUMBER),
		highest_in_mailboxes(store, INDEX_PUBLISHED_NUMBER, COL_PUBLISHED_KEPT + COL_KEPT_MAILBOX,
							 COL_PUBLISHED_KEPT + COL_KEPT_SEQUENCE_NUMBER),
		highest_position(store),
	};
	int64 highest = 0;

	for (int i = 0; i < (int) lengthof(numbers); i++)
		highest = Max(highest, numbers[i]);
	sbmsg_store_close(store);
	return highest;
}

/* A dropped entity's id is in use until its messages have been purged. */
static int64
highest_stored_id(void)
{
	Store *store = sbmsg_store_open(AccessShareLock);
	int64 live = highest_in(store, INDEX_ENTITY_ID, COL_ENTITY_ID);
	int64 dropped = highest_in(store, INDEX_TOMBSTONE, COL_TOMBSTONE_ID);

	sbmsg_store_close(store);
	return Max(live, dropped);
}

/*
 * Returns a new sequence number.  One sequence numbers the messages of all entities, and the shared
 * bodies.
 */
int64
sbmsg_sequence_next_number(void)
{
	return sbmsg_sequence_next_numbers(1);
}

/* Draws so many consecutive sequence numbers for the cost of one, and returns the first. */
int64
sbmsg_sequence_next_numbers(int count)
{
	Assert(count > 0);
	return next_values(sbmsg_catalog()->sequence_numbers, highest_stored_number, count);
}

/*
 * The same, for numbers that must never be issued again though this transaction stores none of
 * them.  Drawing more than an earlier WAL record can cover makes it write its own.
 */
int64
sbmsg_sequence_reserve_numbers(int count)
{
	return sbmsg_sequence_next_numbers(Max(count, VALUES_PER_RECORD));
}

/* Returns an id that no entity has had. */
EntityId
sbmsg_sequence_next_entity_id(void)
{
	return next_values(sbmsg_catalog()->entity_ids, highest_stored_id, 1);
}
