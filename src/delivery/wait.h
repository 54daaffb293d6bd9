/*
 * wait.h
 *		Sleeping until there is something to receive.
 */
#ifndef SBMSG_DELIVERY_WAIT_H
#define SBMSG_DELIVERY_WAIT_H

#include "model/wakeup.h"

/* One call's wait.  wait.c shows the loop that it is used in. */
typedef struct Wait
{
	TimestampTz deadline;
	NextWakeup wakeup; /* each look lowers this to when it expects the next to be of use */
	MemoryContext caller_context;
	MemoryContext look_context;
} Wait;

extern void sbmsg_wait_begin(Wait *wait, TimestampTz deadline);
extern void sbmsg_wait_sleep(Wait *wait);
extern void sbmsg_wait_end(Wait *wait);
extern bool sbmsg_wait_occurred_in_statement(void);
extern TimestampTz sbmsg_wakeup_time(const NextWakeup *wakeup, TimestampTz now);

/* Has the deadline passed? */
static inline bool
sbmsg_wait_is_over(const Wait *wait)
{
	return sbmsg_now() >= wait->deadline;
}

#endif
