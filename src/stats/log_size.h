/*
 * log_size.h
 *		What a topic's log counts for toward its quota.
 *
 * Private to this folder.
 */
#ifndef SBMSG_STATS_LOG_SIZE_H
#define SBMSG_STATS_LOG_SIZE_H

#include "model/entity.h"
#include "stats/tally.h"

extern bool sbmsg_log_size_count(Tally *tally, EntityId topic, int64 *bytes);
extern int64 sbmsg_log_size_releasable(Store *store, const Entity *entity, int64 wanted,
									   int max_rows);

#endif
