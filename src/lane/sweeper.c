/*
 * sweeper.c
 *		The role of the one sweep of a lane at a time that may narrow it.
 *
 * The role is held for one step.  It is no lock: other sweeps scan the lane meanwhile, but publish
 * nothing.  A lane whose role was never given up would stop narrowing, so each process remembers
 * the roles that it holds, and gives them up when an error, a cancel or its exit aborts the
 * transaction.
 */
#include "postgres.h"

#include "access/xact.h"

#include "lane/entity_lanes.h"
#include "lane/session_lanes.h"
#include "lane/sweeper.h"

/*
 * A visitor may sweep other lanes, as when it forwards a message.  Deeper sweeps publish nothing.
 */
#define MAX_NESTED_SWEEPS 8

typedef struct HeldRole
{
	SharedKey owner; /* of the entity's entry, or of the session's lane */
	LaneId lane;
	uint64 serial;
	SubTransactionId subxact;
} HeldRole;

/* The outermost comes first. */
static HeldRole held[MAX_NESTED_SWEEPS];
static int held_count;

static uint32 steps_begun;

/*
 * Copies a lane that the caller has locked, for a step of a sweep.  Returns false if there is
 * nothing to scan up to the limit.  Otherwise the caller becomes the sweeper if nobody else is,
 * which view->is_sweeper tells.
 */
bool
sbmsg_sweeper_begin(Lane *lane, const SharedKey *owner, LaneId id, LaneKey limit, bool is_long,
					LaneView *view)
{
	bool has_work = lane->holes.count > 0 || !sbmsg_key_precedes(limit, lane->tail);

	*view = sbmsg_lane_copy(lane);
	if (has_work && lane->running_step == 0 && held_count < MAX_NESTED_SWEEPS)
	{
		/* The process id makes this differ from the number of any other step that is running. */
		uint64 serial = (uint64) MyProcPid << 32 | ++steps_begun;

		sbmsg_lane_begin_step(lane, serial, is_long);
		held[held_count++] = (HeldRole){*owner, id, serial, GetCurrentSubTransactionId()};
		view->is_sweeper = true;
	}
	return has_work;
}

/* The findings are NULL if there are none.  The lane may have been removed since the step began. */
static void
give_up_innermost_role(const LaneView *findings)
{
	const HeldRole *role = &held[held_count - 1];

	Assert(held_count > 0);
	if (role->lane == SESSION_LANE)
	{
		Lane *lane = sbmsg_session_lane_lock_existing(&role->owner);

		if (lane != NULL)
		{
			sbmsg_lane_end_step(lane, role->serial, findings);
			if (findings != NULL)
				sbmsg_session_lane_credit(lane, 1 + findings->dead_rows);
			sbmsg_session_lane_unlock(lane);
		}
	}
	else
	{
		SharedEntity *shared = sbmsg_shared_lock_existing(&role->owner);

		if (shared != NULL)
		{
			sbmsg_lane_end_step(&sbmsg_entity_lanes(shared)->lanes[role->lane], role->serial,
								findings);
			sbmsg_shared_unlock(shared);
		}
	}
	held_count--;
}

/*
 * Publishes the findings of the innermost step that has the role, and gives that up.  No lane may
 * be locked.
 */
void
sbmsg_sweeper_publish(const LaneView *findings)
{
	Assert(findings->is_sweeper);
	Assert(held_count > 0 && held[held_count - 1].subxact == GetCurrentSubTransactionId());
	give_up_innermost_role(findings);
}

static void
give_up_roles_since(SubTransactionId subxact)
{
	while (held_count > 0 && held[held_count - 1].subxact >= subxact)
		give_up_innermost_role(NULL);
}

static void
at_transaction_event(XactEvent event)
{
	if (event == XACT_EVENT_ABORT)
		give_up_roles_since(TopSubTransactionId);
	Assert(held_count == 0 || event != XACT_EVENT_COMMIT);
}

/* Registers the subject. */
void
sbmsg_sweeper_init(void)
{
	static Subject subject = {.at_transaction_event = at_transaction_event,
							  .at_subtransaction_abort = give_up_roles_since};

	sbmsg_subject_register(&subject);
}
