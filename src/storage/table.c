/*
 * table.c
 *		The store: the extension's tables, as one call has them open.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/snapmgr.h"

#include "storage/columns.h"
#include "storage/recycle.h"
#include "storage/relations.h"
#include "storage/table.h"
#include "storage/writer.h"

/* Readies a call for tables that logical replication writes to. */
static void
prepare_for_subscribed_tables(LOCKMODE lock_mode)
{
	/* A local write would leave the tables different from the publisher's, for good. */
	if (lock_mode == RowExclusiveLock)
		ereport(ERROR,
				(errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				 errmsg("cannot change or wait for messages while sbmsg's tables are subscribed to a publication"),
				 errhint("Connect to the publisher, or drop the subscription to take over from it.")));

	/* Replication changes entities, rights and keys unannounced, so each call rechecks them. */
	sbmsg_catalog_changes++;
}

/*
 * Opens a store in the current memory context, and locks the message table.  The lock mode is
 * RowExclusiveLock for a call that may write, and otherwise AccessShareLock.  Most callers want
 * sbmsg_call_begin(), which also brings the entity cache up to date.
 */
Store *
sbmsg_store_open(LOCKMODE lock_mode)
{
	Store *store = palloc0(sizeof(Store));

	Assert(lock_mode == RowExclusiveLock || lock_mode == AccessShareLock);
	store->context = CurrentMemoryContext;
	store->lock_mode = lock_mode;

	/* Taking a lock accepts invalidations, but not if the transaction already has that lock. */
	AcceptInvalidationMessages();
	sbmsg_store_table(store, TABLE_MESSAGE);
	if (unlikely(sbmsg_catalog()->is_subscribed))
		prepare_for_subscribed_tables(lock_mode);
	store->now = sbmsg_now();
	return store;
}

/*
 * Locks all the tables and the message sequence for writing, without waiting.  It is for the
 * worker, which must neither deadlock with DROP EXTENSION nor queue behind VACUUM FULL.  Returns
 * false if a lock is taken, or if the tables are gone or subscribed to a publication.
 */
bool
sbmsg_store_try_lock(void)
{
	for (int id = 0; id <= NUM_TABLES; id++)
	{
		const Catalog *catalog = sbmsg_catalog_if_installed();

		if (catalog == NULL ||
			!ConditionalLockRelationOid(id < NUM_TABLES ? catalog->tables[id]
														: catalog->sequence_numbers,
										RowExclusiveLock))
			return false;
	}
	return sbmsg_catalog_if_installed() != NULL && !sbmsg_catalog()->is_subscribed;
}

/*
 * Closes and frees a store, whose gathered rows must have been written.  A table that was written
 * stays locked until the transaction ends.  One that was only read is unlocked, so that a call
 * that goes on to wait holds up nobody.
 */
void
sbmsg_store_close(Store *store)
{
	if (store->gathered != NIL || store->appended != NIL || store->finished != NULL)
		elog(ERROR, "gathered messages have not been written");
	if (store->bodies != NULL)
		store->end_bodies(store);
	for (int id = 0; id < NUM_TABLES; id++)
	{
		OpenTable *table = &store->tables[id];

		if (table->writer != NULL)
			sbmsg_writer_close(table->writer);
		if (table->written)
			sbmsg_recycle_pages(id, table->relation);
		if (table->relation != NULL)
			table_close(table->relation, table->written ? NoLock : store->lock_mode);
	}
	pfree(store);
}

/* Returns one of the store's tables.  The first request for it takes the lock, and may wait. */
Relation
sbmsg_store_table(Store *store, TableId id)
{
	OpenTable *table = &store->tables[id];

	if (likely(table->columns != NULL))
		return table->relation;

	/* The extension may be dropped, or recreated, while we wait for the lock. */
	while (table->relation == NULL)
		table->relation = try_table_open(sbmsg_catalog()->tables[id], store->lock_mode);

	/* We may have waited for ALTER EXTENSION UPDATE, so the version must be checked again. */
	sbmsg_catalog();
	table->columns = sbmsg_columns_map(id, table->relation);
	return table->relation;
}

/* Makes the commit wait for the disk, even if this call writes nothing that asks for that. */
void
sbmsg_store_require_flush(Store *store)
{
	store->must_flush = true;
}

/*
 * Returns a snapshot of all that is committed, and of all that this transaction has written.  The
 * next call overwrites it, so push it, register it or open a scan with it at once.
 */
Snapshot
sbmsg_store_latest_snapshot(void)
{
	CommandCounterIncrement();
	return GetLatestSnapshot();
}
