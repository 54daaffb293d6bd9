/*
 * sleepers.h
 *		Reminders of first leases, which have no entry in the timer index.
 */
#ifndef SBMSG_SLEEPERS_H
#define SBMSG_SLEEPERS_H

#include "shmem/hints.h"

extern void sbmsg_sleepers_add(EntityHints *hints, LaneKey key, TimestampTz due, TimestampTz now);
extern void sbmsg_sleepers_wake(EntityHints *hints, TimestampTz now);

#endif
