/*
 * lane.c
 *		The cursor and holes that let a scan skip what it has seen before.
 *
 * The invariant: every row that may still need attention is in the tail or in
 * a hole.  Writers keep it by noting each key after inserting its index entry.
 * One scanner at a time, the sweeper, narrows the hints by what it has seen.
 * A key noted before the sweeper took its copy is in the index for it to find;
 * one noted afterwards is kept as a late hole, which publishing preserves.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"

#include "lane/lane.h"

static void
widen(Spread *spread, int64 number)
{
	if (number > spread->highest)
		*spread = (Spread){number, Max((spread->stride + (number - spread->highest)) / 2, 1)};
}

/* Records rows that need attention.  Their index entries must already exist. */
void
sbmsg_lane_note(Lane *lane, const Hole *hole, bool may_allocate)
{
	bool in_tail = !sbmsg_key_precedes(hole->lo, lane->cursor);

	if (in_tail)
	{
		lane->first = sbmsg_key_min(lane->first, hole->lo);
		widen(&lane->spread, hole->lo.number);
	}

	/* Either case means that a sweep has begun, and so left room for holes. */
	if (!in_tail || lane->sweep != 0)
	{
		Hole added = *hole;

		if (may_allocate)
			sbmsg_shared_holes_reserve(&lane->holes, lane->holes.count + 1);
		added.late = lane->sweep != 0;
		sbmsg_shared_holes_add(&lane->holes, &added);
	}
}

/* Spares the next sweep a look at rows whose deletion has just committed. */
void
sbmsg_lane_drop_deleted(Lane *lane, uint64 xid)
{
	HoleSet set = sbmsg_shared_holes(&lane->holes);

	lane->holes.count = 0;
	for (int i = 0; i < set.count; i++)
	{
		if (set.holes[i].kind != HOLE_AWAITS_DELETE || set.holes[i].awaited != xid)
			set.holes[lane->holes.count++] = set.holes[i];
	}
}

LaneView
sbmsg_lane_copy(const Lane *lane)
{
	return (LaneView){lane->cursor, lane->first, sbmsg_shared_holes_copy(&lane->holes), lane->spread};
}

bool
sbmsg_lane_covers(const LaneView *view, LaneKey key)
{
	return !sbmsg_key_precedes(key, view->first) || sbmsg_holes_cover(&view->holes, key);
}

/* A message's position in a lane. */
LaneKey
sbmsg_lane_key_of(const Message *message, LaneId lane)
{
	if (LaneIsReady(lane))
		return (LaneKey){0, message->sequence_number};
	return (LaneKey){lane == EXPIRY_LANE ? message->expires_at : message->available_at, message->sequence_number};
}
