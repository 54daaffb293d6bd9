/*
 * end.h
 *		Ending a session's lock, and taking back what was leased under it.
 */
#ifndef SBMSG_SESSION_END_H
#define SBMSG_SESSION_END_H

#include "maintenance/maintenance.h"
#include "session/lock.h"

extern void sbmsg_session_close(const SessionLock *lock);
extern bool sbmsg_session_break(Session session, const Message *lock);
extern bool sbmsg_session_end_if_lapsed(Session session, const Message *lock);
extern void sbmsg_session_end_lapsed_locks(Maintenance *maintenance);
extern bool sbmsg_session_end_next_lapsed_lock(Maintenance *maintenance);

#endif
