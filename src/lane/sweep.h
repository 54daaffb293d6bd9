/*
 * sweep.h
 *		Scans the part of a lane that may hold something to do.
 */
#ifndef SBMSG_LANE_SWEEP_H
#define SBMSG_LANE_SWEEP_H

#include "lane/visitor.h"

extern void sbmsg_sweep_init(void);
extern bool sbmsg_sweep(Sweep *sweep);
extern SweepAction sbmsg_sweep_stop_at_first(Sweep *sweep, Message *message);
extern void sbmsg_sweep_set_budget(int keys);
extern bool sbmsg_sweep_budget_ran_out(void);
extern bool sbmsg_sweep_is_postponed(EntityId entity, LaneId lane, int64 sequence_number);
extern TimestampTz sbmsg_sweep_next_reminder(EntityId entity);

#endif
