/*
 * reminders.h
 *		Reminders of first leases, which have no entry in the timer index.
 *
 * Private to this folder.
 */
#ifndef SBMSG_LANE_REMINDERS_H
#define SBMSG_LANE_REMINDERS_H

#include "lane/holes.h"
#include "shmem/entry.h"

extern void sbmsg_reminders_add(SharedEntity *shared, LaneKey key, TimestampTz due,
								TimestampTz now);
extern void sbmsg_reminders_fire(SharedEntity *shared, TimestampTz now);

#endif
