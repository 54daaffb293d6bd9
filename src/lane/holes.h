/*
 * holes.h
 *		Sets of key ranges that a lane's cursor has passed but must not forget.
 *
 * Private to this folder.
 */
#ifndef SBMSG_LANE_HOLES_H
#define SBMSG_LANE_HOLES_H

#include "access/transam.h"
#include "datatype/timestamp.h"
#include "utils/dsa.h"

/* A position in a lane.  In a ready lane, time is always zero. */
typedef struct LaneKey
{
	TimestampTz time;
	int64 number;
} LaneKey;

#define LANE_START ((LaneKey){PG_INT64_MIN, PG_INT64_MIN})
#define LANE_END ((LaneKey){PG_INT64_MAX, PG_INT64_MAX})

/* What must happen before the rows that a hole stands for deserve a look. */
typedef enum HoleKind
{
	HOLE_OPEN,			/* nothing */
	HOLE_AWAITS_INSERT, /* the end of the transaction that inserted them */
	HOLE_AWAITS_DELETE, /* the end of the transaction that deleted them */
	HOLE_AWAITS_TIME
} HoleKind;

/* Holes may overlap: each speaks only for some of the rows in its range. */
typedef struct Hole
{
	LaneKey lo; /* both inclusive */
	LaneKey hi;
	uint64 awaited; /* a full top-level xid, a time or zero, by kind */
	HoleKind kind;
	bool late; /* added while a sweep was running, which may have missed it */
} Hole;

#define MIN_HOLES 4
#define MAX_HOLES 512

typedef struct HoleSet
{
	Hole *holes;
	int count;
	int capacity;
} HoleSet;

/* The same in shared memory; it starts zeroed, and never shrinks. */
typedef struct SharedHoles
{
	dsa_pointer holes;
	int count;
	int capacity;
} SharedHoles;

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

static inline LaneKey
sbmsg_key_next(LaneKey key)
{
	if (key.number < PG_INT64_MAX)
		return (LaneKey){key.time, key.number + 1};
	return key.time == PG_INT64_MAX ? key : (LaneKey){key.time + 1, PG_INT64_MIN};
}

extern void sbmsg_holes_add(HoleSet *set, const Hole *hole);
extern void sbmsg_holes_add_local(HoleSet *set, const Hole *hole);
extern void sbmsg_holes_sort(HoleSet *set);
extern bool sbmsg_holes_cover(const HoleSet *set, LaneKey key);

extern HoleSet sbmsg_shared_holes(const SharedHoles *shared);
extern HoleSet sbmsg_shared_holes_copy(const SharedHoles *shared);
extern void sbmsg_shared_holes_reserve(SharedHoles *shared, int wanted);
extern void sbmsg_shared_holes_add(SharedHoles *shared, const Hole *hole);
extern void sbmsg_shared_holes_free(const SharedHoles *shared);

#endif
