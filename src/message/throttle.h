/*
 * throttle.h
 *		What the settings "paused" and "max_rate" let receivers have.
 */
#ifndef SBMSG_MESSAGE_THROTTLE_H
#define SBMSG_MESSAGE_THROTTLE_H

#include "model/path.h"
#include "model/wakeup.h"

extern void sbmsg_throttle_init(void);
extern bool sbmsg_throttle_allows(Address source, NextWakeup *wakeup);
extern int sbmsg_throttle_take(Address source, int wanted);
extern void sbmsg_throttle_give_back(Address source, int unused);
extern void sbmsg_throttle_await(Address source, const text *session_id, NextWakeup *wakeup);

/* Is the mailbox paused?  A dead-letter queue never is. */
static inline bool
sbmsg_throttle_is_paused(Address source)
{
	return source.entity->paused && source.subqueue == SUBQUEUE_MAIN;
}

#endif
