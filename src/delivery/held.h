/*
 * held.h
 *		Finding the locks whose holders have long been silent.
 */
#ifndef SBMSG_DELIVERY_HELD_H
#define SBMSG_DELIVERY_HELD_H

#include "model/message.h"
#include "storage/table.h"

/* Is shown a locked message, or a session's lock, and when that was taken or last renewed. */
typedef void (*HeldVisitor)(const Entity *entity, const Message *row, TimestampTz since,
							void *argument);

extern void sbmsg_held_find(Store *store, const Entity *entity, TimestampTz before,
							HeldVisitor visit, void *argument);

#endif
