/*
 * holes.c
 *		Sets of key ranges that lie before a lane's tail, and must be looked at again.
 *
 * A sweep decides about each row by the row's own state, so it is harmless to scan a key that needs
 * no attention, or to scan one too soon.  A hole may therefore be widened or opened at any time,
 * and that is how a set stays within its room.
 */
#include "postgres.h"

#include <math.h>

#include "lane/holes.h"
#include "order.h"
#include "shmem/area.h"

/* Rescanning this many rows is cheaper than keeping another hole. */
#define NEAR_ENOUGH 16

/* Concurrent writers add their holes in turns, so a new one may join any of the latest so many. */
#define RECENT_HOLES 8

static bool
same_wait(const Hole *a, const Hole *b)
{
	return a->kind == b->kind && a->awaited == b->awaited && a->late == b->late;
}

/* Returns a rough measure of the rows between two keys, or zero if they are not in order. */
static double
distance(LaneKey from, LaneKey to)
{
	if (!sbmsg_key_precedes(from, to))
		return 0;
	return ((double) to.time - (double) from.time) +
		   fabs((double) to.number - (double) from.number);
}

/*
 * Returns the distance between two holes.  Postponed holes count as touching, since sweeps skip
 * nearly all of them, and pass each part of their range only once.
 */
static double
gap(const Hole *a, const Hole *b)
{
	if (a->kind == HOLE_POSTPONED && b->kind == HOLE_POSTPONED)
		return 0;
	return distance(sbmsg_key_min(a->hi, b->hi), sbmsg_key_max(a->lo, b->lo));
}

/*
 * Returns a measure of the rows that merging two holes would have us scan in vain.  Holes that wait
 * for different times would be scanned whole at the earlier one.  Holes that wait for different
 * things would become open, and be scanned by every sweep, so that is the last resort.
 */
static double
merge_cost(const Hole *a, const Hole *b)
{
	const double different_wait = 1e15;

	if (a->kind == HOLE_AWAITS_TIME && b->kind == HOLE_AWAITS_TIME)
		return distance(sbmsg_key_min(a->lo, b->lo), sbmsg_key_max(a->hi, b->hi));
	return gap(a, b) + (a->kind == b->kind && a->awaited == b->awaited ? 0 : different_wait);
}

/* Widens a hole to cover another, and has it wait no longer than either did. */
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
 * Frees half of a full set by merging the nearest holes.  It prefers those that wait for the same
 * thing, since sweeps can still skip the result.
 */
static void
compact(HoleSet *set)
{
	double costs[MAX_HOLES];
	double ranked[MAX_HOLES];
	int pairs = set->count - 1;
	int merges = set->count / 2;
	int kept = 0;

	Assert(set->count >= 2 && set->count <= MAX_HOLES);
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
	Assert(set->count < set->capacity);
}

/*
 * Makes a set cover one more hole.  This never allocates: if the set is full, it merges holes.  The
 * set's capacity must therefore be two or more.
 */
void
sbmsg_holes_add(HoleSet *set, const Hole *hole)
{
	Assert(set->capacity >= 2 && set->count <= set->capacity);
	Assert(!sbmsg_key_precedes(hole->hi, hole->lo));
	Assert((hole->kind != HOLE_OPEN && hole->kind != HOLE_POSTPONED) || hole->awaited == 0);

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

/* Adds a hole to a set in local memory, which may start zeroed, and grows up to MAX_HOLES. */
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

/* Empties a set in local memory, and frees its room. */
void
sbmsg_holes_free_local(HoleSet *set)
{
	if (set->holes != NULL)
		pfree(set->holes);
	*set = (HoleSet){0};
}

/* Puts the holes in order of their first keys. */
void
sbmsg_holes_sort(HoleSet *set)
{
	if (set->count > 1)
		qsort(set->holes, set->count, sizeof(Hole), compare_position);
}

/* Does any hole of the set include the key? */
bool
sbmsg_holes_cover(const HoleSet *set, LaneKey key)
{
	for (int i = 0; i < set->count; i++)
	{
		if (sbmsg_hole_covers(&set->holes[i], key))
			return true;
	}
	return false;
}

/*
 * Returns the shared holes themselves, which are good for as long as their entry stays locked.  The
 * count is a copy, so whoever changes it must store it back.  The caller of this function and of
 * all that follow must hold that lock.
 */
HoleSet
sbmsg_holes_of_shared(const SharedHoles *shared)
{
	return (HoleSet){sbmsg_area_address(shared->holes), shared->count, shared->capacity};
}

/* Returns a copy of the holes in local memory. */
HoleSet
sbmsg_holes_copy_shared(const SharedHoles *shared)
{
	Size size = shared->count * sizeof(Hole);

	if (shared->count == 0)
		return (HoleSet){0};
	return (HoleSet){memcpy(palloc(size), sbmsg_holes_of_shared(shared).holes, size), shared->count,
					 shared->count};
}

/*
 * Makes room for that many holes in all, up to MAX_HOLES.  A full set merges its holes, so one that
 * has any room does without more if shared memory is full.  On error the set stays as it was.
 */
void
sbmsg_holes_reserve_shared(SharedHoles *shared, int wanted)
{
	int capacity = Max(shared->capacity, MIN_HOLES);

	while (capacity < Min(wanted, MAX_HOLES))
		capacity *= 2;
	if (capacity == shared->capacity)
		return;
	if (shared->capacity == 0)
		shared->holes = sbmsg_area_allocate(capacity * sizeof(Hole));
	else if (!sbmsg_area_try_grow_array(&shared->holes, shared->count * sizeof(Hole),
										capacity * sizeof(Hole)))
		return;
	shared->capacity = capacity;
}

/*
 * Adds a hole without allocating.  Some room must have been reserved before, though it may be full.
 */
void
sbmsg_holes_add_shared(SharedHoles *shared, const Hole *hole)
{
	HoleSet set = sbmsg_holes_of_shared(shared);

	sbmsg_holes_add(&set, hole);
	shared->count = set.count;
}

/* Frees the room of a set whose entry is about to be removed. */
void
sbmsg_holes_free_shared(const SharedHoles *shared)
{
	if (DsaPointerIsValid(shared->holes))
		sbmsg_area_free(shared->holes);
}
