/*
 * sweeper.c
 *		The one sweep of a lane at a time that may narrow it.
 */
#include "postgres.h"

#include "access/xact.h"

#include "lane/entity_lanes.h"
#include "lane/session_lanes.h"
#include "lane/sweeper.h"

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
	SharedEntity *shared;

	if (sweep->lane == SESSION_LANE)
	{
		if ((session = sbmsg_session_lane_lock_existing(&sweep->key)) != NULL)
		{
			end_sweep_of(&session->lane, sweep->serial, findings);
			sbmsg_session_lane_credit(session, findings ? 1 + findings->dead_rows : 0);
			sbmsg_session_lane_unlock(session);
		}
	}
	else if ((shared = sbmsg_shared_lock_existing(&sweep->key)) != NULL)
	{
		end_sweep_of(&sbmsg_entity_lanes(shared)->lanes[sweep->lane], sweep->serial, findings);
		sbmsg_shared_unlock(shared);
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
static void
resign_all(SubTransactionId since)
{
	while (held_count > 0 && held[held_count - 1].subxact >= since)
		end_sweep(NULL);
}

static void
at_transaction_event(XactEvent event)
{
	if (event == XACT_EVENT_ABORT)
		resign_all(TopSubTransactionId);
}

/* Registers the subject. */
void
sbmsg_sweeper_init(void)
{
	static Subject subject = {.at_transaction_event = at_transaction_event, .at_subtransaction_abort = resign_all};

	sbmsg_subject_register(&subject);
}
