/*
 * key_lock.c
 *		Makes "look for a key, then insert it" one step.
 *
 * Two transactions that each looked for a key and then inserted it could both find nothing, and the
 * second would end in a unique violation.  So each looks and inserts under a heavyweight lock on
 * the key's hash, and the look shows uncommitted rows too.  The lock is released at once, because a
 * transaction may add more keys than the lock table has room for.  From then on, the uncommitted
 * row is what tells others to wait.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lmgr.h"

#include "compat.h"
#include "storage/key_lock.h"

static LOCKTAG
tag_of(Store *store, RowKey key)
{
	uint32 hash = (uint32) hash_bytes_extended((const unsigned char *) key.string,
											   (int) strlen(key.string), key.number);
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationGetRelid(sbmsg_store_table(store, key.table)),
					   hash, 0);
	return tag;
}

/*
 * Locks a key, and returns the tag to unlock it by.  Unrelated keys can share a lock, so unlock it
 * before waiting for a transaction.
 */
LOCKTAG
sbmsg_key_lock(Store *store, RowKey key)
{
	LOCKTAG tag = tag_of(store, key);

	(void) LockAcquire(&tag, ExclusiveLock, false, false);
	return tag;
}

/* Unlocks a key that this backend has locked. */
void
sbmsg_key_unlock(const LOCKTAG *tag)
{
	Assert(LockHeldByMeCompat(tag, ExclusiveLock));
	LockRelease(tag, ExclusiveLock, false);
}

/* Does this backend hold the key's lock?  It is for assertions. */
bool
sbmsg_key_is_locked(Store *store, RowKey key)
{
	LOCKTAG tag = tag_of(store, key);

	return LockHeldByMeCompat(&tag, ExclusiveLock);
}

/*
 * Calls "write" once under the key's lock, and returns true if it finished.  If it names a
 * transaction instead, we unlock the key, wait for that transaction to end, and return false.
 */
bool
sbmsg_key_try_write(Store *store, RowKey key, KeyedWrite write, void *argument)
{
	LOCKTAG tag = sbmsg_key_lock(store, key);
	TransactionId in_progress_xid = write(store, argument);

	sbmsg_key_unlock(&tag);
	if (!TransactionIdIsValid(in_progress_xid))
		return true;
	XactLockTableWait(in_progress_xid, NULL, NULL, XLTW_None);
	return false;
}

/* Calls "write" under the key's lock, again after each wait, until it has finished. */
void
sbmsg_key_write(Store *store, RowKey key, KeyedWrite write, void *argument)
{
	while (!sbmsg_key_try_write(store, key, write, argument))
		CHECK_FOR_INTERRUPTS();
}
