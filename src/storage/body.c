/*
 * body.c
 *		Large bodies, stored once for all the copies of a message.
 *
 * If the last copy to go deleted the body, two overlapping settlements would
 * each leave it to the other.  So each leaves a note, and the worker frees a
 * noted body that no copy refers to.  That is never too early: a new reference
 * is made only by the transaction that made the body, or by one that has just
 * deleted an old reference, and any snapshot sees one or the other.
 */
#include "postgres.h"

#include "utils/datum.h"
#include "utils/snapmgr.h"

#include "schedule/database.h"
#include "schedule/entity.h"
#include "storage/body.h"
#include "storage/cursor.h"
#include "storage/row.h"
#include "storage/sequence.h"

int64
sbmsg_body_share(Store *store, const Content *content)
{
	int64 id = sbmsg_sequence_next_number();
	Datum values[] = {Int64GetDatum(id), PointerGetDatum(content->body), PointerGetDatum(content->body)};
	bool nulls[] = {false, content->body_is_binary, !content->body_is_binary};

	/* The copies that refer to the body are written in this transaction, and decide on the flush. */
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

/*
 * Fills in the body, perhaps toasted.  The row is never updated, and whatever
 * snapshot showed the caller a copy keeps it from being vacuumed.
 */
void
sbmsg_body_load(Store *store, int64 body_id, Content *content)
{
	IndexCursor cursor;

	sbmsg_cursor_open(&cursor, store, INDEX_BODY, SnapshotAny);
	if (!seek(&cursor, body_id))
		ereport(ERROR,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg("shared message body %lld is missing", (long long) body_id),
				 errhint("If a restore is running, wait for it to finish.")));
	content->body_is_binary = cursor.row->tts_isnull[COL_BODY_BODY];
	content->body = (struct varlena *) DatumGetPointer(
		datumCopy(cursor.row->tts_values[content->body_is_binary ? COL_BODY_BODY_BYTES : COL_BODY_BODY], false, -1));
	sbmsg_cursor_close(&cursor);
}

/* The number of the deleted copy only makes the note unique. */
void
sbmsg_body_release(Store *store, int64 body_id, int64 sequence_number)
{
	Datum values[] = {Int64GetDatum(body_id), Int64GetDatum(sequence_number)};
	bool nulls[] = {false, false};

	/* The deletion of the copy is in this transaction, and decides on the flush. */
	sbmsg_row_insert(store, TABLE_BODY_RELEASE, (RowImage){values, nulls}, MAY_SKIP_FLUSH);
	sbmsg_schedule_task_at_commit(TASK_CLEAN_UP);
}

/* Works off release notes.  Returns true if the budget ran out first. */
bool
sbmsg_body_collect(Store *store, int budget)
{
	IndexCursor notes;
	IndexCursor references;
	IndexCursor bodies;
	int64 previous = 0;

	sbmsg_cursor_open(&notes, store, INDEX_BODY_RELEASE, sbmsg_latest_snapshot());
	sbmsg_cursor_open(&references, store, INDEX_MESSAGE_BODY, notes.snapshot);
	sbmsg_cursor_open(&bodies, store, INDEX_BODY, notes.snapshot);
	for (; budget > 0 && sbmsg_cursor_next(&notes); budget--)
	{
		int64 id = DatumGetInt64(notes.row->tts_values[COL_RELEASE_BODY_ID]);

		if (id != previous && !seek(&references, id) && seek(&bodies, id))
			sbmsg_row_delete(store, TABLE_BODY, bodies.row->tts_tid, ON_CONFLICT_WAIT, FLUSH_AT_COMMIT);
		sbmsg_row_delete(store, TABLE_BODY_RELEASE, notes.row->tts_tid, ON_CONFLICT_WAIT, FLUSH_AT_COMMIT);
		previous = id;
	}
	sbmsg_cursor_close(&bodies);
	sbmsg_cursor_close(&references);
	sbmsg_cursor_close(&notes);
	return budget == 0;
}
