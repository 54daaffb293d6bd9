/*
 * start.h
 *		Gives a new subscription what its topic has retained.
 */
#ifndef SBMSG_HISTORY_START_H
#define SBMSG_HISTORY_START_H

#include "maintenance/maintenance.h"
#include "schedule/task.h"

extern void sbmsg_start_init(void);
extern void sbmsg_start_subscription(Store *store, EntityId id, TimestampTz start_at);
extern bool sbmsg_start_catch_up(Maintenance *maintenance);
extern TaskResult sbmsg_start_continue(Store *store, const Entity *entity, int *budget);

#endif
