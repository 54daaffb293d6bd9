/*
 * replay.h
 *		Delivers retained messages again.
 */
#ifndef SBMSG_HISTORY_REPLAY_H
#define SBMSG_HISTORY_REPLAY_H

#include "model/path.h"
#include "routing/plan.h"

extern int64 sbmsg_replay_span(Store *store, Address source, TimestampTz since, TimestampTz until,
							   const Entity *destination);

/* For this folder alone. */
extern void sbmsg_replay_require_retention(const Entity *entity);
extern void sbmsg_replay_require_room(const Route *route, const Entity *destination);

#endif
