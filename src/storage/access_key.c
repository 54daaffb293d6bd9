/*
 * access_key.c
 *		The rows of the access key table.
 *
 * Roles are kept by oid, as for grants.  The key of a dropped role counts as gone, though its row
 * stays until the worker or a new key of that name comes.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "errors.h"
#include "storage/access_key.h"
#include "storage/cursor.h"
#include "storage/grant.h"
#include "storage/key_lock.h"
#include "storage/row.h"
#include "storage/row_state.h"

static AccessKey
make_key(Datum role, Datum stored_digest, ItemPointerData tid)
{
	AccessKey key = {.role = DatumGetObjectId(role), .tid = tid};
	const bytea *digest = DatumGetByteaPP(stored_digest);

	if (VARSIZE_ANY_EXHDR(digest) != sizeof(key.digest))
		elog(ERROR, "stored access key has a digest of the wrong length");
	memcpy(key.digest, VARDATA_ANY(digest), sizeof(key.digest));
	return key;
}

static bool
find_row(Store *store, const char *name, Snapshot snapshot, AccessKey *key)
{
	IndexCursor cursor;
	bool found;

	sbmsg_cursor_open(&cursor, store, INDEX_ACCESS_KEY, snapshot);
	sbmsg_cursor_where_text(&cursor, 1, name);
	found = sbmsg_cursor_next(&cursor);
	if (found)
		*key = make_key(cursor.row->tts_values[COL_KEY_ROLE],
						cursor.row->tts_values[COL_KEY_DIGEST], cursor.row->tts_tid);
	sbmsg_cursor_close(&cursor);
	return found;
}

/*
 * Finds the latest committed key of that name.  Returns false if there is none, or its role is
 * gone.
 */
bool
sbmsg_access_key_find(Store *store, const char *name, AccessKey *key)
{
	return find_row(store, name, sbmsg_store_latest_snapshot(), key) &&
		   sbmsg_grant_role_exists(key->role, sbmsg_store_latest_snapshot());
}

/* A request to add a key, and what it met. */
typedef struct KeyInsertion
{
	const char *name;
	RowImage row;
	bool is_taken;
	AccessKey existing; /* if the name is taken */
} KeyInsertion;

/* A KeyedWrite. */
static TransactionId
insert_unless_taken(Store *store, void *argument)
{
	KeyInsertion *insertion = argument;
	SnapshotData dirty;

	InitDirtySnapshot(dirty);
	insertion->is_taken = find_row(store, insertion->name, &dirty, &insertion->existing);
	if (insertion->is_taken)
		return sbmsg_row_in_progress_xid(&dirty);
	sbmsg_row_insert(store, TABLE_ACCESS_KEY, insertion->row, FLUSH_AT_COMMIT);
	sbmsg_catalog_announce_change();
	return InvalidTransactionId;
}

static bool
insert_key(Store *store, const char *name, const AccessKey *key, TimestampTz created_at)
{
	bytea *digest =
		(bytea *) cstring_to_text_with_len((const char *) key->digest, sizeof(key->digest));
	Datum values[NUM_KEY_COLUMNS] = {[COL_KEY_NAME] = CStringGetTextDatum(name),
									 [COL_KEY_ROLE] = ObjectIdGetDatum(key->role),
									 [COL_KEY_CREATED_AT] = TimestampTzGetDatum(created_at),
									 [COL_KEY_DIGEST] = PointerGetDatum(digest)};
	bool nulls[NUM_KEY_COLUMNS] = {false};
	KeyInsertion insertion = {name, {values, nulls}};

	for (;;)
	{
		sbmsg_key_write(store, (RowKey){TABLE_ACCESS_KEY, 0, name}, insert_unless_taken,
						&insertion);
		if (!insertion.is_taken)
			return true;
		if (sbmsg_grant_role_exists(insertion.existing.role, sbmsg_store_latest_snapshot()))
			return false;

		/* The name is held by the key of a dropped role, which counts as gone. */
		sbmsg_access_key_delete(store, &insertion.existing);
	}
}

/*
 * Adds a key, or returns false if the name is taken.  Waits for others who are adding or dropping
 * it.
 */
bool
sbmsg_access_key_insert(Store *store, const char *name, const AccessKey *key)
{
	return insert_key(store, name, key, store->now);
}

/*
 * Deletes a key that has been found.  Waits for others who are deleting it, and returns false if
 * one of them commits.
 */
bool
sbmsg_access_key_delete(Store *store, const AccessKey *key)
{
	bool deleted =
		sbmsg_row_delete(store, TABLE_ACCESS_KEY, key->tid, ON_CONFLICT_WAIT, FLUSH_AT_COMMIT);

	sbmsg_catalog_announce_change();
	return deleted;
}

/* Reads a column of sb.dumped_access_key, none of whose columns can be null. */
static Datum
restored_value(TupleTableSlot *row, const char *column)
{
	AttrNumber number = get_attnum(row->tts_tableOid, column);
	bool is_null;

	if (number == InvalidAttrNumber)
		elog(ERROR, "table of dumped access keys has no column \"%s\"", column);
	return slot_getattr(row, number, &is_null);
}

static void
store_restored_key(Store *store, TupleTableSlot *row)
{
	char *name = TextDatumGetCString(restored_value(row, "name"));
	AccessKey key =
		make_key(restored_value(row, "role"), restored_value(row, "digest"), row->tts_tid);

	if (!insert_key(store, name, &key, DatumGetTimestampTz(restored_value(row, "created_at"))))
		ereport(WARNING,
				(errcode(ERRCODE_SBMSG_ALREADY_EXISTS),
				 errmsg("could not restore access key \"%s\": a key of that name exists", name)));
}

/*
 * A dump has its keys in a table of their own, whose trigger sends them on to ours; see
 * sql/install/17_key_backup.sql.  A restore with triggers disabled leaves them in that table, where
 * they do not work and row security does not guard them.  So we move them.
 */
static void
move_restored_keys(Store *store)
{
	Oid schema = RelationGetNamespace(sbmsg_store_table(store, TABLE_ACCESS_KEY));
	Oid table_id = get_relname_relid("dumped_access_key", schema);
	Relation table;
	Snapshot snapshot;
	TableScanDesc scan;
	TupleTableSlot *row;

	/*
	 * Waiting for the lock could deadlock with DROP EXTENSION.  If a restore holds it, that restore
	 * has yet to call sb.reset_hints(), which brings us here again.
	 */
	if (!OidIsValid(table_id) || !ConditionalLockRelationOid(table_id, RowExclusiveLock))
		return;
	table = table_open(table_id, NoLock);
	snapshot = RegisterSnapshot(sbmsg_store_latest_snapshot());
	scan = table_beginscan(table, snapshot, 0, NULL);
	row = table_slot_create(table, NULL);
	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		store_restored_key(store, row);
		simple_table_tuple_delete(table, &row->tts_tid, snapshot);
	}
	ExecDropSingleTupleTableSlot(row);
	table_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_close(table, NoLock);
}

/*
 * A task: deletes the keys of roles that are gone, before their oids can be given out again.  It
 * begins by taking in any keys that a restore has left outside our table.
 */
TaskResult
sbmsg_access_key_tidy(Store *store, AccessKeyPosition *position, int *budget)
{
	IndexCursor cursor;
	bool is_cut_short = false;

	if (position->after[0] == '\0')
		move_restored_keys(store);
	sbmsg_cursor_open(&cursor, store, INDEX_ACCESS_KEY, sbmsg_store_latest_snapshot());
	sbmsg_cursor_where_text_after(&cursor, 1, position->after);
	while (!is_cut_short && sbmsg_cursor_next(&cursor))
	{
		text_to_cstring_buffer(DatumGetTextPP(cursor.row->tts_values[COL_KEY_NAME]),
							   position->after, sizeof(position->after));
		*budget -= TASK_WRITE_COST;
		is_cut_short = *budget <= 0;
		if (!sbmsg_grant_role_exists(DatumGetObjectId(cursor.row->tts_values[COL_KEY_ROLE]),
									 cursor.snapshot))
			sbmsg_row_delete(store, TABLE_ACCESS_KEY, cursor.row->tts_tid, ON_CONFLICT_SKIP,
							 FLUSH_AT_COMMIT);
	}
	sbmsg_cursor_close(&cursor);
	return is_cut_short ? sbmsg_task_more() : sbmsg_task_done(NEVER);
}
