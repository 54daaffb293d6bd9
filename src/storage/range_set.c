/*
 * range_set.c
 *		Where in an index the worker may have rows to clear away.
 *
 * While a snapshot is held, the rows that the worker has deleted stay in their index, and a scan
 * from its start would pass them all each time.  So shared memory has a set of key ranges, and
 * every row that may need the worker is in one of them.  A writer adds the key of each row that it
 * has inserted.  A task takes the ranges out, scans some (see range_scan.c), and puts back the
 * rest.  README.md says why no row is lost.
 */
#include "postgres.h"

#include "storage/range_set.h"

StaticAssertDecl(sizeof(RangeSet) % _Alignof(KeyRange) == 0,
				 "the ranges must follow their set with no padding");

static KeyRange *
ranges_of(RangeSet *set)
{
	return (KeyRange *) (set + 1);
}

/* Makes the set cover every key, as it must while nothing is known, and ends any pass. */
void
sbmsg_range_set_init(RangeSet *set, int capacity)
{
	Assert(capacity > 0 && capacity <= MAX_RANGES);
	*set = (RangeSet){.capacity = capacity, .count = 1};
	ranges_of(set)[0] = (KeyRange){LOWEST_KEY, HIGHEST_KEY};
}

/* Puts one range in place of those from "start" up to "end", which is exclusive. */
static void
replace_ranges(RangeSet *set, int start, int end, KeyRange range)
{
	KeyRange *ranges = ranges_of(set);

	memmove(&ranges[start + 1], &ranges[end], (set->count - end) * sizeof(KeyRange));
	ranges[start] = range;
	set->count += 1 - (end - start);
}

/* Joining two ranges costs a needless scan of the gap between them, so we choose the narrowest. */
static void
join_nearest_ranges(RangeSet *set)
{
	const KeyRange *ranges = ranges_of(set);
	uint64 least_gap = PG_UINT64_MAX;
	int nearest = 0;

	for (int i = 0; i + 1 < set->count; i++)
	{
		uint64 gap = (uint64) ranges[i + 1].first.major - (uint64) ranges[i].last.major;

		if (gap < least_gap)
		{
			least_gap = gap;
			nearest = i;
		}
	}
	replace_ranges(set, nearest, nearest + 2,
				   (KeyRange){ranges[nearest].first, ranges[nearest + 1].last});
}

/* Makes the set cover a range.  A full set comes to cover more than that, and never less. */
void
sbmsg_range_set_add(RangeSet *set, KeyRange range)
{
	const KeyRange *ranges = ranges_of(set);
	int start = 0;
	int end;

	Assert(!sbmsg_index_key_precedes(range.last, range.first));
	while (start < set->count && sbmsg_index_key_precedes(ranges[start].last, range.first))
		start++;
	for (end = start; end < set->count && !sbmsg_index_key_precedes(range.last, ranges[end].first);
		 end++)
	{
		if (sbmsg_index_key_precedes(ranges[end].first, range.first))
			range.first = ranges[end].first;
		if (sbmsg_index_key_precedes(range.last, ranges[end].last))
			range.last = ranges[end].last;
	}
	replace_ranges(set, start, end, range);
	if (set->count > set->capacity)
		join_nearest_ranges(set);
	Assert(set->count <= set->capacity);
}

/*
 * Adds the key of a new row.  Call it after the index entry exists, so that a later scan meets
 * that.
 */
void
sbmsg_range_set_note(RangeSet *set, IndexKey key)
{
	sbmsg_range_set_add(set, (KeyRange){key, key});

	/* A pass that is under way may be past the key, or may end before it. */
	set->must_repeat = true;
}

/*
 * Takes all the ranges out of the set for one task, which will look at no key beyond the limit.
 * Begins a pass, unless one is under way.  The set is left empty, to collect new keys meanwhile.
 */
void
sbmsg_range_set_take(RangeSet *set, IndexKey limit, RangeWork *work)
{
	/* The task that took the ranges last has failed, and they were lost with it. */
	if (set->is_taken)
		sbmsg_range_set_init(set, set->capacity);

	/*
	 * A pass ends at the highest key that is known now, so that new rows cannot prolong it for
	 * ever.
	 */
	if (!set->is_in_pass)
	{
		set->pass = (KeyRange){LOWEST_KEY,
							   set->count > 0 ? ranges_of(set)[set->count - 1].last : LOWEST_KEY};
		set->is_in_pass = true;
		set->must_repeat = false;
	}
	if (sbmsg_index_key_precedes(limit, set->pass.last))
		set->pass.last = limit;

	memcpy(work->taken, ranges_of(set), set->count * sizeof(KeyRange));
	work->taken_count = set->count;
	work->pass = set->pass;
	work->left.set = (RangeSet){.capacity = MAX_RANGES};
	work->is_finished = false;
	work->must_repeat = false;
	set->count = 0;
	set->is_taken = true;
}

/* Puts back what a task has left, and returns the task's result. */
TaskResult
sbmsg_range_set_put_back(RangeSet *set, RangeWork *work, TimestampTz now)
{
	/* The set has been made to cover everything meanwhile, so a new pass is needed. */
	if (!set->is_taken)
		return sbmsg_task_more();

	for (int i = 0; i < work->left.set.count; i++)
		sbmsg_range_set_add(set, work->left.ranges[i]);
	set->is_taken = false;
	set->is_in_pass = !work->is_finished;
	set->must_repeat |= work->must_repeat;
	set->pass = work->pass;
	if (set->is_in_pass)
		return sbmsg_task_more();
	return set->must_repeat ? sbmsg_task_blocked(now + TASK_BLOCKED_DELAY) : sbmsg_task_done(NEVER);
}
