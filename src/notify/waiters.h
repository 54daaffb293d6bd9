/*
 * waiters.h
 *		Who sleeps on a mailbox, and how they are told.
 */
#ifndef SBMSG_NOTIFY_WAITERS_H
#define SBMSG_NOTIFY_WAITERS_H

#include "nodes/pg_list.h"

#include "clock.h"
#include "shmem/entry.h"

extern void sbmsg_waiters_init(void);
extern void sbmsg_waiters_arm(MailboxId mailbox, const text *session_id);
extern void sbmsg_waiters_follow(MailboxId awaited, MailboxId followed);
extern TimestampTz sbmsg_waiters_plan(TimestampTz wake_at);
extern void sbmsg_waiters_leave(void);

extern void sbmsg_waiters_wake(SharedEntity *shared, Subqueue subqueue, int64 messages);
extern void sbmsg_waiters_wake_sessions(SharedEntity *shared, uint64 sessions);
extern void sbmsg_waiters_replan(SharedEntity *shared, Subqueue subqueue, TimestampTz due);
extern void sbmsg_waiters_wake_all(SharedEntity *shared);
extern int sbmsg_waiters_note_throttled(SharedEntity *shared);
extern void sbmsg_waiters_wake_throttled(SharedEntity *shared);
extern bool sbmsg_waiters_asleep(SharedEntity *shared, Subqueue subqueue);
extern List *sbmsg_waiters_pids(EntityId entity);
extern bool sbmsg_waiters_exist(SharedEntity *shared);
extern TimestampTz sbmsg_waiters_last_left(SharedEntity *shared);

#endif
