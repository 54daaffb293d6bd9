/*
 * grant.c
 *		The rows of the grant table.
 *
 * Roles are kept by oid, so a grant follows a rename, and a new role with a dropped one's name gets
 * nothing.  The role that set a forward is kept here too, for the same reason, in a row that is
 * named for the setting and gives no right.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_authid.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "storage/cursor.h"
#include "storage/grant.h"
#include "storage/key_lock.h"
#include "storage/range_scan.h"
#include "storage/row.h"
#include "storage/row_state.h"

/* Returns the name of one right, as the table and sb.grant() spell it. */
const char *
sbmsg_grant_right_name(Right right)
{
	switch (right)
	{
		case RIGHT_SEND:
			return "send";
		case RIGHT_PEEK:
			return "peek";
		case RIGHT_LISTEN:
			return "listen";
		case RIGHT_MANAGE:
			return "manage";
		default:
			return "create";
	}
}

/* Returns the right with this name, in any case, or zero if there is none. */
int
sbmsg_grant_right_named(const char *name)
{
	for (int right = 1; right <= ALL_RIGHTS; right <<= 1)
	{
		if (pg_strcasecmp(name, sbmsg_grant_right_name(right)) == 0)
			return right;
	}
	return 0;
}

static void
open_scope(IndexCursor *cursor, Store *store, EntityId scope, Snapshot snapshot)
{
	sbmsg_cursor_open(cursor, store, INDEX_GRANT, snapshot);
	if (scope != ANY_SCOPE)
		sbmsg_cursor_where(cursor, 1, BTEqualStrategyNumber, scope);
}

static Oid
grantee_of(const TupleTableSlot *row)
{
	return DatumGetObjectId(row->tts_values[COL_GRANT_GRANTEE]);
}

static int
right_of(const TupleTableSlot *row)
{
	return sbmsg_grant_right_named(TextDatumGetCString(row->tts_values[COL_GRANT_RIGHT_NAME]));
}

/*
 * Returns the mask of rights granted on exactly this scope to a role, to its roles or to PUBLIC.
 * For ANY_SCOPE, the result tells only whether the role has some right somewhere, and whether it
 * has more than Peek.
 */
int
sbmsg_grant_rights_held(Store *store, EntityId scope, Oid role)
{
	IndexCursor cursor;
	int rights = 0;

	open_scope(&cursor, store, scope, sbmsg_store_latest_snapshot());
	while (!(scope == ANY_SCOPE && (rights & ~RIGHT_PEEK) != 0) && sbmsg_cursor_next(&cursor))
	{
		Oid grantee = grantee_of(cursor.row);

		/*
		 * A dropped role can still be connected, and has_privs_of_role() is true of a role and
		 * itself.
		 */
		if (grantee == ACL_ID_PUBLIC || (has_privs_of_role(role, grantee) &&
										 SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(grantee))))
			rights |= right_of(cursor.row);
	}
	sbmsg_cursor_close(&cursor);
	return rights;
}

/*
 * Returns a role's rights on a scope, committed or not.  It stops at one that an open transaction
 * is writing.
 */
static int
granted_already(Store *store, EntityId scope, Oid role, TransactionId *in_progress_xid)
{
	SnapshotData dirty;
	IndexCursor cursor;
	int rights = 0;

	*in_progress_xid = InvalidTransactionId;
	InitDirtySnapshot(dirty);
	open_scope(&cursor, store, scope, &dirty);
	while (!TransactionIdIsValid(*in_progress_xid) && sbmsg_cursor_next(&cursor))
	{
		if (grantee_of(cursor.row) == role)
		{
			rights |= right_of(cursor.row);
			*in_progress_xid = sbmsg_row_in_progress_xid(&dirty);
		}
	}
	sbmsg_cursor_close(&cursor);
	return rights;
}

typedef struct Grant
{
	EntityId scope;
	Oid role;
	int rights;
} Grant;

/* A KeyedWrite.  It inserts those rights of a Grant that the role lacks. */
static TransactionId
insert_missing_rights(Store *store, void *argument)
{
	const Grant *grant = argument;
	TransactionId in_progress_xid;
	int missing =
		grant->rights & ~granted_already(store, grant->scope, grant->role, &in_progress_xid);

	if (TransactionIdIsValid(in_progress_xid))
		return in_progress_xid;
	for (int right = 1; right <= ALL_RIGHTS; right <<= 1)
	{
		Datum values[NUM_GRANT_COLUMNS] = {Int64GetDatum(grant->scope),
										   ObjectIdGetDatum(grant->role),
										   CStringGetTextDatum(sbmsg_grant_right_name(right))};
		bool nulls[NUM_GRANT_COLUMNS] = {false};

		if (missing & right)
			sbmsg_row_insert(store, TABLE_GRANT, (RowImage){values, nulls}, FLUSH_AT_COMMIT);
	}
	return InvalidTransactionId;
}

/*
 * Grants a mask of rights.  Waits for others who are changing the same role's rights on this scope.
 */
void
sbmsg_grant_insert(Store *store, EntityId scope, Oid role, int rights)
{
	Grant grant = {scope, role, rights};

	Assert(scope != ANY_SCOPE && (rights & ~ALL_RIGHTS) == 0);
	sbmsg_key_write(store, (RowKey){TABLE_GRANT, scope, ""}, insert_missing_rights, &grant);
	sbmsg_catalog_announce_change();
}

/* Revokes a mask of rights.  Waits for others who are revoking the same. */
void
sbmsg_grant_delete(Store *store, EntityId scope, Oid role, int rights)
{
	IndexCursor cursor;

	open_scope(&cursor, store, scope, sbmsg_store_latest_snapshot());
	while (sbmsg_cursor_next(&cursor))
	{
		if (grantee_of(cursor.row) == role && (right_of(cursor.row) & rights) != 0)
			sbmsg_row_delete(store, TABLE_GRANT, cursor.row->tts_tid, ON_CONFLICT_WAIT,
							 FLUSH_AT_COMMIT);
	}
	sbmsg_cursor_close(&cursor);
	sbmsg_catalog_announce_change();
}

/* Lists the oids of the roles that were granted a right on exactly this scope. */
List *
sbmsg_grant_list_roles(Store *store, EntityId scope, Right right)
{
	IndexCursor cursor;
	List *roles = NIL;

	open_scope(&cursor, store, scope, sbmsg_store_latest_snapshot());
	while (sbmsg_cursor_next(&cursor))
	{
		if (right_of(cursor.row) == (int) right)
			roles = lappend_oid(roles, grantee_of(cursor.row));
	}
	sbmsg_cursor_close(&cursor);
	return roles;
}

static bool
seek_setter(IndexCursor *cursor, Store *store, EntityId source, SettingId setting)
{
	open_scope(cursor, store, source, sbmsg_store_latest_snapshot());
	while (sbmsg_cursor_next(cursor))
	{
		if (strcmp(TextDatumGetCString(cursor->row->tts_values[COL_GRANT_RIGHT_NAME]),
				   sbmsg_settings[setting].name) == 0)
			return true;
	}
	return false;
}

/* Returns the role that set a forward, or InvalidOid if that is not known or has been dropped. */
Oid
sbmsg_grant_find_setter(Store *store, EntityId source, SettingId setting)
{
	IndexCursor cursor;
	Oid role = seek_setter(&cursor, store, source, setting) ? grantee_of(cursor.row) : InvalidOid;

	sbmsg_cursor_close(&cursor);
	return OidIsValid(role) && sbmsg_grant_role_exists(role, sbmsg_store_latest_snapshot())
			   ? role
			   : InvalidOid;
}

/*
 * Records the role that set a forward, or forgets it if that is InvalidOid.  The caller must have
 * written the source's row, which keeps other writers away.
 */
void
sbmsg_grant_replace_setter(Store *store, EntityId source, SettingId setting, Oid role)
{
	Datum values[NUM_GRANT_COLUMNS] = {Int64GetDatum(source), ObjectIdGetDatum(role),
									   CStringGetTextDatum(sbmsg_settings[setting].name)};
	bool nulls[NUM_GRANT_COLUMNS] = {false};
	IndexCursor cursor;

	if (seek_setter(&cursor, store, source, setting))
		sbmsg_row_delete(store, TABLE_GRANT, cursor.row->tts_tid, ON_CONFLICT_WAIT,
						 FLUSH_AT_COMMIT);
	sbmsg_cursor_close(&cursor);
	if (OidIsValid(role))
		sbmsg_row_insert(store, TABLE_GRANT, (RowImage){values, nulls}, FLUSH_AT_COMMIT);
}

/*
 * Deletes the grants of a dropped entity, without waiting.  Returns false if an open transaction is
 * writing one of them.
 */
bool
sbmsg_grant_delete_all(Store *store, EntityId scope)
{
	SnapshotData dirty;
	IndexCursor cursor;
	bool complete = true;
	bool found = false;

	InitDirtySnapshot(dirty);
	open_scope(&cursor, store, scope, &dirty);
	while (sbmsg_cursor_next(&cursor))
	{
		found = true;
		complete &= !TransactionIdIsValid(dirty.xmin) &&
					sbmsg_row_delete(store, TABLE_GRANT, cursor.row->tts_tid, ON_CONFLICT_SKIP,
									 FLUSH_AT_COMMIT);
	}
	sbmsg_cursor_close(&cursor);
	if (found)
		sbmsg_catalog_announce_change();
	return complete;
}

/*
 * Does the snapshot show the role?  We do not ask the system cache, which may be older than the
 * snapshot that showed a grant, and would then have a new role's grant taken for an orphan.
 */
bool
sbmsg_grant_role_exists(Oid role, Snapshot snapshot)
{
	Relation roles = table_open(AuthIdRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	bool exists;

	snapshot = RegisterSnapshot(snapshot);
	ScanKeyInit(&key, Anum_pg_authid_oid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(role));
	scan = systable_beginscan(roles, AuthIdOidIndexId, true, snapshot, 1, &key);
	exists = HeapTupleIsValid(systable_getnext(scan));
	systable_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_close(roles, AccessShareLock);
	return exists;
}

/*
 * A task: deletes the grants of roles that are gone, before their oids can be given out again.  The
 * position is the scope to resume with.
 */
TaskResult
sbmsg_grant_delete_orphans(Store *store, EntityId *position, int *budget)
{
	Snapshot snapshot = RegisterSnapshot(sbmsg_store_latest_snapshot());
	RangeScan scan;

	sbmsg_range_scan_open(&scan, store, INDEX_GRANT, 1, snapshot, budget);
	sbmsg_range_scan_begin(&scan, (KeyRange){{*position}, HIGHEST_KEY});
	while (sbmsg_range_scan_next(&scan))
	{
		Oid grantee = grantee_of(scan.cursor.row);

		/* Looking for a role takes about as long as a write. */
		*budget -= TASK_WRITE_COST;
		if (grantee != ACL_ID_PUBLIC && !sbmsg_grant_role_exists(grantee, snapshot))
			sbmsg_row_delete(store, TABLE_GRANT, scan.cursor.row->tts_tid, ON_CONFLICT_SKIP,
							 FLUSH_AT_COMMIT);
	}
	sbmsg_range_scan_close(&scan);
	UnregisterSnapshot(snapshot);
	*position = scan.key.major;
	return scan.is_finished ? sbmsg_task_done(NEVER) : sbmsg_task_more();
}
