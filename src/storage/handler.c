/*
 * handler.c
 *		The rows of the handler table.
 *
 * Each handler has a heavyweight lock.  Whoever changes the row holds it exclusively, and each
 * transaction that calls the routine shares it.  So a change waits for the calls in hand, and no
 * call begins under a definition that has ended.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "model/duration.h"
#include "storage/cursor.h"
#include "storage/handler.h"
#include "storage/row.h"
#include "storage/row_state.h"

/* The last field of an advisory lock's tag.  The server's own functions use 1 and 2. */
#define RESTORE_LOCK_KIND 3

static void
open_range(IndexCursor *cursor, Store *store, Snapshot snapshot, MailboxId first, MailboxId last)
{
	sbmsg_cursor_open(cursor, store, INDEX_HANDLER, snapshot);
	sbmsg_cursor_where(cursor, 1, BTGreaterEqualStrategyNumber, first);
	sbmsg_cursor_where(cursor, 1, BTLessEqualStrategyNumber, last);
}

static void
open_entity(IndexCursor *cursor, Store *store, Snapshot snapshot, EntityId entity)
{
	open_range(cursor, store, snapshot, MailboxOf(entity, 0), MailboxOf(entity + 1, 0) - 1);
}

static HandlerRow
read_row(const TupleTableSlot *slot)
{
	const Datum *values = slot->tts_values;
	HandlerRow row = {
		.mailbox = DatumGetInt64(values[COL_HANDLER_MAILBOX]),
		.concurrency = DatumGetInt32(values[COL_HANDLER_CONCURRENCY]),
		.awaits_role = slot->tts_isnull[COL_HANDLER_ROLE],
		.role_name = TextDatumGetCString(values[COL_HANDLER_ROLE_NAME]),
		.routine_schema = TextDatumGetCString(values[COL_HANDLER_ROUTINE_SCHEMA]),
		.routine_name = TextDatumGetCString(values[COL_HANDLER_ROUTINE_NAME]),
		.routine_owner = TextDatumGetCString(values[COL_HANDLER_ROUTINE_OWNER]),
		.tid = slot->tts_tid,
	};

	if (!row.awaits_role)
		row.role = DatumGetObjectId(values[COL_HANDLER_ROLE]);
	if (!slot->tts_isnull[COL_HANDLER_TIMEOUT])
		row.timeout =
			sbmsg_duration_from_interval("timeout", values[COL_HANDLER_TIMEOUT], 0, MAX_DURATION);
	return row;
}

static RowImage
make_image(const HandlerRow *row)
{
	RowImage image = {palloc(NUM_HANDLER_COLUMNS * sizeof(Datum)),
					  palloc(NUM_HANDLER_COLUMNS * sizeof(bool))};

	sbmsg_row_set(image, COL_HANDLER_MAILBOX, Int64GetDatum(row->mailbox), true);
	sbmsg_row_set(image, COL_HANDLER_CONCURRENCY, Int32GetDatum(row->concurrency), true);
	sbmsg_row_set(image, COL_HANDLER_ROLE, ObjectIdGetDatum(row->role), !row->awaits_role);
	sbmsg_row_set(image, COL_HANDLER_TIMEOUT, sbmsg_duration_to_interval(row->timeout),
				  row->timeout != 0);
	sbmsg_row_set_pointer(image, COL_HANDLER_ROLE_NAME, cstring_to_text(row->role_name));
	sbmsg_row_set_pointer(image, COL_HANDLER_ROUTINE_SCHEMA, cstring_to_text(row->routine_schema));
	sbmsg_row_set_pointer(image, COL_HANDLER_ROUTINE_NAME, cstring_to_text(row->routine_name));
	sbmsg_row_set_pointer(image, COL_HANDLER_ROUTINE_OWNER, cstring_to_text(row->routine_owner));
	return image;
}

/* Finds the latest committed handler of a mailbox, or returns false. */
bool
sbmsg_handler_row_find(Store *store, MailboxId mailbox, HandlerRow *row)
{
	IndexCursor cursor;
	bool found;

	open_range(&cursor, store, sbmsg_store_latest_snapshot(), mailbox, mailbox);
	found = sbmsg_cursor_next(&cursor);
	if (found)
		*row = read_row(cursor.row);
	sbmsg_cursor_close(&cursor);
	return found;
}

/* Lists the HandlerRows of the database, with those of dropped entities that await the purge. */
List *
sbmsg_handler_row_list(Store *store)
{
	IndexCursor cursor;
	List *rows = NIL;

	open_range(&cursor, store, sbmsg_store_latest_snapshot(), 0, PG_INT64_MAX);
	while (sbmsg_cursor_next(&cursor))
	{
		HandlerRow *row = palloc(sizeof(HandlerRow));

		*row = read_row(cursor.row);
		rows = lappend(rows, row);
	}
	sbmsg_cursor_close(&cursor);
	return rows;
}

/*
 * Has any mailbox of the entity a handler, committed or not?  Also says whether an open transaction
 * is writing one.
 */
bool
sbmsg_handler_row_may_exist(Store *store, EntityId entity, bool *is_being_changed)
{
	SnapshotData dirty;
	IndexCursor cursor;
	bool found = false;

	*is_being_changed = false;
	InitDirtySnapshot(dirty);
	open_entity(&cursor, store, &dirty, entity);
	while (sbmsg_cursor_next(&cursor))
	{
		found = true;
		*is_being_changed |= TransactionIdIsValid(sbmsg_row_in_progress_xid(&dirty));
	}
	sbmsg_cursor_close(&cursor);
	return found;
}

static LOCKTAG
handler_lock(MailboxId mailbox)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, sbmsg_catalog()->tables[TABLE_HANDLER], (uint32) mailbox,
					   (uint16) (mailbox >> 32));
	return tag;
}

/*
 * Keeps a mailbox's handler as it is until the transaction ends.  Returns false, without waiting,
 * if somebody is changing it or wants to.
 */
bool
sbmsg_handler_row_try_share(MailboxId mailbox)
{
	LOCKTAG tag = handler_lock(mailbox);

	return LockAcquire(&tag, ShareLock, false, true) != LOCKACQUIRE_NOT_AVAIL;
}

/* Waits for a handler's calls and for other changes, and keeps both off until our end. */
void
sbmsg_handler_row_lock(MailboxId mailbox)
{
	LOCKTAG tag = handler_lock(mailbox);

	(void) LockAcquire(&tag, ExclusiveLock, false, false);
}

/* Adds a handler.  The caller has locked it, and has found none since. */
void
sbmsg_handler_row_insert(Store *store, const HandlerRow *row)
{
	sbmsg_row_insert(store, TABLE_HANDLER, make_image(row), FLUSH_AT_COMMIT);
	sbmsg_catalog_announce_change();
}

/* Deletes a handler that the caller has locked, and has found since. */
void
sbmsg_handler_row_delete(Store *store, const HandlerRow *row)
{
	sbmsg_row_delete(store, TABLE_HANDLER, row->tid, ON_CONFLICT_WAIT, FLUSH_AT_COMMIT);
	sbmsg_catalog_announce_change();
}

/* Ties a restored handler to its role.  The caller shares its lock, and has found it since. */
void
sbmsg_handler_row_set_role(Store *store, const HandlerRow *row, Oid role)
{
	HandlerRow changed = *row;

	Assert(row->awaits_role);
	changed.awaits_role = false;
	changed.role = role;
	sbmsg_row_update(store, TABLE_HANDLER, &changed.tid, make_image(&changed), ON_CONFLICT_SKIP,
					 FLUSH_AT_COMMIT);
}

/*
 * Deletes the handlers of a dropped entity, without waiting.  Returns false if an open transaction
 * is writing one of them.
 */
bool
sbmsg_handler_row_delete_all(Store *store, EntityId entity)
{
	SnapshotData dirty;
	IndexCursor cursor;
	bool is_complete = true;

	InitDirtySnapshot(dirty);
	open_entity(&cursor, store, &dirty, entity);
	while (sbmsg_cursor_next(&cursor))
		is_complete &= !TransactionIdIsValid(dirty.xmin) &&
					   sbmsg_row_delete(store, TABLE_HANDLER, cursor.row->tts_tid, ON_CONFLICT_SKIP,
										FLUSH_AT_COMMIT);
	sbmsg_cursor_close(&cursor);
	return is_complete;
}

/* It is an advisory lock because no other kind outlasts an error, and a restore goes on after one.
 */
static LOCKTAG
restore_lock(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, sbmsg_catalog()->tables[TABLE_HANDLER], 0,
						 RESTORE_LOCK_KIND);
	return tag;
}

/*
 * Call when a restore has loaded the table.  Any handlers in it wait for this connection to end.  A
 * restore makes the indexes, constraints and triggers that routines rely on after it loads all
 * rows.
 */
void
sbmsg_handler_row_note_restore(void)
{
	Store *store = sbmsg_store_open(AccessShareLock);
	LOCKTAG tag = restore_lock();

	if (sbmsg_cursor_finds_any(store, INDEX_HANDLER, SnapshotSelf))
		(void) LockAcquire(&tag, RowExclusiveLock, true, false);
	sbmsg_store_close(store);
}

/* Is the connection that restored the handlers still there? */
bool
sbmsg_handler_row_restore_is_open(void)
{
	LOCKTAG tag = restore_lock();

	/* Our own lock would not conflict. */
	if (LockHeldByMeCompat(&tag, RowExclusiveLock) ||
		LockAcquire(&tag, ShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, ShareLock, false);
	return false;
}
