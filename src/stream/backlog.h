/*
 * backlog.h
 *		How much a stream has yet to read, and how much its topic keeps for that.
 */
#ifndef SBMSG_STREAM_BACKLOG_H
#define SBMSG_STREAM_BACKLOG_H

#include "stats/stats.h"

extern void sbmsg_stream_add_backlog(Store *store, const Entity *entity, Stats *stats,
									 int64 *row_budget);
extern const Entity *sbmsg_stream_slowest(Store *store, const Entity *topic);

#endif
