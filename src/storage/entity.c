/*
 * entity.c
 *		The rows of the entity table.
 *
 * Reads see the latest state, whatever the caller's snapshot.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "storage/cursor.h"
#include "storage/entity.h"
#include "storage/key_lock.h"
#include "storage/row.h"
#include "storage/row_state.h"
#include "storage/sequence.h"

static const int forward_columns[NUM_FORWARDS] = {
	[SUBQUEUE_MAIN] = COL_ENTITY_FORWARD_TO_ID,
	[SUBQUEUE_DEAD] = COL_ENTITY_FORWARD_DEAD_LETTERS_TO_ID,
};

static EntityKind
kind_named(const char *name)
{
	if (strcmp(name, sbmsg_entity_kind_name(KIND_QUEUE)) == 0)
		return KIND_QUEUE;
	return strcmp(name, sbmsg_entity_kind_name(KIND_TOPIC)) == 0 ? KIND_TOPIC : KIND_SUBSCRIPTION;
}

static Jsonb *
copy_jsonb(const TupleTableSlot *slot, int column)
{
	return slot->tts_isnull[column] ? NULL : DatumGetJsonbPCopy(slot->tts_values[column]);
}

static void
copy_row(TupleTableSlot *slot, EntityRow *row)
{
	const Datum *values = slot->tts_values;

	row->id = DatumGetInt64(values[COL_ENTITY_ID]);
	row->root = slot->tts_isnull[COL_ENTITY_TOPIC_ID] ? row->id
													  : DatumGetInt64(values[COL_ENTITY_TOPIC_ID]);
	row->created_at = DatumGetTimestampTz(values[COL_ENTITY_CREATED_AT]);
	row->updated_at = DatumGetTimestampTz(values[COL_ENTITY_UPDATED_AT]);
	row->path = TextDatumGetCString(values[COL_ENTITY_PATH]);
	row->kind = kind_named(TextDatumGetCString(values[COL_ENTITY_KIND]));
	for (int id = 0; id < NUM_SETTINGS; id++)
	{
		int column = COL_ENTITY_FIRST_SETTING + id;
		NullableDatum *setting = &row->settings.values[id];
		int16 length;
		bool by_value;

		get_typlenbyval(sbmsg_settings[id].type, &length, &by_value);

		/* An entity that an earlier release stored or dumped lacks the settings added since. */
		if (slot->tts_isnull[column])
			*setting = sbmsg_setting_default(id, row->kind);
		else
			*setting = (NullableDatum){datumCopy(values[column], by_value, length)};
	}
	for (int subqueue = 0; subqueue < NUM_FORWARDS; subqueue++)
	{
		int column = forward_columns[subqueue];

		row->forward_ids[subqueue] = slot->tts_isnull[column] ? 0 : DatumGetInt64(values[column]);
	}
	row->azure_options = copy_jsonb(slot, COL_ENTITY_AZURE_OPTIONS);
	row->authorization_rules = copy_jsonb(slot, COL_ENTITY_AUTHORIZATION_RULES);
	row->has_start = !slot->tts_isnull[COL_ENTITY_START_AT];
	row->start_at = row->has_start ? DatumGetTimestampTz(values[COL_ENTITY_START_AT]) : 0;
	row->tid = slot->tts_tid;

	/*
	 * The cache tells versions apart by xmin.  All frozen rows report the same one, so we take the
	 * raw value.
	 */
	row->xmin = HeapTupleHeaderGetRawXmin(ExecFetchSlotHeapTuple(slot, false, NULL)->t_data);
}

static bool
fetch_one(IndexCursor *cursor, EntityRow *row)
{
	bool found = sbmsg_cursor_next(cursor);

	if (found)
		copy_row(cursor->row, row);
	sbmsg_cursor_close(cursor);
	return found;
}

/*
 * Copies the latest row of an entity into the current memory context, or returns false if there is
 * none.
 */
bool
sbmsg_entity_row_by_id(Store *store, EntityId id, EntityRow *row)
{
	IndexCursor cursor;

	sbmsg_cursor_open(&cursor, store, INDEX_ENTITY_ID, sbmsg_store_latest_snapshot());
	sbmsg_cursor_where(&cursor, 1, BTEqualStrategyNumber, id);
	return fetch_one(&cursor, row);
}

/* As sbmsg_entity_row_by_id(), for a path that is given as it is stored. */
bool
sbmsg_entity_row_by_path(Store *store, const char *path, EntityRow *row)
{
	IndexCursor cursor;

	sbmsg_cursor_open(&cursor, store, INDEX_ENTITY_PATH, sbmsg_store_latest_snapshot());
	sbmsg_cursor_where_text(&cursor, 1, path);
	return fetch_one(&cursor, row);
}

static EntityId *
copy_id(const TupleTableSlot *row)
{
	EntityId *id = palloc(sizeof(EntityId));

	*id = DatumGetInt64(row->tts_values[COL_ENTITY_ID]);
	return id;
}

static List *
fetch_ids(IndexCursor *cursor)
{
	List *ids = NIL;

	while (sbmsg_cursor_next(cursor))
		ids = lappend(ids, copy_id(cursor->row));
	sbmsg_cursor_close(cursor);
	return ids;
}

/* Lists pointers to the ids of a topic's subscriptions, oldest first. */
List *
sbmsg_entity_subscription_ids(Store *store, EntityId topic)
{
	IndexCursor cursor;

	sbmsg_cursor_open(&cursor, store, INDEX_ENTITY_TOPIC, sbmsg_store_latest_snapshot());
	sbmsg_cursor_where(&cursor, 1, BTEqualStrategyNumber, topic);
	return fetch_ids(&cursor);
}

/* Returns the id of the topic's first subscription with a higher id than "after", or zero. */
EntityId
sbmsg_entity_next_subscription_id(Store *store, EntityId topic, EntityId after)
{
	IndexCursor cursor;
	EntityId id;

	sbmsg_cursor_open(&cursor, store, INDEX_ENTITY_TOPIC, sbmsg_store_latest_snapshot());
	sbmsg_cursor_where(&cursor, 1, BTEqualStrategyNumber, topic);
	sbmsg_cursor_where(&cursor, 2, BTGreaterStrategyNumber, after);
	id = sbmsg_cursor_next(&cursor) ? DatumGetInt64(cursor.row->tts_values[COL_ENTITY_ID]) : 0;
	sbmsg_cursor_close(&cursor);
	return id;
}

/*
 * Lists pointers to the ids of the entities that forward a subqueue to a path, or to any path if
 * that is NULL.
 */
List *
sbmsg_entity_source_ids(Store *store, Subqueue subqueue, const char *destination)
{
	IndexId index = subqueue == SUBQUEUE_MAIN ? INDEX_ENTITY_FORWARD : INDEX_ENTITY_DEAD_FORWARD;
	IndexCursor cursor;

	sbmsg_cursor_open(&cursor, store, index, sbmsg_store_latest_snapshot());
	if (destination != NULL)
		sbmsg_cursor_where_text(&cursor, 1, destination);
	return fetch_ids(&cursor);
}

/*
 * Fills in an Entity from its row.  Its strings are allocated anew, in the current memory context.
 */
void
sbmsg_entity_decode(const EntityRow *row, Entity *entity)
{
	*entity =
		(Entity){.id = row->id, .root = row->root, .kind = row->kind, .path = pstrdup(row->path)};
	sbmsg_settings_decode(&row->settings, entity);
	memcpy(entity->forward_ids, row->forward_ids, sizeof(entity->forward_ids));
	entity->has_start = row->has_start;
	entity->start_at = row->start_at;
}

static void
encode_row(const EntityRow *row, Datum *values, bool *nulls)
{
	memset(nulls, 0, NUM_ENTITY_COLUMNS * sizeof(bool));
	values[COL_ENTITY_ID] = Int64GetDatum(row->id);
	values[COL_ENTITY_TOPIC_ID] = Int64GetDatum(row->root);
	nulls[COL_ENTITY_TOPIC_ID] = row->kind != KIND_SUBSCRIPTION;
	values[COL_ENTITY_CREATED_AT] = TimestampTzGetDatum(row->created_at);
	values[COL_ENTITY_UPDATED_AT] = TimestampTzGetDatum(row->updated_at);
	values[COL_ENTITY_PATH] = CStringGetTextDatum(row->path);
	values[COL_ENTITY_KIND] = CStringGetTextDatum(sbmsg_entity_kind_name(row->kind));
	for (int id = 0; id < NUM_SETTINGS; id++)
	{
		values[COL_ENTITY_FIRST_SETTING + id] = row->settings.values[id].value;
		nulls[COL_ENTITY_FIRST_SETTING + id] = row->settings.values[id].isnull;
	}
	for (int subqueue = 0; subqueue < NUM_FORWARDS; subqueue++)
	{
		EntityId id = row->forward_ids[subqueue];

		sbmsg_row_set((RowImage){values, nulls}, forward_columns[subqueue], Int64GetDatum(id),
					  id != 0);
	}
	values[COL_ENTITY_AZURE_OPTIONS] = PointerGetDatum(row->azure_options);
	nulls[COL_ENTITY_AZURE_OPTIONS] = row->azure_options == NULL;
	values[COL_ENTITY_AUTHORIZATION_RULES] = PointerGetDatum(row->authorization_rules);
	nulls[COL_ENTITY_AUTHORIZATION_RULES] = row->authorization_rules == NULL;
	values[COL_ENTITY_START_AT] = TimestampTzGetDatum(row->start_at);
	nulls[COL_ENTITY_START_AT] = !row->has_start;
}

/*
 * Closes a cursor with a dirty snapshot, after looking for one row and for the open transaction
 * that is writing it.
 */
static bool
find_dirty(IndexCursor *cursor, TransactionId *in_progress_xid)
{
	bool found = sbmsg_cursor_next(cursor);

	*in_progress_xid = found ? sbmsg_row_in_progress_xid(cursor->snapshot) : InvalidTransactionId;
	sbmsg_cursor_close(cursor);
	return found;
}

static bool
path_is_taken(Store *store, const char *path, TransactionId *in_progress_xid)
{
	SnapshotData dirty;
	IndexCursor cursor;

	InitDirtySnapshot(dirty);
	sbmsg_cursor_open(&cursor, store, INDEX_ENTITY_PATH, &dirty);
	sbmsg_cursor_where_text(&cursor, 1, path);
	return find_dirty(&cursor, in_progress_xid);
}

/* Is another open transaction creating, altering or dropping the entity? */
bool
sbmsg_entity_is_being_changed(Store *store, EntityId id)
{
	SnapshotData dirty;
	IndexCursor cursor;
	TransactionId in_progress_xid;

	InitDirtySnapshot(dirty);
	sbmsg_cursor_open(&cursor, store, INDEX_ENTITY_ID, &dirty);
	sbmsg_cursor_where(&cursor, 1, BTEqualStrategyNumber, id);
	find_dirty(&cursor, &in_progress_xid);
	return TransactionIdIsValid(in_progress_xid);
}

/*
 * A KeyedWrite.  It gives the EntityRow an id and inserts it, or leaves its id zero if the path is
 * taken.
 */
static TransactionId
insert_unless_taken(Store *store, void *argument)
{
	EntityRow *row = argument;
	Datum values[NUM_ENTITY_COLUMNS];
	bool nulls[NUM_ENTITY_COLUMNS];
	TransactionId in_progress_xid;

	if (path_is_taken(store, row->path, &in_progress_xid))
		return in_progress_xid;
	row->id = sbmsg_sequence_next_entity_id();
	if (row->kind != KIND_SUBSCRIPTION)
		row->root = row->id;
	encode_row(row, values, nulls);
	sbmsg_row_insert(store, TABLE_ENTITY, (RowImage){values, nulls}, FLUSH_AT_COMMIT);
	return InvalidTransactionId;
}

/*
 * Gives the row an id, inserts it, and announces the change.  Returns false if the path was taken,
 * after waiting for the transaction that took it.  The caller should then look again.
 */
bool
sbmsg_entity_insert(Store *store, EntityRow *row)
{
	row->id = 0;
	if (!sbmsg_key_try_write(store, (RowKey){TABLE_ENTITY, 0, row->path}, insert_unless_taken,
							 row) ||
		row->id == 0)
		return false;
	sbmsg_catalog_announce_change();
	return true;
}

/*
 * Writes a row that has been read and changed, and announces that.  Waits for other writers, and
 * returns false if one of them committed; the caller should then read the row again.
 */
bool
sbmsg_entity_update(Store *store, const EntityRow *row)
{
	Datum values[NUM_ENTITY_COLUMNS];
	bool nulls[NUM_ENTITY_COLUMNS];
	ItemPointerData tid = row->tid;

	encode_row(row, values, nulls);
	if (!sbmsg_row_update(store, TABLE_ENTITY, &tid, (RowImage){values, nulls}, ON_CONFLICT_WAIT,
						  FLUSH_AT_COMMIT))
		return false;
	sbmsg_catalog_announce_change();
	return true;
}

/*
 * Deletes a row that has been read, and announces that.  It waits and fails as
 * sbmsg_entity_update() does.
 */
bool
sbmsg_entity_delete(Store *store, const EntityRow *row)
{
	if (!sbmsg_row_delete(store, TABLE_ENTITY, row->tid, ON_CONFLICT_WAIT, FLUSH_AT_COMMIT))
		return false;
	sbmsg_catalog_announce_change();
	return true;
}
