/*
 * lane.c
 *		What shared memory knows of a lane: its tail and its holes.
 *
 * The invariant is that every row that may still need attention is in the tail or in a hole.
 * Writers keep it by noting each key after inserting its index entry.  One sweep at a time, the
 * sweeper, narrows the lane by what it has seen.  A key that was noted before the sweeper took its
 * copy is in the index for it to find.  One that is noted afterwards makes a late hole, which
 * publishing keeps.
 *
 * Whoever passes a Lane to these functions must hold its lock.
 */
#include "postgres.h"

#include "lane/lane.h"

static void
assert_lane_is_valid(const Lane *lane)
{
	Assert(!sbmsg_key_precedes(lane->tail, lane->swept_to));
	Assert(lane->holes.count >= 0 && lane->holes.count <= lane->holes.capacity);
	Assert(lane->holes.capacity <= MAX_HOLES);

	/* A note that makes a hole must be able to do so without allocating. */
	Assert(lane->holes.capacity >= MIN_HOLES ||
		   (lane->running_step == 0 && !sbmsg_key_precedes(LANE_START, lane->swept_to)));
}

/* Returns a message's position in a lane. */
LaneKey
sbmsg_lane_key_of(const Message *message, LaneId lane)
{
	if (LaneIsReady(lane))
		return (LaneKey){0, message->sequence_number};
	return (LaneKey){lane == EXPIRY_LANE ? message->expires_at : message->available_at,
					 message->sequence_number};
}

/* Makes the whole lane its tail.  The findings of a step that is running will be dropped. */
void
sbmsg_lane_reset(Lane *lane)
{
	lane->swept_to = lane->tail = LANE_START;
	lane->running_step = 0;
	lane->holes.count = 0;
}

static void
update_spread(NumberSpread *spread, int64 number)
{
	if (number > spread->highest)
		*spread = (NumberSpread){number, Max((spread->stride + (number - spread->highest)) / 2, 1)};
}

/* The sweeper is about to move the tail, so during its step even a key in the tail needs a hole. */
static bool
needs_hole(const Lane *lane, LaneKey key)
{
	return sbmsg_key_precedes(key, lane->swept_to) || lane->running_step != 0;
}

/* As sbmsg_lane_note(), for transaction callbacks.  If the lane has no room, holes are merged. */
void
sbmsg_lane_note_without_allocating(Lane *lane, const Hole *hole)
{
	if (!sbmsg_key_precedes(hole->lo, lane->swept_to))
	{
		lane->tail = sbmsg_key_min(lane->tail, hole->lo);
		update_spread(&lane->spread, hole->lo.number);
	}
	if (needs_hole(lane, hole->lo))
	{
		Hole added = *hole;

		added.late = lane->running_step != 0;
		sbmsg_holes_add_shared(&lane->holes, &added);
	}
	assert_lane_is_valid(lane);
}

/* Makes the lane cover rows that need attention.  Their index entries must already exist. */
void
sbmsg_lane_note(Lane *lane, const Hole *hole)
{
	if (needs_hole(lane, hole->lo))
		sbmsg_holes_reserve_shared(&lane->holes, lane->holes.count + 1);
	sbmsg_lane_note_without_allocating(lane, hole);
}

/*
 * Removes the holes that wait for a transaction's deletions, which spares the next sweep a look at
 * dead rows.  The transaction must have committed all of them.
 */
void
sbmsg_lane_drop_deleted(Lane *lane, uint64 xid)
{
	HoleSet set = sbmsg_holes_of_shared(&lane->holes);

	lane->holes.count = 0;
	for (int i = 0; i < set.count; i++)
	{
		if (set.holes[i].kind != HOLE_AWAITS_DELETE || set.holes[i].awaited != xid)
			set.holes[lane->holes.count++] = set.holes[i];
	}
}

/* Returns a copy of the lane, with its holes in the current memory context. */
LaneView
sbmsg_lane_copy(const Lane *lane)
{
	assert_lane_is_valid(lane);
	return (LaneView){
		.swept_to = lane->swept_to,
		.tail = lane->tail,
		.running_step = lane->running_step,
		.is_long_sweep = lane->is_long_sweep,
		.holes = sbmsg_holes_copy_shared(&lane->holes),
		.spread = lane->spread,
	};
}

/* Is the key in the tail or in a hole? */
bool
sbmsg_lane_view_covers(const LaneView *view, LaneKey key)
{
	return !sbmsg_key_precedes(key, view->tail) || sbmsg_holes_cover(&view->holes, key);
}

/*
 * Makes the step with this serial number the sweeper's.  The lane must have no sweeper, and the
 * caller must have copied it under the same hold of the lock, so no hole is late for this step.
 */
void
sbmsg_lane_begin_step(Lane *lane, uint64 serial, bool is_long)
{
	HoleSet set;

	Assert(lane->running_step == 0 && serial != 0);
	sbmsg_holes_reserve_shared(&lane->holes, MIN_HOLES);
	set = sbmsg_holes_of_shared(&lane->holes);
	for (int i = 0; i < set.count; i++)
		set.holes[i].late = false;
	lane->running_step = serial;
	lane->is_long_sweep = is_long;
}

/*
 * Replaces the tail and the holes by the sweeper's findings, and by the notes that it may have
 * missed.
 */
static void
narrow_to_findings(Lane *lane, const LaneView *findings)
{
	HoleSet set;
	LaneKey tail = findings->tail;
	int late_count = 0;

	Assert(findings->is_sweeper);
	Assert(!sbmsg_key_precedes(findings->swept_to, lane->swept_to));

	/* Only this can fail, so it comes before anything is forgotten. */
	sbmsg_holes_reserve_shared(&lane->holes, lane->holes.count + findings->holes.count);

	set = sbmsg_holes_of_shared(&lane->holes);
	for (int i = 0; i < set.count; i++)
	{
		Hole hole = set.holes[i];

		if (!hole.late)
			continue;
		if (sbmsg_key_precedes(hole.lo, findings->swept_to))
			set.holes[late_count++] = hole;
		else
			tail = sbmsg_key_min(tail, hole.lo);
	}
	set.count = late_count;
	for (int i = 0; i < findings->holes.count; i++)
		sbmsg_holes_add(&set, &findings->holes.holes[i]);

	lane->holes.count = set.count;
	lane->swept_to = findings->swept_to;
	lane->tail = tail;
}

/*
 * Ends a step of the sweeper, and publishes its findings unless they are NULL.  Without findings
 * this never allocates.  If the lane has been reset or made anew since the step began, nothing
 * happens.
 */
void
sbmsg_lane_end_step(Lane *lane, uint64 serial, const LaneView *findings)
{
	Assert(serial != 0);
	if (lane->running_step != serial)
		return;
	if (findings != NULL)
		narrow_to_findings(lane, findings);
	lane->running_step = 0;
	assert_lane_is_valid(lane);
}
