/*
 * xid.h
 *		Transaction ids that shared memory can keep for any length of time.
 */
#ifndef SBMSG_SHMEM_XID_H
#define SBMSG_SHMEM_XID_H

extern uint64 sbmsg_xid_widen(TransactionId xid);
extern bool sbmsg_xid_is_running(uint64 full_xid);
extern bool sbmsg_xid_is_known_committed(uint64 full_xid);
extern bool sbmsg_xid_is_ours(uint64 full_xid);

#endif
