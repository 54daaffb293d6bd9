/*
 * log_position.c
 *		How far somebody has read a topic's log.
 *
 * There are no more gaps than there can be open transactions, so a plain array serves.
 */
#include "postgres.h"

#include "model/log_position.h"
#include "order.h"

/* Is the copy with this key in the set? */
bool
sbmsg_copy_set_has(CopySet set, int64 key)
{
	return set.count > 0 &&
		   bsearch(&key, set.keys, set.count, sizeof(int64), sbmsg_compare_int64) != NULL;
}

/* Returns a new set, in the current memory context, that also has these keys. */
CopySet
sbmsg_copy_set_add(CopySet set, const int64 *keys, int count)
{
	int64 *all = palloc((set.count + count) * sizeof(int64));

	for (int i = 0; i < set.count + count; i++)
		all[i] = i < set.count ? set.keys[i] : keys[i - set.count];
	qsort(all, set.count + count, sizeof(int64), sbmsg_compare_int64);
	return (CopySet){set.count + count, all};
}

static bool
copy_sets_equal(CopySet a, CopySet b)
{
	return a.count == b.count &&
		   (a.count == 0 || memcmp(a.keys, b.keys, a.count * sizeof(int64)) == 0);
}

/* Counts the position's unfinished row, if it has one, as read. */
void
sbmsg_log_position_finish_row(LogPosition *position)
{
	position->unfinished = 0;
	position->copies_done = (CopySet){0};
}

/* Returns the position's gap for a sender, or NULL. */
LogGap *
sbmsg_log_position_gap(const LogPosition *position, int64 sender)
{
	for (int i = 0; i < position->gap_count; i++)
	{
		if (position->gaps[i].sender == sender)
			return &position->gaps[i];
	}
	return NULL;
}

/* Has the row with this number and sender yet to be read? */
bool
sbmsg_log_position_is_before(const LogPosition *position, int64 number, int64 sender)
{
	const LogGap *gap;

	if (number >= position->next || number == position->unfinished)
		return true;
	gap = sbmsg_log_position_gap(position, sender);
	return gap != NULL && gap->first <= number && number <= gap->last;
}

/* Returns the lowest number that an unread row can have. */
int64
sbmsg_log_position_lowest(const LogPosition *position)
{
	int64 lowest = position->unfinished != 0 ? position->unfinished : position->next;

	for (int i = 0; i < position->gap_count; i++)
		lowest = Min(lowest, position->gaps[i].first);
	return lowest;
}

/* Adds a gap, or widens that of its sender.  The first gap goes in the current memory context. */
void
sbmsg_log_position_add_gap(LogPosition *position, LogGap gap)
{
	LogGap *known = sbmsg_log_position_gap(position, gap.sender);
	Size size = (position->gap_count + 1) * sizeof(LogGap);

	Assert(gap.first <= gap.last);
	if (known != NULL)
	{
		known->first = Min(known->first, gap.first);
		known->last = Max(known->last, gap.last);
		return;
	}
	position->gaps = position->gaps != NULL ? repalloc(position->gaps, size) : palloc(size);
	position->gaps[position->gap_count++] = gap;
}

/* Removes the gaps whose start has moved past their end. */
void
sbmsg_log_position_drop_empty_gaps(LogPosition *position)
{
	int kept = 0;

	for (int i = 0; i < position->gap_count; i++)
	{
		if (position->gaps[i].first <= position->gaps[i].last)
			position->gaps[kept++] = position->gaps[i];
	}
	position->gap_count = kept;
}

/* Counts every row with a lower number as read. */
void
sbmsg_log_position_skip_to(LogPosition *position, int64 number)
{
	position->next = Max(position->next, number);
	if (position->unfinished < number)
		sbmsg_log_position_finish_row(position);
	for (int i = 0; i < position->gap_count; i++)
		position->gaps[i].first = Max(position->gaps[i].first, number);
	sbmsg_log_position_drop_empty_gaps(position);
}

/*
 * Moves a position back, so that it is before every row that the other is before.  It may end up
 * before a few more.  It must have no unfinished row, and gets none.
 */
void
sbmsg_log_position_hold_back(LogPosition *position, const LogPosition *other)
{
	Assert(position->unfinished == 0);
	position->next = Min(position->next, other->unfinished != 0 ? other->unfinished : other->next);
	for (int i = 0; i < other->gap_count; i++)
		sbmsg_log_position_add_gap(position, other->gaps[i]);
	for (int i = 0; i < position->gap_count; i++)
		position->gaps[i].last = Min(position->gaps[i].last, position->next - 1);
	sbmsg_log_position_drop_empty_gaps(position);
}

/* Returns the number from which all of a sender's rows are unread, and none before. */
static int64
first_unread(const LogPosition *position, int64 sender)
{
	const LogGap *gap = sbmsg_log_position_gap(position, sender);

	return gap != NULL ? gap->first : position->next;
}

/* Moves a position on, past every row that the other has passed.  Its unfinished row stays. */
void
sbmsg_log_position_catch_up(LogPosition *position, const LogPosition *other)
{
	/* A row that is unread in both, and below the higher "next", is in a gap of that position. */
	const LogPosition *ahead = other->next > position->next ? other : position;
	const LogPosition *behind = ahead == other ? position : other;
	LogPosition joined = sbmsg_log_position_copy(ahead);

	for (int i = 0; i < joined.gap_count; i++)
		joined.gaps[i].first =
			Max(joined.gaps[i].first, first_unread(behind, joined.gaps[i].sender));
	sbmsg_log_position_drop_empty_gaps(&joined);
	joined.unfinished = position->unfinished;
	joined.copies_done = position->copies_done;
	*position = joined;
}

/* Returns a copy whose gaps are its own, in the current memory context. */
LogPosition
sbmsg_log_position_copy(const LogPosition *position)
{
	LogPosition copy = *position;

	copy.gaps = NULL;
	copy.gap_count = 0;
	if (position->gap_count > 0)
	{
		Size size = position->gap_count * sizeof(LogGap);

		copy.gaps = memcpy(palloc(size), position->gaps, size);
		copy.gap_count = position->gap_count;
	}
	return copy;
}

/* Are the two alike, with their gaps in the same order? */
bool
sbmsg_log_position_equal(const LogPosition *a, const LogPosition *b)
{
	return a->next == b->next && a->unfinished == b->unfinished &&
		   copy_sets_equal(a->copies_done, b->copies_done) && a->gap_count == b->gap_count &&
		   (a->gap_count == 0 || memcmp(a->gaps, b->gaps, a->gap_count * sizeof(LogGap)) == 0);
}
