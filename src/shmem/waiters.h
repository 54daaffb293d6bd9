/*
 * waiters.h
 *		Who sleeps on a mailbox, and how they are told.
 */
#ifndef SBMSG_WAITERS_H
#define SBMSG_WAITERS_H

#include "shmem/hints.h"

extern void sbmsg_waiter_arm(MailboxId mailbox, const text *session_id);
extern TimestampTz sbmsg_waiter_plan(TimestampTz wake_at);
extern void sbmsg_waiter_leave(void);

extern void sbmsg_waiters_wake(EntityHints *hints, Subqueue subqueue, int64 messages);
extern void sbmsg_waiters_wake_holders(EntityHints *hints, uint64 sessions);
extern void sbmsg_waiters_replan(EntityHints *hints, Subqueue subqueue, TimestampTz due);
extern void sbmsg_waiters_rouse(EntityHints *hints);
extern void sbmsg_waiters_wake_everyone(EntityHints *hints);
extern void sbmsg_waiters_reconfigured(EntityHints *hints);
extern bool sbmsg_waiters_asleep(const EntityHints *hints, Subqueue subqueue);
extern List *sbmsg_waiter_pids(EntityId entity);

#endif
