/*
 * lock.h
 *		Holding a session.
 */
#ifndef SBMSG_SESSION_LOCK_H
#define SBMSG_SESSION_LOCK_H

#include "message/lease.h"
#include "model/path.h"
#include "storage/session_row.h"

/* A lock that was good when it was looked up. */
typedef struct SessionLock
{
	Session session;
	LockToken token;
	TimestampTz until;
} SessionLock;

SBMSG_NORETURN extern void sbmsg_session_report_lost(void);
extern bool sbmsg_session_lock_find_row(MessageLookup *lookup, const Entity *entity,
										int64 lock_number, Message *row);
extern SessionLock sbmsg_session_lock_resolve(Store *store, LockToken token);
extern SessionLock sbmsg_session_lock_find(Store *store, LockToken token);
extern void sbmsg_session_check_supported(Address source);
extern SessionLock sbmsg_session_lock_at(Store *store, Address source, LockToken token);
extern bool sbmsg_session_lock_pin(Store *store, const Entity *entity, int64 lock_number);

extern SessionLock sbmsg_session_lock_insert(Session session, Duration duration);
extern TimestampTz sbmsg_session_renew(const SessionLock *lock, Duration duration);

#endif
