/*
 * timers.h
 *		What happens to messages as time passes.
 */
#ifndef SBMSG_MAINTENANCE_TIMERS_H
#define SBMSG_MAINTENANCE_TIMERS_H

#include "maintenance/maintenance.h"

extern void sbmsg_timers_fire(Maintenance *maintenance, Subqueue subqueue);
extern void sbmsg_timers_activate_scheduled(Maintenance *maintenance);
extern void sbmsg_timers_expire(Maintenance *maintenance);
extern void sbmsg_timers_retire_postponed(Maintenance *maintenance);

#endif
