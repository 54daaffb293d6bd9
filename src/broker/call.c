/*
 * call.c
 *		The bracket around each piece of work on the tables.
 *
 * A transaction that has done nothing but take leases commits without waiting
 * for the WAL flush: a crash then only ends those leases early.  We know that
 * it did nothing else if it had no xid before our first call, and has written
 * no WAL outside our calls since.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"

#include "broker/call.h"
#include "store/cache.h"

static bool only_leases;
static XLogRecPtr wal_end_after_call;

static bool flush_is_skipped;
static int callers_synchronous_commit;

static bool
still_only_leases(void)
{
	return only_leases && XactLastRecEnd == wal_end_after_call;
}

/* The lock mode is RowExclusiveLock for a call that may write. */
Store *
sbmsg_call_begin(LOCKMODE lock_mode)
{
	bool clean = !TransactionIdIsValid(GetTopTransactionIdIfAny()) || still_only_leases();
	Store *store = sbmsg_store_open(lock_mode);

	/* Stays false if the call fails half-way. */
	only_leases = false;
	store->must_flush = !clean;
	sbmsg_cache_refresh();
	return store;
}

void
sbmsg_call_end(Store *store)
{
	only_leases = !store->must_flush && TransactionIdIsValid(GetTopTransactionIdIfAny());
	wal_end_after_call = XactLastRecEnd;
	sbmsg_store_close(store);
}

static void
at_transaction_event(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_PRE_COMMIT && still_only_leases())
	{
		callers_synchronous_commit = synchronous_commit;
		synchronous_commit = SYNCHRONOUS_COMMIT_OFF;
		flush_is_skipped = true;
	}
	else if (flush_is_skipped)
	{
		synchronous_commit = callers_synchronous_commit;
		flush_is_skipped = false;
	}
	only_leases = false;
}

void
sbmsg_call_init(void)
{
	RegisterXactCallback(at_transaction_event, NULL);
}
