/*
 * xid.c
 *		Transaction ids that shared memory can keep for any length of time.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "storage/lwlock.h"
#include "storage/procarray.h"

#include "compat.h"
#include "shmem/xid.h"

/* Returns the full id of a recent transaction.  Shared memory can outlive a wraparound. */
uint64
sbmsg_xid_widen(TransactionId xid)
{
	FullTransactionId near = GetTopFullTransactionIdIfAny();

	if (!FullTransactionIdIsValid(near))
		near = ReadNextFullTransactionId();
	return U64FromFullTransactionId(near) + (int32) (xid - XidFromFullTransactionId(near));
}

/* Is the (sub)transaction with this full id open or prepared?  The id may be zero, for none. */
bool
sbmsg_xid_is_running(uint64 full_xid)
{
	TransactionId xid = (TransactionId) full_xid;

	return full_xid != 0 && sbmsg_xid_widen(xid) == full_xid && TransactionIdIsInProgress(xid);
}

/*
 * Has a (sub)transaction that is no longer running committed?  Returns false too if it is so old
 * that the server has forgotten.  This may read from disk, so transaction callbacks cannot use it.
 */
bool
sbmsg_xid_is_known_committed(uint64 full_xid)
{
	TransactionId xid = (TransactionId) full_xid;
	bool committed;

	Assert(full_xid != 0);
	if (sbmsg_xid_widen(xid) != full_xid)
		return false;
	LWLockAcquire(XactTruncationLock, LW_SHARED);
	committed =
		!TransactionIdPrecedes(xid, TransamVariables->oldestClogXid) && TransactionIdDidCommit(xid);
	LWLockRelease(XactTruncationLock);
	return committed;
}

/* Is this the full id of our own top-level transaction? */
bool
sbmsg_xid_is_ours(uint64 full_xid)
{
	return full_xid == U64FromFullTransactionId(GetTopFullTransactionIdIfAny());
}
