/*
 * session_lanes.h
 *		The lanes of the sessions that have been read lately.
 *
 * Private to this folder.
 */
#ifndef SBMSG_LANE_SESSION_LANES_H
#define SBMSG_LANE_SESSION_LANES_H

#include "lane/lane.h"
#include "shmem/area.h"

/* Guarded by the entry's dshash partition lock. */
typedef struct SessionLane
{
	SharedKey key;
	Lane lane;
	int worth; /* its sweeps and the dead rows that they passed, fading */
} SessionLane;

extern SharedKey sbmsg_session_lane_key(EntityId entity, const text *session_id);
extern SessionLane *sbmsg_session_lane_lock(const SharedKey *key);
extern SessionLane *sbmsg_session_lane_lock_existing(const SharedKey *key);
extern void sbmsg_session_lane_credit(SessionLane *entry, int64 worth);
extern void sbmsg_session_lane_unlock(SessionLane *entry);

#endif
