/*
 * sweeper.h
 *		The role of the one sweep of a lane at a time that may narrow it.
 *
 * Private to this folder.
 */
#ifndef SBMSG_LANE_SWEEPER_H
#define SBMSG_LANE_SWEEPER_H

#include "lane/lane.h"
#include "shmem/area.h"

extern void sbmsg_sweeper_init(void);
extern bool sbmsg_sweeper_begin(Lane *lane, const SharedKey *owner, LaneId id, LaneKey limit,
								bool is_long, LaneView *view);
extern void sbmsg_sweeper_publish(const LaneView *findings);

#endif
