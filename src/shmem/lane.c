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

#include "shmem/lane.h"
#include "shmem/session_lanes.h"

/* A sweep's visitor may sweep other lanes, as when it forwards a message. */
#define MAX_NESTED_SWEEPS 8

typedef struct HeldSweep
{
	SharedKey key;
	uint64 serial;
	LaneId lane;
	SubTransactionId subxact;
} HeldSweep;

static HeldSweep held[MAX_NESTED_SWEEPS];
static int held_count;
static uint32 sweeps_begun;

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

/*
 * Copies a lane, and becomes its sweeper if nobody else is.  Returns false if
 * there is nothing to scan up to the limit.
 */
bool
sbmsg_lane_begin_sweep(Lane *lane, const SharedKey *owner, LaneId id, LaneKey limit, LaneView *view)
{
	bool has_work = lane->holes.count > 0 || !sbmsg_key_precedes(limit, lane->first);

	*view = sbmsg_lane_copy(lane);
	if (has_work && lane->sweep == 0 && held_count < MAX_NESTED_SWEEPS)
	{
		HoleSet set;

		sbmsg_shared_holes_reserve(&lane->holes, MIN_HOLES);
		set = sbmsg_shared_holes(&lane->holes);
		for (int i = 0; i < set.count; i++)
			set.holes[i].late = false;
		lane->sweep = (uint64) MyProcPid << 32 | ++sweeps_begun;
		held[held_count++] = (HeldSweep){*owner, lane->sweep, id, GetCurrentSubTransactionId()};
		view->is_sweeper = true;
	}
	return has_work;
}

static void
replace_hints(Lane *lane, const LaneView *view)
{
	HoleSet set;
	LaneKey first = view->first;
	int late_count = 0;

	/* The only step that can fail comes before anything is forgotten. */
	sbmsg_shared_holes_reserve(&lane->holes, lane->holes.count + view->holes.count);

	set = sbmsg_shared_holes(&lane->holes);
	for (int i = 0; i < set.count; i++)
	{
		Hole hole = set.holes[i];

		if (!hole.late)
			continue;
		if (sbmsg_key_precedes(hole.lo, view->cursor))
			set.holes[late_count++] = hole;
		else
			first = sbmsg_key_min(first, hole.lo);
	}
	set.count = late_count;
	for (int i = 0; i < view->holes.count; i++)
		sbmsg_holes_add(&set, &view->holes.holes[i]);

	lane->holes.count = set.count;
	lane->cursor = view->cursor;
	lane->first = first;
}

static void
end_sweep_of(Lane *lane, uint64 serial, const LaneView *findings)
{
	/* Another serial means that the hints were rewound meanwhile. */
	if (lane->sweep != serial)
		return;
	if (findings != NULL)
		replace_hints(lane, findings);
	lane->sweep = 0;
}

/* Ends the innermost sweep, with its findings if there are any. */
static void
end_sweep(const LaneView *findings)
{
	const HeldSweep *sweep = &held[held_count - 1];
	SessionLane *session;
	EntityHints *hints;

	if (sweep->lane == SESSION_LANE)
	{
		if ((session = sbmsg_session_lane_lock_existing(&sweep->key)) != NULL)
		{
			end_sweep_of(&session->lane, sweep->serial, findings);
			sbmsg_session_lane_credit(session, findings ? 1 + findings->dead_rows : 0);
			sbmsg_session_lane_unlock(session);
		}
	}
	else if ((hints = sbmsg_hints_lock_existing(&sweep->key)) != NULL)
	{
		end_sweep_of(&hints->lanes[sweep->lane], sweep->serial, findings);
		sbmsg_hints_unlock(hints);
	}
	held_count--;
}

void
sbmsg_lane_publish(const LaneView *view)
{
	if (view->is_sweeper)
		end_sweep(view);
}

/* Gives up the sweeps that an error has cut short. */
void
sbmsg_lane_resign_all(SubTransactionId since)
{
	while (held_count > 0 && held[held_count - 1].subxact >= since)
		end_sweep(NULL);
}
