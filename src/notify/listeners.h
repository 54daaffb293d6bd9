/*
 * listeners.h
 *		Who has called sb.listen(), and what the worker owes them.
 */
#ifndef SBMSG_NOTIFY_LISTENERS_H
#define SBMSG_NOTIFY_LISTENERS_H

#include "nodes/pg_list.h"

#include "clock.h"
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
extern bool sbmsg_listeners_exist(SharedEntity *shared);
extern TimestampTz sbmsg_listeners_last_left(SharedEntity *shared);
extern int64 sbmsg_listeners_reported_waiters(EntityId entity);

/* These are for the connection that listens; see listen.c. */
extern void sbmsg_listeners_add(Channel channel, const text *session_id);
extern void sbmsg_listeners_activate(const SharedKey *entity, Channel channel);
extern bool sbmsg_listeners_replace_report(const SharedKey *entity, int old_waiters, int waiters);
extern void sbmsg_listeners_remove(const SharedKey *entity, Channel channel, int reported_waiters);

/* These are for those who change what can be received. */
extern void sbmsg_listeners_announce(SharedEntity *shared, Subqueue subqueue);
extern void sbmsg_listeners_announce_sessions(SharedEntity *shared, uint64 sessions);
extern void sbmsg_listeners_report_backlog(MailboxId mailbox, bool has_backlog);

/* These are for the worker. */
extern bool sbmsg_listeners_take_owed(SharedEntity *shared, Subqueue subqueue);
extern void sbmsg_listeners_still_owed(SharedEntity *shared, Subqueue subqueue);
extern List *sbmsg_listeners_take_sessions(EntityId entity, TimestampTz now, int limit,
										   TimestampTz *next_due);
extern void sbmsg_listeners_plan_session(Channel channel, TimestampTz due);
extern void sbmsg_listeners_end_session(Channel channel);
extern List *sbmsg_listeners_take_untold(MailboxId mailbox, Refusal refusal);
extern void sbmsg_listeners_call_for_handler(MailboxId mailbox, bool is_wanted, Duration delay);
extern bool sbmsg_listeners_has_handler(EntityId entity);
extern void sbmsg_listeners_retell(SharedEntity *shared);

#endif
