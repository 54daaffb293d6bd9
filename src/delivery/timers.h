/*
 * timers.h
 *		What happens to messages as time passes.
 */
#ifndef SBMSG_DELIVERY_TIMERS_H
#define SBMSG_DELIVERY_TIMERS_H

#include "lane/sweep.h"

/* Receivers and the worker alike do this work, in their own transactions. */
typedef struct Upkeep
{
	Store *store;
	const Entity *entity;
	int64 budget;			/* how many more rows may be written */
	NextWakeup *wakeup;		/* may be NULL */
	const text *session_id; /* if set, no other session's messages are activated */
} Upkeep;

#define UNLIMITED PG_INT64_MAX

/* How many scheduled messages one activates who cannot tell which it will get. */
#define PROBE_BUDGET 100

extern void sbmsg_timers_fire(Upkeep *upkeep, Subqueue subqueue);
extern void sbmsg_timers_activate_scheduled(Upkeep *upkeep);
extern void sbmsg_timers_expire(Upkeep *upkeep);

extern bool sbmsg_retire_if_spent(Upkeep *upkeep, const Message *row, const Message *recalled, SweepAction *action);
extern bool sbmsg_is_undeliverable(Upkeep *upkeep, Sweep *sweep, const Message *row, const Message *recalled, SweepAction *action);
extern SweepAction sbmsg_upkeep_spend(Upkeep *upkeep, bool written);
extern bool sbmsg_upkeep_sweep(Upkeep *upkeep, LaneId lane, SweepVisitor visit);

#endif
