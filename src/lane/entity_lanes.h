/*
 * entity_lanes.h
 *		The lanes' part of an entity's shared entry.
 *
 * Private to this folder.
 */
#ifndef SBMSG_LANE_ENTITY_LANES_H
#define SBMSG_LANE_ENTITY_LANES_H

#include "lane/lane.h"
#include "shmem/entry.h"

/* Guarded by the lock on the entity's shared entry. */
typedef struct EntityLanes
{
	Lane lanes[NUM_LANES];
	TimestampTz timers_fired_until; /* the latest time as of which a sweep has fired timers */
	SharedHoles reminders;			/* see reminders.c */
	TimestampTz reminders_due;		/* no reminder is due sooner */
	uint64 session_seed;			/* see session_lanes.c */
} EntityLanes;

extern void sbmsg_entity_lanes_init(void);
extern EntityLanes *sbmsg_entity_lanes(SharedEntity *shared);

#endif
