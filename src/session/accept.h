/*
 * accept.h
 *		Choosing a session, and locking it.
 */
#ifndef SBMSG_SESSION_ACCEPT_H
#define SBMSG_SESSION_ACCEPT_H

#include "maintenance/maintenance.h"
#include "session/lock.h"

extern SessionLock sbmsg_accept_named(Session session, Duration duration);
extern bool sbmsg_accept_next(Maintenance *maintenance, Duration duration, SessionLock *lock);
extern bool sbmsg_accept_probe(Maintenance *maintenance);
extern void sbmsg_accept_offer_anew(Session session);

#endif
