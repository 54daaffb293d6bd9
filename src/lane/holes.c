/*
 * holes.c
 *		Sets of key ranges that a lane's cursor has passed but must not forget.
 *
 * Widening a hole, or making it open, is always safe: it only costs a rescan.
 */
#include "postgres.h"

#include <math.h>

#include "access/xact.h"
#include "storage/procarray.h"

#include "lane/holes.h"
#include "order.h"
#include "shmem/area.h"

/* Rescanning this many rows is cheaper than keeping another hole. */
#define NEAR_ENOUGH 16

/* How many of the latest holes a new one may join; writers interleave. */
#define RECENT_HOLES 8

static bool
same_wait(const Hole *a, const Hole *b)
{
	return a->kind == b->kind && a->awaited == b->awaited && a->late == b->late;
}

/* A rough measure of the rows between two keys. */
static double
distance(LaneKey from, LaneKey to)
{
	if (!sbmsg_key_precedes(from, to))
		return 0;
	return ((double) to.time - (double) from.time) + fabs((double) to.number - (double) from.number);
}

static double
gap(const Hole *a, const Hole *b)
{
	return distance(sbmsg_key_min(a->hi, b->hi), sbmsg_key_max(a->lo, b->lo));
}

/*
 * The rows that merging two holes would have us scan in vain.  Holes that wait
 * for different times are scanned whole at the earlier one.
 */
static double
merge_cost(const Hole *a, const Hole *b)
{
	const double different_wait = 1e15;

	if (a->kind == HOLE_AWAITS_TIME && b->kind == HOLE_AWAITS_TIME)
		return distance(sbmsg_key_min(a->lo, b->lo), sbmsg_key_max(a->hi, b->hi));
	return gap(a, b) + (a->kind == b->kind && a->awaited == b->awaited ? 0 : different_wait);
}

static void
absorb(Hole *into, const Hole *other)
{
	into->lo = sbmsg_key_min(into->lo, other->lo);
	into->hi = sbmsg_key_max(into->hi, other->hi);
	into->late |= other->late;
	if (into->kind == HOLE_AWAITS_TIME && other->kind == HOLE_AWAITS_TIME)
		into->awaited = Min(into->awaited, other->awaited);
	else if (into->kind != other->kind || into->awaited != other->awaited)
	{
		into->kind = HOLE_OPEN;
		into->awaited = 0;
	}
}

static int
compare_position(const void *a, const void *b)
{
	LaneKey left = ((const Hole *) a)->lo;
	LaneKey right = ((const Hole *) b)->lo;

	return (int) sbmsg_key_precedes(right, left) - (int) sbmsg_key_precedes(left, right);
}

static int
compare_wait(const void *a, const void *b)
{
	const Hole *left = a;
	const Hole *right = b;

	if (left->kind != right->kind)
		return left->kind < right->kind ? -1 : 1;
	if (left->kind != HOLE_AWAITS_TIME && left->awaited != right->awaited)
		return left->awaited < right->awaited ? -1 : 1;
	return compare_position(a, b);
}

static int
compare_doubles(const void *a, const void *b)
{
	return COMPARE_NUMBERS(*(const double *) a, *(const double *) b);
}

/*
 * Frees half of a full set by merging the nearest holes, preferring those that
 * wait for the same thing, since these can still be skipped afterwards.
 */
static void
compact(HoleSet *set)
{
	double costs[MAX_HOLES];
	double ranked[MAX_HOLES];
	int pairs = set->count - 1;
	int merges = set->count / 2;
	int kept = 0;

	qsort(set->holes, set->count, sizeof(Hole), compare_wait);
	for (int i = 0; i < pairs; i++)
		costs[i] = ranked[i] = merge_cost(&set->holes[i], &set->holes[i + 1]);
	qsort(ranked, pairs, sizeof(double), compare_doubles);

	for (int i = 0, left = merges; i < pairs; i++)
	{
		if (left > 0 && costs[i] <= ranked[merges - 1])
		{
			absorb(&set->holes[kept], &set->holes[i + 1]);
			left--;
		}
		else
			set->holes[++kept] = set->holes[i + 1];
	}
	set->count = kept + 1;
}

/* Never allocates.  The set must have room for two holes or more. */
void
sbmsg_holes_add(HoleSet *set, const Hole *hole)
{
	for (int i = set->count - 1; i >= Max(0, set->count - RECENT_HOLES); i--)
	{
		if (same_wait(&set->holes[i], hole) && gap(&set->holes[i], hole) <= NEAR_ENOUGH)
		{
			absorb(&set->holes[i], hole);
			return;
		}
	}
	if (set->count == set->capacity)
		compact(set);
	set->holes[set->count++] = *hole;
}

/* Adds to a set in local memory, which may start zeroed. */
void
sbmsg_holes_add_local(HoleSet *set, const Hole *hole)
{
	if (set->count == set->capacity && set->capacity < MAX_HOLES)
	{
		int capacity = Min(Max(set->capacity * 2, 8), MAX_HOLES);
		Size size = capacity * sizeof(Hole);

		set->holes = set->holes ? repalloc(set->holes, size) : palloc(size);
		set->capacity = capacity;
	}
	sbmsg_holes_add(set, hole);
}

void
sbmsg_holes_sort(HoleSet *set)
{
	if (set->count > 1)
		qsort(set->holes, set->count, sizeof(Hole), compare_position);
}

bool
sbmsg_holes_cover(const HoleSet *set, LaneKey key)
{
	for (int i = 0; i < set->count; i++)
	{
		if (!sbmsg_key_precedes(key, set->holes[i].lo) && !sbmsg_key_precedes(set->holes[i].hi, key))
			return true;
	}
	return false;
}

/* The holes themselves, for as long as their entry is locked. */
HoleSet
sbmsg_shared_holes(const SharedHoles *shared)
{
	return (HoleSet){sbmsg_area_address(shared->holes), shared->count, shared->capacity};
}

HoleSet
sbmsg_shared_holes_copy(const SharedHoles *shared)
{
	Size size = shared->count * sizeof(Hole);

	if (shared->count == 0)
		return (HoleSet){0};
	return (HoleSet){memcpy(palloc(size), sbmsg_shared_holes(shared).holes, size), shared->count, shared->count};
}

void
sbmsg_shared_holes_reserve(SharedHoles *shared, int wanted)
{
	int capacity = Max(shared->capacity, MIN_HOLES);

	while (capacity < Min(wanted, MAX_HOLES))
		capacity *= 2;
	if (capacity > shared->capacity)
	{
		sbmsg_area_grow_array(&shared->holes, shared->count * sizeof(Hole), capacity * sizeof(Hole));
		shared->capacity = capacity;
	}
}

/* Never allocates, but some room must have been reserved before. */
void
sbmsg_shared_holes_add(SharedHoles *shared, const Hole *hole)
{
	HoleSet set = sbmsg_shared_holes(shared);

	sbmsg_holes_add(&set, hole);
	shared->count = set.count;
}

void
sbmsg_shared_holes_free(const SharedHoles *shared)
{
	if (DsaPointerIsValid(shared->holes))
		sbmsg_area_free(shared->holes);
}
