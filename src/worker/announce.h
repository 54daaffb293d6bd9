/*
 * announce.h
 *		Telling listeners, and waiters that were passed over, what they can receive.
 */
#ifndef SBMSG_WORKER_ANNOUNCE_H
#define SBMSG_WORKER_ANNOUNCE_H

#include "delivery/timers.h"

extern void sbmsg_announce_messages(Upkeep *upkeep, Subqueue subqueue);
extern void sbmsg_announce_to_holders(Upkeep *upkeep);
extern void sbmsg_announce_refusal(EntityId id, const Entity *entity);

#endif
