/*
 * holes.h
 *		Sets of key ranges that lie before a lane's tail, and must be looked at again.
 *
 * Private to this folder.
 */
#ifndef SBMSG_LANE_HOLES_H
#define SBMSG_LANE_HOLES_H

#include "utils/dsa.h"

#include "model/lane_key.h"

/* What must happen before the rows that a hole stands for deserve a look. */
typedef enum HoleKind
{
	HOLE_OPEN,			/* nothing */
	HOLE_AWAITS_INSERT, /* the end of the transaction that inserted them */
	HOLE_AWAITS_DELETE, /* the end of the transaction that deleted them */
	HOLE_AWAITS_TIME,	/* that time */
	HOLE_POSTPONED		/* a sweep whose visitor can afford to write them */
} HoleKind;

/*
 * A hole stands for some of the rows in its range, not for all.  So holes may overlap, and a hole
 * that must wait does not keep a sweep from scanning another that lies within it.
 */
typedef struct Hole
{
	LaneKey lo; /* both inclusive */
	LaneKey hi;
	uint64 awaited; /* a full top-level xid, a time or zero, by kind */
	HoleKind kind;
	bool late; /* added during the sweeper's step, which may have missed its rows */
} Hole;

/* The least and the most room that a set in shared memory has, once it has any. */
#define MIN_HOLES 4
#define MAX_HOLES 512

/* An unordered array of holes. */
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
sbmsg_hole_covers(const Hole *hole, LaneKey key)
{
	return !sbmsg_key_precedes(key, hole->lo) && !sbmsg_key_precedes(hole->hi, key);
}

extern void sbmsg_holes_add(HoleSet *set, const Hole *hole);
extern void sbmsg_holes_add_local(HoleSet *set, const Hole *hole);
extern void sbmsg_holes_free_local(HoleSet *set);
extern void sbmsg_holes_sort(HoleSet *set);
extern bool sbmsg_holes_cover(const HoleSet *set, LaneKey key);

extern HoleSet sbmsg_holes_of_shared(const SharedHoles *shared);
extern HoleSet sbmsg_holes_copy_shared(const SharedHoles *shared);
extern void sbmsg_holes_reserve_shared(SharedHoles *shared, int wanted);
extern void sbmsg_holes_add_shared(SharedHoles *shared, const Hole *hole);
extern void sbmsg_holes_free_shared(const SharedHoles *shared);

#endif
