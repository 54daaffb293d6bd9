/*
 * session_lanes.h
 *		The lanes of the sessions that have been read lately.
 *
 * Private to this folder.
 */
#ifndef SBMSG_LANE_SESSION_LANES_H
#define SBMSG_LANE_SESSION_LANES_H

#include "lane/lane.h"
#include "shmem/entry.h"

extern void sbmsg_session_lanes_init(void);
extern SharedKey sbmsg_session_lane_key(EntityId entity, const text *session_id);
extern SharedKey sbmsg_session_lane_key_locked(SharedEntity *shared, const text *session_id);
extern Lane *sbmsg_session_lane_lock(const SharedKey *key);
extern void sbmsg_session_lanes_attach(void);
extern Lane *sbmsg_session_lane_lock_existing(const SharedKey *key);
extern void sbmsg_session_lane_credit(Lane *lane, int64 worth);
extern void sbmsg_session_lane_unlock(Lane *lane);

#endif
