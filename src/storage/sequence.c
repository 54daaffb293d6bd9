/*
 * sequence.c
 *		Draws entity ids and sequence numbers, without touching lastval().
 *
 * nextval() makes its sequence the one that lastval() reads, and the server has
 * no way to undo that.  Drivers call lastval() for the id of the row just inserted,
 * and would get ours if a trigger had sent a message.  So we advance the sequence's
 * row ourselves, by nextval()'s own rules: WAL records a value some way ahead, and
 * log_cnt says how many more values that record covers.
 *
 * A sequence may be behind the tables: a restore that is refused still sets it, and
 * logical replication does not carry it.  So in two cases we first go past the highest
 * value that is stored.  One is that log_cnt is zero, which we never let it be, so the
 * value was put there by setval() or by recovery.  The other is that rows may have come
 * from elsewhere since the last such check, which shared memory says.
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
#include "utils/syscache.h"

#include "storage/catalog.h"
#include "storage/database_state.h"
#include "storage/sequence.h"

/* How many values one WAL record covers, and so how many a crash may skip. */
#define VALUES_PER_RECORD 32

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

/* A sequence is one page with one row. */
static Form_pg_sequence_data
lock_state(Buffer buffer)
{
	Page page = BufferGetPage(buffer);
	HeapTupleData row;

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	row.t_data = (HeapTupleHeader) PageGetItem(page, PageGetItemId(page, FirstOffsetNumber));
	return (Form_pg_sequence_data) GETSTRUCT(&row);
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
advance_to(Relation sequence, Buffer buffer, Form_pg_sequence_data state, int64 value, int64 max_value)
{
	/* Recovery starts at the last checkpoint, and would not replay an earlier record. */
	bool is_covered = state->log_cnt > 1 && value == state->last_value + 1 &&
					  PageGetLSN(BufferGetPage(buffer)) > GetRedoRecPtr();
	int64 covered = is_covered ? state->log_cnt - 1 : Min(VALUES_PER_RECORD, max_value - value);
	bool must_log = !is_covered && RelationNeedsWAL(sequence);

	/* Only a transaction with an id has its WAL flushed when it commits. */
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

static int64
last_issued(Form_pg_sequence_data state)
{
	return state->is_called ? state->last_value : state->last_value - 1;
}

static int
position_of(Oid sequence)
{
	return sequence == sbmsg_catalog()->entity_ids ? 0 : 1;
}

/* A client that draws a number is using the database, so any restore of that is over. */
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

/* Keeps a later setval() from having the values that have been issued so far issued again. */
void
sbmsg_sequence_hold(Oid sequence_oid)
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

/* Returns the next value of one of our sequences, which count upward in steps of one. */
int64
sbmsg_sequence_next(Oid sequence_oid, HighestStored highest_stored)
{
	/* Whatever brings rows from elsewhere also has every backend reload, so we need not ask each time. */
	static uint64 checked_at[NUM_SEQUENCES];

	Relation sequence = relation_open(sequence_oid, RowExclusiveLock);
	int position = position_of(sequence_oid);
	uint64 reloads = sbmsg_definition_reloads;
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
	if (last >= max_value)
		ereport(ERROR,
				(errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
				 errmsg("sequence \"%s\" has reached its maximum value (%lld)",
						RelationGetRelationName(sequence), (long long) max_value)));
	advance_to(sequence, buffer, state, last + 1, max_value);
	UnlockReleaseBuffer(buffer);
	relation_close(sequence, NoLock);
	if (catches_up)
		mark_in_step(position);
	checked_at[position] = reloads;
	return last + 1;
}
