/*
 * access_key.c
 *		The rows of the access key table.
 *
 * Roles are kept by oid, as for grants.  The key of a dropped role counts as
 * gone, though its row stays until the worker or a new key of that name comes.
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "store/access_key.h"
#include "store/grant.h"

enum
{
	COLUMN_NAME,
	COLUMN_ROLE,
	COLUMN_CREATED_AT,
	COLUMN_DIGEST,
	NUM_COLUMNS
};

static AccessKey
key_in(const TupleTableSlot *row)
{
	AccessKey key = {.role = DatumGetObjectId(row->tts_values[COLUMN_ROLE]), .tid = row->tts_tid};
	const bytea *digest = DatumGetByteaPP(row->tts_values[COLUMN_DIGEST]);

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
		*key = key_in(cursor.row);
	sbmsg_cursor_close(&cursor);
	return found;
}

/* Finds the latest committed key of a role that exists. */
bool
sbmsg_access_key_find(Store *store, const char *name, AccessKey *key)
{
	return find_row(store, name, sbmsg_latest_snapshot(), key) && sbmsg_role_exists(key->role, sbmsg_latest_snapshot());
}

/* Returns false if the name is taken.  Waits for others who are adding or dropping it. */
bool
sbmsg_access_key_insert(Store *store, const char *name, const AccessKey *key)
{
	bytea *digest = (bytea *) cstring_to_text_with_len((const char *) key->digest, sizeof(key->digest));
	Datum values[NUM_COLUMNS] = {CStringGetTextDatum(name), ObjectIdGetDatum(key->role), Int64GetDatum(store->now), PointerGetDatum(digest)};
	bool nulls[NUM_COLUMNS] = {false};

	for (;;)
	{
		LOCKTAG lock = sbmsg_key_lock(store, TABLE_ACCESS_KEY, 0, name);
		SnapshotData dirty;
		AccessKey existing;
		bool exists;

		InitDirtySnapshot(dirty);
		exists = find_row(store, name, &dirty, &existing);
		if (!exists)
			sbmsg_table_insert(store, TABLE_ACCESS_KEY, values, nulls);
		sbmsg_key_unlock(&lock);
		if (!exists)
			break;
		if (TransactionIdIsValid(sbmsg_dirty_decider(&dirty)))
			XactLockTableWait(sbmsg_dirty_decider(&dirty), NULL, NULL, XLTW_None);
		else if (sbmsg_role_exists(existing.role, sbmsg_latest_snapshot()))
			return false;
		else
			sbmsg_access_key_delete(store, &existing);
	}
	sbmsg_catalog_announce_change();
	return true;
}

/* Returns false if another transaction got there first. */
bool
sbmsg_access_key_delete(Store *store, const AccessKey *key)
{
	bool deleted = sbmsg_table_delete(store, TABLE_ACCESS_KEY, key->tid, ON_CONFLICT_WAIT);

	sbmsg_catalog_announce_change();
	return deleted;
}

/* Removes the keys of roles that are gone, before their oids can come round. */
void
sbmsg_access_key_delete_orphans(Store *store)
{
	IndexCursor cursor;

	sbmsg_cursor_open(&cursor, store, INDEX_ACCESS_KEY, sbmsg_latest_snapshot());
	while (sbmsg_cursor_next(&cursor))
	{
		if (!sbmsg_role_exists(DatumGetObjectId(cursor.row->tts_values[COLUMN_ROLE]), cursor.snapshot))
			sbmsg_table_delete(store, TABLE_ACCESS_KEY, cursor.row->tts_tid, ON_CONFLICT_SKIP);
	}
	sbmsg_cursor_close(&cursor);
}
