/*
 * sweep.c
 *		Scans the part of a lane that may hold something to do.
 *
 * This file chooses the key ranges to scan, and sweep_row.c deals with the rows in them.
 *
 * A sweep goes in steps.  Each step copies the lane, scans the holes whose wait is over and then
 * the tail, and publishes what it has found.  Nearly every sweep has one step.  A long one, as
 * after a restart, has many, so that a cancel loses little and other sweeps can skip what it has
 * passed.  README.md explains why that keeps the invariant.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "lane/entity_lanes.h"
#include "lane/reminders.h"
#include "lane/session_lanes.h"
#include "lane/sweep.h"
#include "lane/sweep_row.h"
#include "lane/sweeper.h"
#include "notify/notify.h"
#include "shmem/xid.h"
#include "storage/message.h"

/*
 * How many keys a step passes, which takes some hundreds of microseconds.  Few tests have that many
 * rows, so a build with assertions ends its steps much sooner.
 */
#ifdef USE_ASSERT_CHECKING
#define STEP_KEYS 4
#else
#define STEP_KEYS 1000
#endif

/* How many keys a sweep may pass after the budget has run out, so that no lane starves another. */
#define MIN_PROGRESS_KEYS 64

/*
 * How often, and how many times before each step, to see whether a long sweep of another has ended.
 */
#define POLL_MICROSECONDS 1000
#define MAX_POLLS 100

/*
 * How many index entries to pass in search of the next timer.  Each settled lease leaves a dead
 * one.
 */
#define LOOK_AHEAD_ENTRIES 256

/* About how many rows of a long tail are scanned apart, and how many make it long. */
#define HEAD_ROWS 16
#define LONG_TAIL_ROWS 64

/* The limit on all the sweeps of this transaction together; see sbmsg_sweep_set_budget(). */
static struct
{
	bool is_set;
	int64 keys_left;
	int sweeps_cut_short;
	bool has_more; /* one of those made progress, so another try is worthwhile at once */
} budget;

/*
 * Limits the keys that the sweeps of this transaction pass, dead or alive, from now on.  A sweep
 * that runs out keeps its progress in the lane, stops, sets its "ran_out", and lowers its wake-up.
 *
 * Such a sweep may have missed a row, so this is for the worker, which comes back.  A receive has
 * no budget.
 */
void
sbmsg_sweep_set_budget(int keys)
{
	memset(&budget, 0, sizeof(budget));
	budget.is_set = true;
	budget.keys_left = keys;
}

/* Has the budget cut short a sweep that a new transaction could go on with at once? */
bool
sbmsg_sweep_budget_ran_out(void)
{
	return budget.has_more;
}

/*
 * A sweep may stop for the budget only where the next one is sure to get further.  That one will
 * pass again the rows that we leave in open holes, and any that lie between holes that get merged.
 */
static bool
is_over_budget(const SweepState *state)
{
	return budget.is_set && budget.keys_left <= 0 && state->keys_since_open >= MIN_PROGRESS_KEYS &&
		   state->step.kept.count < MAX_HOLES / 4;
}

/* Counts a key that the sweep is about to pass, unless the step must end before it. */
static void
admit_key(SweepState *state)
{
	if (is_over_budget(state))
		state->status = STATUS_OVER_BUDGET;
	else if (state->step.keys == STEP_KEYS)
		state->status = STATUS_STEP_FULL;
	else
	{
		state->step.keys++;
		state->keys_since_open++;
		budget.keys_left--;
	}
}

static LaneOrder
order_of(LaneId lane)
{
	if (lane == SESSION_LANE)
		return ORDER_BY_NUMBER_IN_SESSION;
	if (lane == EXPIRY_LANE)
		return ORDER_BY_EXPIRY;
	return LaneIsReady(lane) ? ORDER_BY_NUMBER : ORDER_BY_TIMER;
}

/* Many sweeps find only holes that must wait, so the scan is opened on first need. */
static LaneScan *
open_scan(SweepState *state)
{
	const Sweep *sweep = state->sweep;

	if (state->scratch == NULL)
	{
		sbmsg_lane_scan_open(&state->scan, sweep->store, order_of(sweep->lane),
							 MailboxOf(sweep->entity->id, sbmsg_lane_subqueue(sweep->lane)),
							 sweep->session_id);
		state->scratch =
			AllocSetContextCreate(CurrentMemoryContext, "sbmsg sweep", ALLOCSET_DEFAULT_SIZES);
	}
	return &state->scan;
}

/*
 * Deals with the rows from "lo" to "hi", and moves state->resume past the last key that it finds.
 * Returns false if it ends early, with state->resume at the key that it could not pass.
 */
static bool
scan_range(SweepState *state, LaneKey lo, LaneKey hi, bool ends_at_postponed_row)
{
	LaneScan *scan = open_scan(state);
	LaneKey reread = LANE_START;
	LaneScanItem item;
	LaneKey key;
	Message message;

	Assert(state->status == STATUS_RUNNING);
	Assert(!sbmsg_key_precedes(lo, state->resume) && !sbmsg_key_precedes(state->limit, hi));

	sbmsg_lane_scan_seek(scan, lo, hi);
	while ((item = sbmsg_lane_scan_next(scan, &key, &message)) != LANE_SCAN_END)
	{
		int cut_short_before = budget.sweeps_cut_short;

		/* A key may have many row versions, and a step does not end in the middle of them. */
		if (!sbmsg_key_precedes(key, state->resume))
			admit_key(state);
		state->was_replaced = false;
		if (state->status == STATUS_RUNNING && item == LANE_SCAN_ROW)
			sbmsg_sweep_row(state, key, &message);

		/* Every task must pass the rows of open holes again, so they must not use up its budget. */
		if (state->keys_since_open == 0)
			budget.keys_left++;

		/* The visitor may have swept another lane.  If the budget stopped that, it stops us too. */
		if (state->status == STATUS_RUNNING && budget.sweeps_cut_short != cut_short_before)
			state->status = STATUS_OVER_BUDGET;

		if (state->status != STATUS_RUNNING || (ends_at_postponed_row && state->has_postponed))
		{
			state->resume = key;
			return false;
		}
		state->resume = sbmsg_key_next(key);

		/*
		 * The scan may have read this page of the index before the row's new version was entered.
		 * That version must hold back the rest of its session, so we read the key again.
		 */
		if (state->was_replaced && sbmsg_key_precedes(reread, key))
		{
			reread = key;
			sbmsg_lane_scan_seek(scan, key, hi);
		}
	}
	return true;
}

/* Returns true if a hole need not be scanned now, and then tells the caller what it waits for. */
static bool
check_hole_waits(SweepState *state, const Hole *hole)
{
	if (state->sweep->only_postponed && hole->kind != HOLE_POSTPONED)
		return true;

	switch (hole->kind)
	{
		case HOLE_OPEN:
			return false;

		case HOLE_POSTPONED:
			return state->has_postponed;

		case HOLE_AWAITS_TIME:
			if ((TimestampTz) hole->awaited <= state->sweep->store->now)
				return false;
			sbmsg_sweep_wake_by(state, (TimestampTz) hole->awaited);
			return true;

		case HOLE_AWAITS_INSERT:
			/* A transaction may receive what it has sent. */
			if (sbmsg_xid_is_ours(hole->awaited))
				return false;
			break;

		case HOLE_AWAITS_DELETE:
			/* If a savepoint undoes a deletion of ours, writes.c gives the row an open hole. */
			if (sbmsg_xid_is_ours(hole->awaited))
				return true;

			/* A strict lane must not skip a row that another is taking, but stop at it. */
			if (state->is_strict)
				return false;
			break;
	}
	if (!sbmsg_xid_is_running(hole->awaited))
		return false;
	sbmsg_sweep_report_blocker(state, hole->kind, hole->awaited);
	return true;
}

/* Has the lane keep the part of a hole from "lo" to "hi". */
static void
keep_part_of_hole(SweepState *state, const Hole *hole, LaneKey lo, LaneKey hi)
{
	if (state->step.view.is_sweeper)
		sbmsg_holes_add_local(&state->step.kept, &(Hole){lo, hi, hole->awaited, hole->kind});
}

/*
 * Keeps what lies before the step's start of a range that this step is about to narrow.  An earlier
 * step has passed those keys, but it may have published nothing, and a row may have come since.
 */
static void
keep_part_before_step(SweepState *state, const Hole *hole)
{
	LaneKey start = state->step.start;

	if (sbmsg_key_precedes(hole->lo, start))
		keep_part_of_hole(state, hole, hole->lo,
						  sbmsg_key_min(hole->hi, sbmsg_key_previous(start)));
}

/*
 * Scans what is due of a hole, and keeps the rest.
 *
 * Holes come in order of their first keys, and may overlap.  If state->resume lies inside this one,
 * the step has scanned everything between the two for an earlier hole.  Those rows have made new
 * holes where they need them, so this hole gives up that part.
 */
static void
sweep_hole(SweepState *state, const Hole *hole)
{
	LaneKey lo = sbmsg_key_max(hole->lo, state->resume);
	LaneKey hi = sbmsg_key_min(hole->hi, state->limit);
	bool is_postponed = hole->kind == HOLE_POSTPONED;

	keep_part_before_step(state, hole);
	if (sbmsg_key_precedes(hole->hi, lo))
		return;

	if (state->status == STATUS_RUNNING && !check_hole_waits(state, hole))
	{
		if (!sbmsg_key_precedes(hi, lo) && scan_range(state, lo, hi, is_postponed))
			state->resume = sbmsg_key_next(hi);
		lo = sbmsg_key_max(lo, state->resume);
		if (sbmsg_key_precedes(hole->hi, lo))
			return;

		/* Unless we ended early, what is left of the hole is not due yet. */
		if (state->status == STATUS_RUNNING && !is_postponed && !LaneIsReady(state->sweep->lane))
			sbmsg_sweep_wake_by(state, lo.time + state->sweep->lag);
	}
	keep_part_of_hole(state, hole, lo, hole->hi);
}

/*
 * A B-tree scan begins by testing every entry up to its bound or the end of the page, which behind
 * a backlog costs more than taking a message.  So a long tail is scanned in two parts, of which the
 * first is often enough.
 */
static void
scan_tail(SweepState *state)
{
	NumberSpread spread = state->step.view.spread;
	LaneKey from = state->resume;

	if (LaneIsReady(state->sweep->lane) && from.number > 0 &&
		spread.highest - from.number > LONG_TAIL_ROWS * spread.stride)
	{
		LaneKey head_end = {from.time, from.number + HEAD_ROWS * spread.stride};

		if (!scan_range(state, from, head_end, false))
			return;
		from = sbmsg_key_next(head_end);
	}
	scan_range(state, from, state->limit, false);
}

/* Scans what is due of the tail, and moves the tail of the step's view past that. */
static void
sweep_tail(SweepState *state)
{
	LaneView *view = &state->step.view;

	if (state->status != STATUS_RUNNING || state->sweep->only_postponed ||
		sbmsg_key_precedes(state->limit, view->tail))
		return;

	keep_part_before_step(state, &(Hole){view->tail, LANE_END});
	state->resume = sbmsg_key_max(state->resume, view->tail);
	if (!sbmsg_key_precedes(state->limit, state->resume))
		scan_tail(state);

	if (state->status != STATUS_RUNNING)
		view->swept_to = view->tail = state->resume;
	else if (LaneIsReady(state->sweep->lane))
	{
		view->swept_to = state->resume;
		view->tail = LANE_END;
	}
	else
	{
		/*
		 * The tail can skip ahead to the next timer.  But a write before "swept_to" makes a hole,
		 * so that stays in the present, or most new leases would make one.
		 */
		view->swept_to = sbmsg_key_next(state->limit);
		view->tail = (LaneKey){
			sbmsg_lane_scan_next_time(open_scan(state), state->limit.time, LOOK_AHEAD_ENTRIES),
			PG_INT64_MIN};
	}
}

/* Gives the rows whose timers have fired to their ready lane, and wakes those who wait for them. */
static void
hand_over_readied(SweepState *state)
{
	const Sweep *sweep = state->sweep;
	const HoleSet *readied = &state->step.readied;
	Subqueue subqueue = sbmsg_lane_subqueue(sweep->lane);
	SharedEntity *shared = sbmsg_shared_lock(sweep->entity->id);
	EntityLanes *entity = sbmsg_entity_lanes(shared);

	entity->timers_fired_until = Max(entity->timers_fired_until, sweep->store->now);
	for (int i = 0; i < readied->count; i++)
		sbmsg_lane_note(&entity->lanes[READY_LANE(subqueue)], &readied->holes[i]);
	sbmsg_notify_arrivals(shared, sbmsg_subqueue_receivable(subqueue), readied->count);
	sbmsg_shared_unlock(shared);
}

/*
 * Copies the lane for a step from "start" on, and becomes its sweeper if nobody else is.  Returns
 * false if there is nothing to scan.
 */
static bool
begin_step(SweepState *state, LaneKey start, bool is_long)
{
	const Sweep *sweep = state->sweep;
	SweepStep *step = &state->step;
	SharedEntity *shared;
	EntityLanes *entity;
	bool has_work;

	sbmsg_holes_free_local(&step->view.holes);
	sbmsg_holes_free_local(&step->readied);
	*step = (SweepStep){.start = start, .reminders_due = NEVER};
	state->status = STATUS_RUNNING;

	if (sweep->lane == SESSION_LANE)
	{
		SharedKey key = sbmsg_session_lane_key(sweep->entity->id, sweep->session_id);
		Lane *lane = sbmsg_session_lane_lock(&key);

		has_work = sbmsg_sweeper_begin(lane, &key, sweep->lane, state->limit, is_long, &step->view);
		sbmsg_session_lane_unlock(lane);
		return has_work;
	}

	shared = sbmsg_shared_lock(sweep->entity->id);
	entity = sbmsg_entity_lanes(shared);
	if (sweep->lane == READY_LANE(SUBQUEUE_MAIN))
	{
		sbmsg_reminders_fire(shared, sweep->store->now);
		step->reminders_due = entity->reminders_due;
	}
	step->timers_fired_until = entity->timers_fired_until;
	has_work = sbmsg_sweeper_begin(&entity->lanes[sweep->lane], &shared->key, sweep->lane,
								   state->limit, is_long, &step->view);
	sbmsg_shared_unlock(shared);
	return has_work;
}

/*
 * Begins the step that follows a full one.  Returns false if there is nothing left to scan.
 *
 * If we are passing rows that nobody wants and so is the sweeper, we would only repeat its work and
 * take processor time from it.  So we sleep, and then skip what it has published.  The sweeper may
 * be stuck, even behind a lock of ours, so the sleep is short, and a step that has outlasted one
 * sleep is not waited for again.
 */
static bool
begin_next_step(SweepState *state, uint64 *stuck_step)
{
	const LaneView *view = &state->step.view;
	bool is_long = state->step.rows_taken_or_open < STEP_KEYS / 2;
	uint64 step_seen_before = view->running_step;
	uint64 step_seen_first = 0;

	for (int polls = 0; begin_step(state, state->resume, is_long); polls++)
	{
		/* A first step does not know that it is long, but it has lasted as long as ours. */
		bool sweeper_is_long = view->running_step != 0 &&
							   (view->is_long_sweep || view->running_step == step_seen_before);

		if (view->is_sweeper || !is_long || !sweeper_is_long || view->running_step == *stuck_step ||
			budget.is_set)
			return true;
		if (polls == 0)
			step_seen_first = view->running_step;
		if (polls == MAX_POLLS)
		{
			*stuck_step = step_seen_first;
			return true;
		}

		/* The latch would not do, since a receive that waits must not have it reset here. */
		pgstat_report_wait_start(PG_WAIT_EXTENSION);
		pg_usleep(POLL_MICROSECONDS);
		pgstat_report_wait_end();
		CHECK_FOR_INTERRUPTS();
	}
	return false;
}

/* Scans the step's copy of the lane, and publishes the findings if we are the sweeper. */
static void
run_step(SweepState *state)
{
	SweepStep *step = &state->step;
	HoleSet *holes = &step->view.holes;

	/* The holes that begin in the tail need no scan of their own, and no keeping. */
	sbmsg_holes_sort(holes);
	for (int i = 0; i < holes->count && sbmsg_key_precedes(holes->holes[i].lo, step->view.tail);
		 i++)
		sweep_hole(state, &holes->holes[i]);
	sweep_tail(state);

	/* The ready lane must know of these rows before the timer lane forgets them. */
	if (step->readied.count > 0)
		hand_over_readied(state);

	sbmsg_holes_free_local(holes);
	*holes = step->kept;
	if (step->view.is_sweeper)
		sbmsg_sweeper_publish(&step->view);
}

/* Tells the caller why the sweep has ended, and when the lane next deserves one. */
static void
report_end(SweepState *state)
{
	Sweep *sweep = state->sweep;
	const LaneView *view = &state->step.view;

	sbmsg_sweep_wake_by(state, state->step.reminders_due);
	sweep->ran_out = state->status == STATUS_OVER_BUDGET;
	if (sweep->ran_out)
	{
		/* Only the sweeper keeps its progress.  Anybody else had best let it get on. */
		budget.sweeps_cut_short++;
		budget.has_more |= view->is_sweeper;
		sbmsg_sweep_wake_by(state, sweep->store->now + (view->is_sweeper ? 0 : RETRY_DELAY));
	}
	else if (state->status == STATUS_STOPPED)
		sbmsg_sweep_wake_by(state, sweep->store->now);
	else if (!LaneIsReady(sweep->lane) && view->tail.time != NEVER)
		sbmsg_sweep_wake_by(state, view->tail.time + sweep->lag);
}

/*
 * Shows the visitor the rows of a lane that may need attention.  There must be an active snapshot,
 * and no shared entry may be locked.  Returns true if the sweep stopped short of the end of what is
 * due: the visitor or the budget stopped it, a session's row held it back, or too many rows were
 * newer than the snapshot.
 */
bool
sbmsg_sweep(Sweep *sweep)
{
	bool is_ready_lane = LaneIsReady(sweep->lane);
	SweepState state = {
		.sweep = sweep,
		.limit = {is_ready_lane ? 0 : sweep->store->now - sweep->lag, PG_INT64_MAX},
		.is_strict = sweep->lane == SESSION_LANE,
		.resume = {is_ready_lane ? 0 : DT_NOBEGIN, PG_INT64_MIN},
	};
	uint64 stuck_step = 0;
	bool has_work;

	Assert(sweep->lane >= SESSION_LANE && sweep->lane < NUM_LANES);
	Assert((sweep->lane == SESSION_LANE) == (sweep->session_id != NULL));
	Assert(sweep->lag == 0 || (sweep->lag > 0 && !is_ready_lane));

	/* The lane hears of a gathered row only when that is written. */
	sbmsg_message_write_gathered(sweep->store);

	has_work = begin_step(&state, LANE_START, false);
	while (has_work)
	{
		run_step(&state);
		has_work = state.status == STATUS_STEP_FULL && begin_next_step(&state, &stuck_step);
	}
	if (state.scratch != NULL)
	{
		sbmsg_lane_scan_close(&state.scan);
		MemoryContextDelete(state.scratch);
	}
	report_end(&state);
	return state.status != STATUS_RUNNING;
}

/* A visitor for those who only ask whether the lane has a row for them. */
SweepAction
sbmsg_sweep_stop_at_first(Sweep *sweep, Message *message)
{
	return SWEEP_STOP;
}

/* May a sweep have postponed the row with this number, in one of the entity's own ready lanes? */
bool
sbmsg_sweep_is_postponed(EntityId entity, LaneId lane, int64 sequence_number)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);
	bool is_postponed = false;
	HoleSet set;

	Assert(LaneIsReady(lane) && lane != SESSION_LANE);
	set = sbmsg_holes_of_shared(&sbmsg_entity_lanes(shared)->lanes[lane].holes);
	for (int i = 0; i < set.count && !is_postponed; i++)
		is_postponed = set.holes[i].kind == HOLE_POSTPONED &&
					   sbmsg_hole_covers(&set.holes[i], (LaneKey){0, sequence_number});
	sbmsg_shared_unlock(shared);
	return is_postponed;
}

/* Returns when the earliest of the entity's leases that have no timer may lapse, or NEVER. */
TimestampTz
sbmsg_sweep_next_reminder(EntityId entity)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);
	TimestampTz due = sbmsg_entity_lanes(shared)->reminders_due;

	sbmsg_shared_unlock(shared);
	return due;
}

static void
end_budget(XactEvent event)
{
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
		memset(&budget, 0, sizeof(budget));
}

/* Registers the subject. */
void
sbmsg_sweep_init(void)
{
	static Subject subject = {.at_transaction_event = end_budget};

	sbmsg_subject_register(&subject);
}
