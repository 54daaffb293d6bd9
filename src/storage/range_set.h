/*
 * range_set.h
 *		Where in an index the worker may have rows to clear away.
 */
#ifndef SBMSG_STORAGE_RANGE_SET_H
#define SBMSG_STORAGE_RANGE_SET_H

#include "schedule/task.h"

/* The value of one or two bigint or timestamptz columns of an index.  With one, "minor" is zero. */
typedef struct IndexKey
{
	int64 major;
	int64 minor;
} IndexKey;

#define LOWEST_KEY ((IndexKey){PG_INT64_MIN, PG_INT64_MIN})
#define HIGHEST_KEY ((IndexKey){PG_INT64_MAX, PG_INT64_MAX})

static inline bool
sbmsg_index_key_precedes(IndexKey a, IndexKey b)
{
	return a.major < b.major || (a.major == b.major && a.minor < b.minor);
}

/* Both ends belong to the range. */
typedef struct KeyRange
{
	IndexKey first;
	IndexKey last;
} KeyRange;

/* The ranges follow it in memory, in order and disjoint.  Declare it with RANGE_SET(). */
typedef struct RangeSet
{
	int capacity;
	int count;
	bool is_taken;	  /* a task has taken the ranges, and has not put back what is left */
	bool is_in_pass;  /* a pass has begun, and the next task goes on with it */
	bool must_repeat; /* this pass may leave something behind, so another must follow */
	KeyRange pass;	  /* the keys that this pass has yet to go through */
} RangeSet;

/* A set with room for its ranges, and for one more while a range is being added. */
#define RANGE_SET(capacity) \
	struct \
	{ \
		RangeSet set; \
		KeyRange ranges[(capacity) + 1]; \
	}

#define MAX_RANGES 128

/* One task's share of a pass, in the backend's own memory. */
typedef struct RangeWork
{
	KeyRange taken[MAX_RANGES];
	int taken_count;
	KeyRange pass; /* the scan advances its start */
	RANGE_SET(MAX_RANGES)
	left;			  /* what must go back into the set */
	bool is_finished; /* the scan has reached the end of the pass */
	bool must_repeat;
} RangeWork;

/* The caller holds the lock that guards the set. */
extern void sbmsg_range_set_init(RangeSet *set, int capacity);
extern void sbmsg_range_set_add(RangeSet *set, KeyRange range);
extern void sbmsg_range_set_note(RangeSet *set, IndexKey key);
extern void sbmsg_range_set_take(RangeSet *set, IndexKey limit, RangeWork *work);
extern TaskResult sbmsg_range_set_put_back(RangeSet *set, RangeWork *work, TimestampTz now);

#endif
