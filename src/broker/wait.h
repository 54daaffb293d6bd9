/*
 * wait.h
 *		Sleeping until there is something to receive.
 */
#ifndef SBMSG_WAIT_H
#define SBMSG_WAIT_H

#include "store/sweep.h"

typedef struct Waiting Waiting;

struct Waiting
{
	TimestampTz deadline;

	/* Resolves the paths, and calls sbmsg_waiter_arm() for each. */
	void (*arm)(Waiting *waiting, Store *store);

	/* Returns true to end the wait.  Runs under a fresh snapshot. */
	bool (*look)(Waiting *waiting, Store *store, Outlook *outlook);

	/* Runs before each sleep, with the tables closed; may be NULL. */
	void (*before_sleep)(void);
};

extern void sbmsg_wait_for(Waiting *waiting);
extern bool sbmsg_statement_has_waited(void);
extern TimestampTz sbmsg_outlook_wake_time(const Outlook *outlook, TimestampTz now);

#endif
