/*
 * restore.c
 *		Copes with rows that arrive by plain SQL, as from pg_restore.
 *
 * Tables and sequences are restored one by one.  A worker that activated a message meanwhile might
 * route it by half of its topic's rules, or number it from a sequence that is yet to be set, so it
 * waits for the restore to end.
 *
 * A dump's rows name their entities by id, so in a database with entities of its own they would
 * land in unrelated ones.  Tables come in any order, perhaps in parallel, and an error does not
 * stop the rest.  So each must tell by itself whether the entities are those of its own restore.
 * For that, the shared "loaders" say which tables the current restore has loaded, and by which
 * connection.  They are not in a table, since a refusal must outlast its transaction, and
 * serializable loaders would conflict there.
 */
#include "postgres.h"

#include "catalog/pg_subscription_rel.h"
#include "miscadmin.h"
#include "replication/logicalworker.h"
#include "storage/lock.h"
#include "utils/fmgrprotos.h"
#include "utils/guc.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "schedule/database.h"
#include "schedule/entity.h"
#include "storage/cursor.h"
#include "storage/database_state.h"
#include "storage/handler.h"
#include "storage/restore.h"
#include "storage/sequence.h"

/*
 * How long the worker stays away after a load, which must span the gap between two tables of one
 * restore.
 */
#define QUIET_PERIOD SECONDS(1)

StaticAssertDecl(NUM_TABLES <= MAX_LOADED_TABLES, "the state needs a loader for each table");

/*
 * Every script that pg_dump writes turns check_function_bodies off, so we know a restore by that.
 */
static bool
is_restoring(void)
{
	return !check_function_bodies && !IsLogicalWorker();
}

static TableId
id_of(Relation table)
{
	for (TableId id = 0; id < NUM_TABLES; id++)
	{
		if (sbmsg_catalog()->tables[id] == RelationGetRelid(table))
			return id;
	}
	elog(ERROR, "\"%s\" is not a table of sbmsg", RelationGetRelationName(table));
}

static bool
has_committed_rows(IndexId index)
{
	Store *store = sbmsg_store_open(AccessShareLock);
	bool found = sbmsg_cursor_finds_any(store, index, sbmsg_store_latest_snapshot());

	sbmsg_store_close(store);
	return found;
}

/*
 * May a restore load this table?  It may if there are no entities, or if they are its own.  They
 * are its own if the current restore has loaded them, and has loaded this table only by this
 * connection, if at all.  Otherwise the current restore is over.
 */
static bool
admit_load(TableId table)
{
	bool has_entities = has_committed_rows(INDEX_ENTITY_ID) || has_committed_rows(INDEX_TOMBSTONE);
	DatabaseState *database = sbmsg_database_state_lock();
	TimestampTz loader = database->loaders[table];
	bool goes_on = loader == MyStartTimestamp ||
				   (loader == 0 && (!has_entities || database->loaders[TABLE_ENTITY] != 0));

	if (!goes_on)
		sbmsg_database_state_end_restore(database);
	sbmsg_database_state_unlock(database);
	return goes_on || !has_entities;
}

/*
 * Does the table have rows that no subscription brought?  A subscription's first copy of a table
 * commits together with the state that says so, so rows that are there before that state are local.
 */
static bool
has_rows_of_its_own(IndexId index)
{
	char state;

	if (!has_committed_rows(index))
		return false;
	InvalidateCatalogSnapshot();
	state = sbmsg_catalog_subscription_state(
		sbmsg_catalog()->tables[sbmsg_catalog()->index_tables[index]]);
	return state == SUBREL_STATE_UNKNOWN || state == SUBREL_STATE_INIT ||
		   state == SUBREL_STATE_DATASYNC;
}

/*
 * Call before plain SQL inserts into one of our tables.  Refuses a restore or first copy that would
 * mix rows.
 */
void
sbmsg_restore_check_load(Relation table)
{
	if (IsLogicalWorker() &&
		(has_rows_of_its_own(INDEX_ENTITY_ID) || has_rows_of_its_own(INDEX_TOMBSTONE)))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("cannot replicate table \"%s\" into a database that already has queues or topics",
						RelationGetRelationName(table)),
				 errdetail("Its rows would be mixed with those of unrelated entities."),
				 errhint("Leave schema \"sb\" out of the publication, or subscribe in a new database.")));
	if (!is_restoring() || admit_load(id_of(table)))
		return;

	/*
	 * The restore will go on to set the sequences, which we cannot refuse, and might set them back.
	 */
	sbmsg_sequence_hold_all();
	ereport(ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("cannot restore table \"%s\" into a database that already has queues or topics",
					RelationGetRelationName(table)),
			 errdetail("Its rows would be mixed with those of unrelated entities."),
			 errhint("Restore into a new database, or drop the extension first.")));
}

/*
 * Call after plain SQL has inserted into one of our tables.  A load counts only from then on, so
 * that one that failed can be tried again.
 */
void
sbmsg_restore_note_load(Relation table)
{
	TableId id = id_of(table);
	DatabaseState *database = sbmsg_database_state_lock();

	if (is_restoring())
		database->loaders[id] = MyStartTimestamp;
	sbmsg_database_state_doubt_sequences(database);
	sbmsg_database_state_unlock(database);
	if (id == TABLE_HANDLER && is_restoring())
		sbmsg_handler_row_note_restore();
}

/* Returns the lock that each loading transaction holds, by which the worker knows of them. */
static LOCKTAG
loading_lock(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, sbmsg_catalog()->tables[TABLE_MESSAGE], 0, 0);
	return tag;
}

static TimestampTz
pause_worker_until(TimestampTz time)
{
	DatabaseState *database = sbmsg_database_state_lock();

	time = database->paused_until = Max(database->paused_until, time);
	sbmsg_database_state_unlock(database);
	return time;
}

/*
 * Makes shared memory, every backend and the worker forget what they have learned from the tables.
 * A load also pauses the worker.  Our scans see uncommitted rows, so resetting shared memory need
 * not wait for the commit.
 */
void
sbmsg_restore_note_change(bool is_loading)
{
	LOCKTAG tag = loading_lock();
	DatabaseState *database;

	if (is_loading)
	{
		(void) LockAcquire(&tag, RowExclusiveLock, false, false);
		pause_worker_until(sbmsg_now() + QUIET_PERIOD);
	}
	database = sbmsg_database_state_lock();
	sbmsg_database_state_reset_ranges(database);
	sbmsg_database_state_unlock(database);
	sbmsg_shared_reset_database();
	sbmsg_catalog_announce_reload();
	sbmsg_schedule_everything_at_commit();
}

static bool
someone_is_loading(void)
{
	LOCKTAG tag = loading_lock();

	if (LockAcquire(&tag, ShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, ShareLock, false);
	return false;
}

/* Returns the last message number that was drawn or set, or zero. */
static int64
last_number(void)
{
	LOCAL_FCINFO(call, 1);
	Datum last;

	InitFunctionCallInfoData(*call, NULL, 1, InvalidOid, NULL, NULL);
	call->args[0] = (NullableDatum){ObjectIdGetDatum(sbmsg_catalog()->sequence_numbers)};
	last = pg_sequence_last_value(call);
	return call->isnull ? 0 : DatumGetInt64(last);
}

static bool
has_been_loaded(TableId table)
{
	DatabaseState *database = sbmsg_database_state_lock();
	bool is_loaded = database->loaders[table] != 0;

	sbmsg_database_state_unlock(database);
	return is_loaded;
}

/*
 * A restore sets the sequences after it has loaded all the tables, so an unused sequence beside
 * restored rows that have its numbers means that it is not over.
 */
static bool
restore_has_yet_to_set_sequence(Store *store)
{
	static const IndexId numbered[] = {INDEX_MESSAGE_NUMBER, INDEX_PUBLISHED_NUMBER,
									   INDEX_POSITION};
	SnapshotData dirty;

	InitDirtySnapshot(dirty);
	for (int i = 0; i < (int) lengthof(numbered); i++)
	{
		if (has_been_loaded(sbmsg_catalog()->index_tables[numbered[i]]) && last_number() == 0 &&
			sbmsg_cursor_finds_any(store, numbered[i], &dirty))
			return true;
	}
	return false;
}

static bool
has_body_beyond(Store *store, Snapshot snapshot, int64 number)
{
	IndexCursor cursor;
	bool found;

	sbmsg_cursor_open(&cursor, store, INDEX_BODY, snapshot);
	sbmsg_cursor_where(&cursor, 1, BTGreaterStrategyNumber, number);
	found = sbmsg_cursor_next(&cursor);
	sbmsg_cursor_close(&cursor);
	return found;
}

/*
 * Might a snapshot that a task has just taken show restored bodies, and not yet the rows that refer
 * to them?  The worker's pause is too short to rely on, for a body that it freed would be lost.
 *
 * That is so if a load has begun during the task, or if the restore has yet to load a table of such
 * rows.  A restart forgets both, so it is also so until the sequence is past every body's id.  The
 * first send ends a restore, and moves the sequence on.
 */
bool
sbmsg_restore_may_lack_copies(Store *store, Snapshot snapshot)
{
	DatabaseState *database = sbmsg_database_state_lock();
	const TimestampTz *loaders = database->loaders;
	bool is_under_way =
		database->paused_until > store->now ||
		(loaders[TABLE_BODY] != 0 && (loaders[TABLE_MESSAGE] == 0 || loaders[TABLE_FINISHED] == 0 ||
									  loaders[TABLE_PUBLISHED] == 0));

	sbmsg_database_state_unlock(database);
	return is_under_way || has_body_beyond(store, snapshot, last_number());
}

/*
 * Looks for a restore, and returns the time until which the worker must do nothing.  That is often
 * long past.
 */
TimestampTz
sbmsg_restore_pause(Store *store)
{
	bool restoring = someone_is_loading() || restore_has_yet_to_set_sequence(store);

	return pause_worker_until(restoring ? store->now + QUIET_PERIOD : DT_NOBEGIN);
}

/* Returns the end of the worker's latest pause for a restore, without looking for a new one. */
TimestampTz
sbmsg_restore_paused_until(void)
{
	return pause_worker_until(DT_NOBEGIN);
}
