/*
 * wait.h
 *		Sleeping until there is something to receive.
 */
#ifndef SBMSG_DELIVERY_WAIT_H
#define SBMSG_DELIVERY_WAIT_H

#include "model/wakeup.h"
#include "storage/table.h"

typedef struct Waiting Waiting;

struct Waiting
{
	TimestampTz deadline;

	/* Resolves the paths, and calls sbmsg_waiter_arm() for each. */
	void (*arm)(Waiting *waiting, Store *store);

	/* Returns true to end the wait.  Runs under a fresh snapshot. */
	bool (*look)(Waiting *waiting, Store *store, NextWakeup *wakeup);

	/* Runs before each sleep, with the tables closed; may be NULL. */
	void (*before_sleep)(void);
};

extern void sbmsg_wait_for(Waiting *waiting);
extern bool sbmsg_statement_has_waited(void);
extern TimestampTz sbmsg_wakeup_time(const NextWakeup *wakeup, TimestampTz now);

#endif
