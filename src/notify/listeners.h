/*
 * listeners.h
 *		Who has called sb.listen(), and what the worker owes them.
 */
#ifndef SBMSG_NOTIFY_LISTENERS_H
#define SBMSG_NOTIFY_LISTENERS_H

#include "notify/channel.h"
#include "shmem/entry.h"

/* Why a mailbox refuses receives. */
typedef enum Refusal
{
	REFUSAL_NONE,
	REFUSAL_SETTINGS, /* it is disabled, or forwards */
	REFUSAL_DROP
} Refusal;

extern void sbmsg_listeners_init(void);
extern void sbmsg_listen_begin(Channel channel, const text *session_id);
extern void sbmsg_listen_end(Channel channel);
extern void sbmsg_listen_end_all(void);
extern bool sbmsg_listen_report_waiters(Channel channel, int waiters);
extern int64 sbmsg_listeners_reported_waiters(EntityId entity);

extern void sbmsg_listeners_announce(SharedEntity *shared, Subqueue subqueue);
extern void sbmsg_listeners_report_backlog(MailboxId mailbox, bool has_backlog);
extern void sbmsg_listeners_announce_sessions(SharedEntity *shared, uint64 sessions);

extern List *sbmsg_listeners_take_holds(EntityId entity, TimestampTz now, TimestampTz *next_due);
extern void sbmsg_listeners_plan_hold(Channel channel, TimestampTz due);
extern void sbmsg_listeners_end_hold(Channel channel);
extern List *sbmsg_listeners_take_untold(MailboxId mailbox, Refusal refusal);
extern bool sbmsg_listeners_take_owed(SharedEntity *shared, Subqueue subqueue);
extern void sbmsg_listeners_still_owed(SharedEntity *shared, Subqueue subqueue);
extern void sbmsg_listeners_retell(SharedEntity *shared);
extern bool sbmsg_listeners_exist(SharedEntity *shared);
extern TimestampTz sbmsg_listeners_last_left(SharedEntity *shared);

#endif
