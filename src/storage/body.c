/*
 * body.c
 *		The large parts of a message, stored once for all the rows that refer to them.
 *
 * A shared body is a row with a message's body, envelope and properties.  It is never updated.  A
 * row may be given a reference to it only by the transaction that has stored it, or by one that
 * deletes another reference.  So no snapshot shows it without references while it may yet get one,
 * which is what body_clean_up.c relies on.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "utils/datum.h"
#include "utils/snapmgr.h"

#include "model/message_id.h"
#include "schedule/database.h"
#include "storage/body.h"
#include "storage/copy_list.h"
#include "storage/database_state.h"
#include "storage/range_scan.h"
#include "storage/row.h"

/* Stepping over this many index entries costs about as much as an index probe. */
#define STEPS_FOR_A_PROBE 16

/* A scan is made to reach this many times as far as the last one got. */
#define REACH_GROWTH 4

/* Ids that are this close are released as one range, and the worker passes those between. */
#define MAX_RELEASED_GAP 1024

/* What one call keeps between its uses of shared bodies. */
typedef struct BodyAccess
{
	/* The messages of a batch have bodies that lie close together, so one scan finds many. */
	RangeScan scan;
	bool scan_is_open;
	int64 scan_began_at;
	int64 current_id; /* of the row that the scan stands on, or zero */
	int steps_left;

	/* The ids that have been released, and that shared memory has yet to hear of; or zeros. */
	int64 first_released;
	int64 last_released;
} BodyAccess;

/*
 * Stores a message's body, envelope and properties under an id from the sequence of message
 * numbers.  This transaction must insert the copies with those keys, and some row must refer to it.
 * Returns what the rows must know of it.
 */
SharedContent
sbmsg_body_share(Store *store, int64 id, const Content *content, const MessageKey *copies,
				 int copy_count)
{
	bytea *list = copy_count > 0 ? sbmsg_copy_list_encode(id, copies, copy_count) : NULL;
	Datum values[NUM_BODY_COLUMNS];
	bool nulls[NUM_BODY_COLUMNS];
	RowImage row = {values, nulls};

	Assert(content->body != NULL);
	sbmsg_row_set(row, COL_BODY_ID, Int64GetDatum(id), true);
	sbmsg_row_set_pointer(row, COL_BODY_BODY, content->body_is_binary ? NULL : content->body);
	sbmsg_row_set_pointer(row, COL_BODY_BODY_BYTES, content->body_is_binary ? content->body : NULL);
	sbmsg_row_set_pointer(row, COL_BODY_COPIES, list);
	sbmsg_row_set_pointer(row, COL_BODY_PROPERTIES, content->properties.values);
	sbmsg_row_set_pointer(row, COL_BODY_PROPERTY_TYPES, content->properties.types);
	sbmsg_row_set_pointer(row, COL_BODY_ENVELOPE, content->envelope);

	/* The rows that refer to the body are written in this transaction, and decide on the flush. */
	sbmsg_row_insert(store, TABLE_BODY, row, MAY_SKIP_FLUSH);
	if (list != NULL)
		pfree(list);
	return (SharedContent){content->properties, content->envelope != NULL};
}

/* Hands the range of released ids to the worker. */
static void
announce_released(BodyAccess *access)
{
	DatabaseState *database;

	if (access->first_released == 0)
		return;
	database = sbmsg_database_state_lock();
	sbmsg_range_set_add(&database->released_bodies.set,
						(KeyRange){{access->first_released}, {access->last_released}});
	sbmsg_range_set_note(&database->released_bodies.set, (IndexKey){access->last_released});
	sbmsg_database_state_unlock(database);
	sbmsg_schedule_task_at_commit(TASK_CLEAN_UP);
	access->first_released = access->last_released = 0;
}

/* If the call fails instead, its deletions are undone, and the worker need not hear of them. */
static void
end_access(Store *store)
{
	if (store->bodies->scan_is_open)
		sbmsg_range_scan_close(&store->bodies->scan);
	announce_released(store->bodies);
	pfree(store->bodies);
}

static BodyAccess *
access_of(Store *store)
{
	if (store->bodies == NULL)
	{
		store->bodies = MemoryContextAllocZero(store->context, sizeof(BodyAccess));
		store->end_bodies = end_access;
	}
	return store->bodies;
}

/* Begins a new scan at the id, and returns false if that body is missing. */
static bool
probe(BodyAccess *access, int64 id)
{
	RangeScan *scan = &access->scan;
	int64 reach = 0;

	/* A B-tree scan works through a whole page before it returns, unless it has an upper bound. */
	if (access->current_id != 0 && id > access->current_id && access->steps_left > 0)
		reach = REACH_GROWTH * (id - access->scan_began_at);
	access->scan_began_at = id;
	sbmsg_range_scan_begin(scan, (KeyRange){{id}, {id + reach}});
	return sbmsg_range_scan_next(scan) && scan->key.major == id;
}

/*
 * Returns a cursor that stands on a body's row, or NULL if there is none.  Any version of the row
 * will do: it is never updated, and the snapshot that showed the caller a reference keeps it from
 * being vacuumed.
 */
static IndexCursor *
find_body(Store *store, int64 id)
{
	BodyAccess *access = access_of(store);
	RangeScan *scan = &access->scan;
	MemoryContext caller;
	bool found;

	if (access->current_id == id)
		return &scan->cursor;

	/* Callers reset their memory context between messages. */
	caller = MemoryContextSwitchTo(store->context);
	if (!access->scan_is_open)
		sbmsg_range_scan_open(scan, store, INDEX_BODY, 1, SnapshotAny, &access->steps_left);
	access->scan_is_open = true;
	access->steps_left = Min(access->steps_left + STEPS_FOR_A_PROBE, 64 * STEPS_FOR_A_PROBE);
	found = (access->current_id != 0 && id > access->current_id && id <= scan->last.major &&
			 sbmsg_range_scan_step_to(scan, (IndexKey){id})) ||
			probe(access, id);
	access->current_id = found ? id : 0;
	MemoryContextSwitchTo(caller);
	return found ? &scan->cursor : NULL;
}

static void *
copy_of(RowImage row, int column)
{
	return row.nulls[column] ? NULL : DatumGetPointer(datumCopy(row.values[column], false, -1));
}

static Jsonb *
jsonb_of(RowImage row, int column)
{
	return row.nulls[column] ? NULL : DatumGetJsonbPCopy(row.values[column]);
}

static void
load_shared(Store *store, Message *message)
{
	IndexCursor *cursor = find_body(store, message->body_id);
	Content *content = &message->content;
	RowImage row;

	if (cursor == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg("shared message body %lld is missing", (long long) message->body_id),
				 errhint("If a restore is running, wait for it to finish.")));
	row = (RowImage){cursor->row->tts_values, cursor->row->tts_isnull};

	content->body_is_binary = row.nulls[COL_BODY_BODY];
	content->body = copy_of(row, content->body_is_binary ? COL_BODY_BODY_BYTES : COL_BODY_BODY);
	message->shared.has_envelope = !row.nulls[COL_BODY_ENVELOPE];
	if (message->shared.has_envelope)
		content->envelope = copy_of(row, COL_BODY_ENVELOPE);

	/* These are known again by their address, which detoasting them later would change. */
	message->shared.properties =
		(Properties){jsonb_of(row, COL_BODY_PROPERTIES), jsonb_of(row, COL_BODY_PROPERTY_TYPES)};
	if (content->properties.values == NULL)
		content->properties = message->shared.properties;
	else
	{
		content->properties.values = DatumGetJsonbP(PointerGetDatum(content->properties.values));
		if (JB_ROOT_COUNT(content->properties.values) == 0)
			content->properties = (Properties){0};
	}
}

/*
 * Completes the content of a message that was read from a row, in the current memory context.  What
 * it adds may be toasted.  Call it before reading or changing the body, envelope, properties or id.
 * A message that is only written to a row does not need it, and calling it again does nothing.
 */
void
sbmsg_body_load(Store *store, Message *message)
{
	text **id = &message->content.fields[FIELD_MESSAGE_ID];

	if (message->id_seed != 0 && *id == NULL)
		*id = sbmsg_message_id_spell(message->id_seed, message->enqueued_sequence_number);
	if (message->body_id != 0 && message->content.body == NULL)
		load_shared(store, message);
}

/*
 * Completes a message's content, and makes the message refer to no shared body.  That is needed
 * before changing its body, and before storing it again while the row that it was read from stays.
 */
void
sbmsg_body_detach(Store *store, Message *message)
{
	sbmsg_body_load(store, message);
	message->body_id = 0;
	message->shared = (SharedContent){0};
	message->listed_as = (MessageKey){0};
}

/* Says that this call has deleted a reference to a body, so the worker must look at that. */
void
sbmsg_body_release(Store *store, int64 body_id)
{
	BodyAccess *access = access_of(store);

	Assert(body_id > 0);
	if (body_id < access->first_released - MAX_RELEASED_GAP ||
		body_id > access->last_released + MAX_RELEASED_GAP)
		announce_released(access);
	if (access->first_released == 0 || body_id < access->first_released)
		access->first_released = body_id;
	access->last_released = Max(access->last_released, body_id);
}

/*
 * Deletes a body whose only reference this call has deleted, and which will get no other.  It can
 * still be loaded until the call ends.
 */
void
sbmsg_body_delete(Store *store, int64 body_id)
{
	IndexCursor *cursor = find_body(store, body_id);

	/*
	 * The version that we find may be a dead one, left by a restore that failed.  The deletion of
	 * the reference decides on the flush.
	 */
	if (cursor == NULL ||
		!table_tuple_satisfies_snapshot(cursor->table, cursor->row, SnapshotSelf) ||
		!sbmsg_row_delete(store, TABLE_BODY, cursor->row->tts_tid, ON_CONFLICT_SKIP,
						  MAY_SKIP_FLUSH))
		sbmsg_body_release(store, body_id);
}
