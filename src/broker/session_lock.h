/*
 * session_lock.h
 *		Holding a session, and letting it go.
 */
#ifndef SBMSG_SESSION_LOCK_H
#define SBMSG_SESSION_LOCK_H

#include "broker/lease.h"
#include "broker/path.h"
#include "broker/timers.h"
#include "compat.h"
#include "store/session.h"

/* A lock that was good when it was looked up. */
typedef struct SessionLock
{
	Session session;
	LockToken token;
	TimestampTz until;
} SessionLock;

SBMSG_NORETURN extern void sbmsg_report_session_lost(void);
extern SessionLock sbmsg_session_lock_find(Store *store, LockToken token);
extern void sbmsg_check_has_sessions(Address source);
extern SessionLock sbmsg_session_lock_at(Store *store, Address source, LockToken token);
extern bool sbmsg_session_lock_pin(Store *store, const Entity *entity, int64 lock_number);
extern TimestampTz sbmsg_session_lock_end(Store *store, const Entity *entity, int64 lock_number);

extern SessionLock sbmsg_session_lock_insert(Session session, Duration duration);
extern TimestampTz sbmsg_session_renew(const SessionLock *lock, Duration duration);
extern void sbmsg_session_close(const SessionLock *lock);
extern bool sbmsg_session_end_lapsed(Session session, const Message *lock);
extern void sbmsg_sessions_end_lapsed(Upkeep *upkeep);

#endif
