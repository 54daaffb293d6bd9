/*
 * xid.c
 *		Transaction ids that shared memory can keep for any length of time.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "storage/procarray.h"

#include "shmem/xid.h"

/* Widens a recent xid, because shared memory can outlive a wraparound. */
uint64
sbmsg_xid_widen(TransactionId xid)
{
	FullTransactionId near = GetTopFullTransactionIdIfAny();

	if (!FullTransactionIdIsValid(near))
		near = ReadNextFullTransactionId();
	return U64FromFullTransactionId(near) + (int32) (xid - XidFromFullTransactionId(near));
}

bool
sbmsg_xid_is_running(uint64 awaited)
{
	TransactionId xid = (TransactionId) awaited;

	return awaited != 0 && sbmsg_xid_widen(xid) == awaited && TransactionIdIsInProgress(xid);
}

bool
sbmsg_xid_is_ours(uint64 awaited)
{
	return awaited == U64FromFullTransactionId(GetTopFullTransactionIdIfAny());
}
