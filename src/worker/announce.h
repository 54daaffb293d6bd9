/*
 * announce.h
 *		Telling listeners, and waiters that were passed over, what they can receive.
 *
 * Private to this folder.
 */
#ifndef SBMSG_WORKER_ANNOUNCE_H
#define SBMSG_WORKER_ANNOUNCE_H

#include "maintenance/timers.h"

extern void sbmsg_announce_messages(Maintenance *maintenance, Subqueue subqueue);
extern void sbmsg_announce_to_sessions(Maintenance *maintenance);
extern void sbmsg_announce_refusal(EntityId id, const Entity *entity);

#endif
