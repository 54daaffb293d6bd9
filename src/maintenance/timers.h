/*
 * timers.h
 *		What happens to messages as time passes.
 */
#ifndef SBMSG_MAINTENANCE_TIMERS_H
#define SBMSG_MAINTENANCE_TIMERS_H

#include "lane/sweep.h"

/* Receivers and the worker alike do this work, in their own transactions. */
typedef struct Maintenance
{
	Store *store;
	const Entity *entity;
	int64 budget;			/* how many more rows may be written */
	NextWakeup *wakeup;		/* may be NULL */
	const text *session_id; /* if set, no other session's messages are activated */
} Maintenance;

#define UNLIMITED PG_INT64_MAX

/* How many scheduled messages one activates who cannot tell which it will get. */
#define PROBE_BUDGET 100

extern void sbmsg_timers_fire(Maintenance *maintenance, Subqueue subqueue);
extern void sbmsg_timers_activate_scheduled(Maintenance *maintenance);
extern void sbmsg_timers_expire(Maintenance *maintenance);

extern bool sbmsg_maintenance_retire(Maintenance *maintenance, const Message *row, const Message *recalled, SweepAction *action);
extern bool sbmsg_maintenance_withhold(Maintenance *maintenance, Sweep *sweep, const Message *row, const Message *recalled, SweepAction *action);
extern SweepAction sbmsg_maintenance_spend(Maintenance *maintenance, bool written);
extern bool sbmsg_maintenance_sweep(Maintenance *maintenance, LaneId lane, SweepVisitor visit);

#endif
