/*
 * notify.h
 *		Telling listeners, and waiters that were passed over, what they can receive.
 */
#ifndef SBMSG_NOTIFY_H
#define SBMSG_NOTIFY_H

#include "broker/timers.h"

extern void sbmsg_notify_of_messages(Upkeep *upkeep, Subqueue subqueue);
extern void sbmsg_notify_holders(Upkeep *upkeep);
extern void sbmsg_notify_of_closure(EntityId id, const Entity *entity);

#endif
