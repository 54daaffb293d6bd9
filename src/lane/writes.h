/*
 * writes.h
 *		Keeps the lanes in step with what is written to the message table.
 */
#ifndef SBMSG_LANE_WRITES_H
#define SBMSG_LANE_WRITES_H

extern void sbmsg_lanes_init(void);

#endif
