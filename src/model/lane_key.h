/*
 * lane_key.h
 *		A position in a lane.
 */
#ifndef SBMSG_MODEL_LANE_KEY_H
#define SBMSG_MODEL_LANE_KEY_H

#include "datatype/timestamp.h"

/*
 * Keys are ordered by time and then by sequence number.  In a ready lane, each row's time is zero.
 */
typedef struct LaneKey
{
	TimestampTz time;
	int64 number;
} LaneKey;

#define LANE_START ((LaneKey){PG_INT64_MIN, PG_INT64_MIN})
#define LANE_END ((LaneKey){PG_INT64_MAX, PG_INT64_MAX})

static inline bool
sbmsg_key_precedes(LaneKey a, LaneKey b)
{
	return a.time < b.time || (a.time == b.time && a.number < b.number);
}

static inline LaneKey
sbmsg_key_min(LaneKey a, LaneKey b)
{
	return sbmsg_key_precedes(a, b) ? a : b;
}

static inline LaneKey
sbmsg_key_max(LaneKey a, LaneKey b)
{
	return sbmsg_key_precedes(a, b) ? b : a;
}

/* Returns the least key that follows this one.  LANE_END is its own successor. */
static inline LaneKey
sbmsg_key_next(LaneKey key)
{
	if (key.number < PG_INT64_MAX)
		return (LaneKey){key.time, key.number + 1};
	return key.time == PG_INT64_MAX ? key : (LaneKey){key.time + 1, PG_INT64_MIN};
}

/* Returns the greatest key that precedes this one, which must not be LANE_START. */
static inline LaneKey
sbmsg_key_previous(LaneKey key)
{
	Assert(sbmsg_key_precedes(LANE_START, key));
	if (key.number > PG_INT64_MIN)
		return (LaneKey){key.time, key.number - 1};
	return (LaneKey){key.time - 1, PG_INT64_MAX};
}

#endif
