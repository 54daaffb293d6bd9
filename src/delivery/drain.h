/*
 * drain.h
 *		Forwards the messages that have come to rest in a forwarding source.
 */
#ifndef SBMSG_DELIVERY_DRAIN_H
#define SBMSG_DELIVERY_DRAIN_H

#include "delivery/timers.h"

extern void sbmsg_drain(Upkeep *upkeep);
extern void sbmsg_drain_dead_letters(Upkeep *upkeep);
extern bool sbmsg_drain_recall_set_aside(Upkeep *upkeep, Subqueue subqueue);

#endif
