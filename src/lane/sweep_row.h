/*
 * sweep_row.h
 *		What a sweep does with each row that it meets.
 *
 * Private to this folder.
 */
#ifndef SBMSG_LANE_SWEEP_ROW_H
#define SBMSG_LANE_SWEEP_ROW_H

#include "lane/sweep_state.h"

extern void sbmsg_sweep_row(SweepState *state, LaneKey key, Message *message);
extern void sbmsg_sweep_report_blocker(SweepState *state, HoleKind kind, uint64 top_xid);

#endif
