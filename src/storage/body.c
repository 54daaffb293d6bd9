/*
 * body.c
 *		Large bodies, stored once for all the copies of a message.
 *
 * The last copy to go cannot delete the body, because two overlapping settlements would each see
 * the other's copy and leave the body to it.  So each leaves a release note, and the worker frees a
 * noted body that no copy refers to.  That is never too early.  A new reference is made only by the
 * transaction that made the body, or by one that has just deleted an old reference, and any
 * snapshot shows either the old reference or the new one.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/heaptoast.h"
#include "access/tableam.h"
#include "utils/datum.h"
#include "utils/snapmgr.h"

#include "schedule/database.h"
#include "schedule/entity.h"
#include "storage/body.h"
#include "storage/cursor.h"
#include "storage/database_state.h"
#include "storage/range_scan.h"
#include "storage/row.h"
#include "storage/sequence.h"

/*
 * Stores a body for several copies, which this transaction must insert.  Returns the id for them to
 * have.
 */
int64
sbmsg_body_share(Store *store, const Content *content)
{
	int64 id = sbmsg_sequence_next_number();
	Datum values[] = {Int64GetDatum(id), PointerGetDatum(content->body),
					  PointerGetDatum(content->body)};
	bool nulls[] = {false, content->body_is_binary, !content->body_is_binary};

	/*
	 * The copies that refer to the body are written in this transaction, and decide on the flush.
	 */
	sbmsg_row_insert(store, TABLE_BODY, (RowImage){values, nulls}, MAY_SKIP_FLUSH);
	return id;
}

static bool
seek(IndexCursor *cursor, int64 body_id)
{
	sbmsg_cursor_restart(cursor);
	sbmsg_cursor_where(cursor, 1, BTEqualStrategyNumber, body_id);
	return sbmsg_cursor_next(cursor);
}

static Datum
body_of(const TupleTableSlot *row)
{
	return row->tts_values[row->tts_isnull[COL_BODY_BODY] ? COL_BODY_BODY_BYTES : COL_BODY_BODY];
}

/*
 * Completes the content of a message that was read from a row.  What it adds may be toasted.  Any
 * version of the body's row will do: the row is never updated, and the snapshot that showed the
 * caller the copy keeps it from being vacuumed.
 */
void
sbmsg_body_load(Store *store, Message *message)
{
	Content *content = &message->content;
	int64 body_id = message->body_id;
	IndexCursor cursor;

	if (body_id == 0 || content->body != NULL)
		return;
	sbmsg_cursor_open(&cursor, store, INDEX_BODY, SnapshotAny);
	if (!seek(&cursor, body_id))
		ereport(ERROR,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg("shared message body %lld is missing", (long long) body_id),
				 errhint("If a restore is running, wait for it to finish.")));
	content->body_is_binary = cursor.row->tts_isnull[COL_BODY_BODY];
	content->body = (struct varlena *) DatumGetPointer(datumCopy(body_of(cursor.row), false, -1));
	sbmsg_cursor_close(&cursor);
}

/* Completes a message's content, and makes the message refer to no shared body. */
void
sbmsg_body_detach(Store *store, Message *message)
{
	sbmsg_body_load(store, message);
	message->body_id = 0;
}

/* Leaves a note that a row with this body has been deleted. */
void
sbmsg_body_release(Store *store, int64 body_id)
{
	int64 sequence_number = sbmsg_sequence_next_number();
	Datum values[] = {Int64GetDatum(body_id), Int64GetDatum(sequence_number)};
	bool nulls[] = {false, false};
	DatabaseState *database;

	/* The deletion of the copy is in this transaction, and decides on the flush. */
	sbmsg_row_insert(store, TABLE_BODY_RELEASE, (RowImage){values, nulls}, MAY_SKIP_FLUSH);
	database = sbmsg_database_state_lock();
	sbmsg_range_set_note(&database->release_notes.set, (IndexKey){body_id, sequence_number});
	sbmsg_database_state_unlock(database);
	sbmsg_schedule_task_at_commit(TASK_CLEAN_UP);
}

static const IndexId body_indexes[] = {INDEX_MESSAGE_BODY, INDEX_FINISHED_BODY,
									   INDEX_PUBLISHED_BODY};

/* What one task reads to decide on bodies.  All scans have the same snapshot. */
typedef struct BodyCheck
{
	RangeScan references[lengthof(body_indexes)];
	IndexCursor bodies;
	int64 last_checked;
} BodyCheck;

/* Deletes the body, unless the snapshot shows a copy that refers to it. */
static void
free_if_unused(BodyCheck *check, int64 body_id, int *budget)
{
	IndexCursor *bodies = &check->bodies;

	for (int i = 0; i < (int) lengthof(body_indexes); i++)
	{
		sbmsg_range_scan_begin(&check->references[i], (KeyRange){{body_id}, {body_id}});
		if (sbmsg_range_scan_next(&check->references[i]))
			return;
		Assert(check->references[i].is_finished);
	}
	if (!seek(bodies, body_id))
		return;

	/* A large body is many rows of its TOAST table. */
	*budget -=
		TASK_WRITE_COST + (int) (toast_datum_size(body_of(bodies->row)) / TOAST_MAX_CHUNK_SIZE);
	sbmsg_row_delete(bodies->store, TABLE_BODY, bodies->row->tts_tid, ON_CONFLICT_WAIT,
					 FLUSH_AT_COMMIT);
}

/* A RowVisitor, of release notes. */
static RowOutcome
work_off_note(RangeScan *notes, void *argument)
{
	BodyCheck *check = argument;
	int64 body_id = notes->key.major;

	/* A snapshot that is older than the note would still show the copy that it was left for. */
	if (!table_tuple_satisfies_snapshot(notes->cursor.table, notes->cursor.row,
										check->bodies.snapshot))
		return ROW_MUST_WAIT;
	if (body_id != check->last_checked)
		free_if_unused(check, body_id, notes->budget);
	check->last_checked = body_id;
	return sbmsg_range_scan_delete(notes, TABLE_BODY_RELEASE);
}

/*
 * A task: works off release notes, and frees the bodies that have no copy left.  It keeps its own
 * position.
 */
TaskResult
sbmsg_body_free_released(Store *store, int *budget)
{
	DatabaseState *database = sbmsg_database_state_lock();
	BodyCheck check = {.last_checked = 0};
	RangeScan notes;
	RangeWork work;
	TaskResult result;

	sbmsg_range_set_take(&database->release_notes.set, HIGHEST_KEY, &work);
	sbmsg_database_state_unlock(database);

	sbmsg_cursor_open(&check.bodies, store, INDEX_BODY, sbmsg_store_latest_snapshot());
	for (int i = 0; i < (int) lengthof(body_indexes); i++)
		sbmsg_range_scan_open(&check.references[i], store, body_indexes[i], 1,
							  check.bodies.snapshot, budget);
	sbmsg_range_scan_open(&notes, store, INDEX_BODY_RELEASE, 2, NULL, budget);
	sbmsg_range_scan_pass(&notes, &work, work_off_note, &check);
	sbmsg_range_scan_close(&notes);
	for (int i = 0; i < (int) lengthof(body_indexes); i++)
		sbmsg_range_scan_close(&check.references[i]);
	sbmsg_cursor_close(&check.bodies);

	database = sbmsg_database_state_lock();
	result = sbmsg_range_set_put_back(&database->release_notes.set, &work, store->now);
	sbmsg_database_state_unlock(database);
	return result;
}
