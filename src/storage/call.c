/*
 * call.c
 *		The bracket around each piece of work on the tables.
 *
 * A transaction that has only taken leases, and worked on express entities, commits without waiting
 * for the WAL flush.  We know that it did nothing else if it had no xid before our first call, and
 * has written no WAL outside our calls since.  Another extension may still write in its pre-commit
 * callback, after ours has run; then we wait for the flush ourselves, after the commit.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "executor/instrument.h"
#include "replication/syncrep.h"

#include "shmem/subject.h"
#include "storage/cache.h"
#include "storage/call.h"
#include "storage/finished.h"
#include "storage/message.h"
#include "storage/published.h"

static bool flush_is_optional;
static XLogRecPtr wal_end_after_call;

static bool flush_is_skipped;
static int callers_synchronous_commit;
static int64 wal_records_at_pre_commit;

/* Could the commit skip the flush after our last call, and has no WAL been written since? */
static bool
flush_is_still_optional(void)
{
	return flush_is_optional && XactLastRecEnd == wal_end_after_call;
}

/*
 * Opens a store and refreshes the entity cache.  The lock mode is RowExclusiveLock for a call that
 * may write, and otherwise AccessShareLock.  An error needs no sbmsg_call_end().
 */
Store *
sbmsg_call_begin(LOCKMODE lock_mode)
{
	bool may_skip_flush =
		!TransactionIdIsValid(GetTopTransactionIdIfAny()) || flush_is_still_optional();
	Store *store = sbmsg_store_open(lock_mode);

	/*
	 * If the call fails half-way, we cannot tell what it wrote, so this stays false and the commit
	 * flushes.
	 */
	flush_is_optional = false;
	store->must_flush = !may_skip_flush;
	sbmsg_cache_refresh();
	return store;
}

/*
 * Inserts any gathered rows, closes the store, and notes whether the commit may still skip the
 * flush.
 */
void
sbmsg_call_end(Store *store)
{
	sbmsg_message_write_gathered(store);
	sbmsg_log_write_gathered(store);
	sbmsg_finished_write_gathered(store);
	flush_is_optional = !store->must_flush && TransactionIdIsValid(GetTopTransactionIdIfAny());
	sbmsg_store_close(store);
	wal_end_after_call = XactLastRecEnd;
}

/* Waits as the commit would have, had we left synchronous_commit alone. */
static void
flush_after_all(void)
{
	if (synchronous_commit == SYNCHRONOUS_COMMIT_OFF)
		return;
	XLogFlush(XactLastCommitEnd);
	SyncRepWaitForLSN(XactLastCommitEnd, true);
}

/* Turns synchronous_commit off for just the commit, if that may skip the flush. */
static void
at_transaction_event(XactEvent event)
{
	if (event == XACT_EVENT_PRE_COMMIT && flush_is_still_optional())
	{
		callers_synchronous_commit = synchronous_commit;
		synchronous_commit = SYNCHRONOUS_COMMIT_OFF;
		wal_records_at_pre_commit = pgWalUsage.wal_records;
		flush_is_skipped = true;
	}
	else if (flush_is_skipped)
	{
		synchronous_commit = callers_synchronous_commit;
		flush_is_skipped = false;

		/* One record is the commit itself.  Any other is somebody else's write. */
		if (event == XACT_EVENT_COMMIT && pgWalUsage.wal_records > wal_records_at_pre_commit + 1)
			flush_after_all();
	}
	flush_is_optional = false;
}

/* Registers the subject. */
void
sbmsg_call_init(void)
{
	static Subject subject = {.at_transaction_event = at_transaction_event};

	sbmsg_subject_register(&subject);
}
