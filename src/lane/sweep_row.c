/*
 * sweep_row.c
 *		What a sweep does with each row that it meets.
 *
 * A lane serves all backends, so whether it may forget a row depends on the row's real state, and
 * not on the caller's snapshot.  A row is forgotten only if its inserter aborted, its deleter
 * committed, or its contents put it in another lane.  Every other row that is passed becomes a
 * hole.
 *
 * A session's lane is strict: a committed message that cannot be had holds back all that follow it.
 */
#include "postgres.h"

#include "access/subtrans.h"
#include "access/xact.h"
#include "storage/procarray.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "lane/reminders.h"
#include "lane/sweep_row.h"
#include "shmem/xid.h"

/*
 * How many rows that are newer than the caller's snapshot to pass before giving up.  Under an old
 * snapshot, each call would otherwise pass the whole backlog.
 */
#define MAX_INVISIBLE_ROWS 10000

/* Tells the caller that an open transaction, unless it is our own, decides over some row. */
void
sbmsg_sweep_report_blocker(SweepState *state, HoleKind kind, uint64 top_xid)
{
	NextWakeup *wakeup = state->sweep->wakeup;

	Assert(kind == HOLE_AWAITS_INSERT || kind == HOLE_AWAITS_DELETE);
	if (sbmsg_xid_is_ours(top_xid))
		return;
	state->sweep->passed_committed |= kind == HOLE_AWAITS_DELETE;
	if (wakeup != NULL && top_xid != state->last_blocker)
	{
		state->last_blocker = top_xid;
		wakeup->blocked = true;

		/* A transaction that runs in no process has been prepared. */
		wakeup->prepared = wakeup->prepared || BackendXidGetPid((TransactionId) top_xid) == 0;
	}
}

/*
 * May a strict lane pass a row that needs such a hole?  It may if the row has no place in the
 * session's order: it is still being sent, we have taken it, or it will never be delivered.
 */
static bool
leaves_order_intact(HoleKind kind, uint64 awaited)
{
	return kind == HOLE_AWAITS_INSERT || kind == HOLE_POSTPONED ||
		   (kind == HOLE_AWAITS_DELETE && sbmsg_xid_is_ours(awaited));
}

/* Leaves a row in a hole, or else stops at it. */
static void
keep_in_hole(SweepState *state, LaneKey key, HoleKind kind, uint64 awaited)
{
	if (state->is_strict && !leaves_order_intact(kind, awaited))
		state->status = STATUS_HELD_BACK;
	else if (state->step.view.is_sweeper)
		sbmsg_holes_add_local(&state->step.kept, &(Hole){key, key, awaited, kind});
}

static void
keep_until_time(SweepState *state, LaneKey key, TimestampTz time)
{
	keep_in_hole(state, key, HOLE_AWAITS_TIME, (uint64) time);
	sbmsg_sweep_wake_by(state, time);
}

/* The xid may be a subtransaction's.  The hole waits for the whole transaction. */
static void
keep_until_transaction_ends(SweepState *state, LaneKey key, HoleKind kind, TransactionId xid)
{
	Assert(TransactionIdIsValid(xid));
	if (xid != state->last_xid)
	{
		state->last_xid = xid;
		state->last_top_xid = sbmsg_xid_widen(TransactionIdIsCurrentTransactionId(xid)
												  ? GetTopTransactionId()
												  : SubTransGetTopmostTransaction(xid));
	}
	sbmsg_sweep_report_blocker(state, kind, state->last_top_xid);
	keep_in_hole(state, key, kind, state->last_top_xid);
}

/*
 * Nobody else can use a row that we have inserted until we commit, so it goes into a hole that
 * waits for us.  Our own sweeps do not skip such a hole.
 */
static void
keep_for_next_sweep(SweepState *state, LaneKey key, const Message *message)
{
	if (message->is_own && !state->is_strict)
		keep_until_transaction_ends(state, key, HOLE_AWAITS_INSERT, GetTopTransactionId());
	else
		keep_in_hole(state, key, HOLE_OPEN, 0);
	state->step.rows_taken_or_open++;
	state->keys_since_open = 0;
	sbmsg_sweep_wake_by(state, state->sweep->store->now + RETRY_DELAY);
}

/*
 * A ready lane's index also holds what is leased, delayed or deferred.  Those rows are left to the
 * timer lane, if they have an entry there that has yet to fire.  The timers may have fired up to a
 * later time than our own, since our call began a while ago and the clock may have been set back.
 */
static bool
belongs_in_lane(const SweepState *state, const Message *message)
{
	if (!LaneIsReady(state->sweep->lane))
		return true;
	return !message->deferred &&
		   (message->available_at == NEVER || message->lease.is_unindexed || state->is_strict ||
			message->available_at <= Max(state->sweep->store->now, state->step.timers_fired_until));
}

static void
show_to_visitor(SweepState *state, LaneKey key, Message *message)
{
	Sweep *sweep = state->sweep;
	MemoryContext caller = MemoryContextSwitchTo(state->scratch);
	SweepAction action = sweep->visit(sweep, message);
	LaneKey ready_key = {0, message->sequence_number};

	MemoryContextSwitchTo(caller);
	MemoryContextReset(state->scratch);
	switch (action)
	{
		case SWEEP_TAKEN:
			/*
			 * The row was the latest version, so any newer one is what the visitor has just
			 * written.
			 */
			sbmsg_lane_scan_skip_newer_versions(&state->scan);
			keep_until_transaction_ends(state, key, HOLE_AWAITS_DELETE, GetTopTransactionId());
			state->step.rows_taken_or_open++;
			break;
		case SWEEP_FORGET:
			break;
		case SWEEP_KEEP:
			keep_for_next_sweep(state, key, message);
			break;
		case SWEEP_KEEP_UNTIL:
			keep_until_time(state, key, sweep->keep_until);
			break;
		case SWEEP_POSTPONE:
			keep_in_hole(state, key, HOLE_POSTPONED, 0);
			state->has_postponed = true;
			break;
		case SWEEP_MAKE_READY:
			Assert(!LaneIsReady(sweep->lane) && sbmsg_lane_subqueue(sweep->lane) < NUM_READY_LANES);
			sbmsg_holes_add_local(&state->step.readied, &(Hole){ready_key, ready_key});
			break;
		case SWEEP_STOP:
			state->status = STATUS_STOPPED;
			break;
	}
}

/*
 * A first lease has no entry in the timer index, so the lane may forget it only once a reminder
 * stands for it.  If the lease has lapsed, the reminder is for the end of its retry delay.
 */
static void
leave_to_reminder(SweepState *state, LaneKey key, const Message *message)
{
	TimestampTz now = state->sweep->store->now;
	TimestampTz due = message->lease.until > now ? message->lease.until : message->available_at;

	if (state->step.view.is_sweeper)
	{
		SharedEntity *shared = sbmsg_shared_lock(state->sweep->entity->id);

		sbmsg_reminders_add(shared, key, due, now);
		sbmsg_shared_unlock(shared);
	}
	sbmsg_sweep_wake_by(state, due);
}

/*
 * Deals with the row version that the sweep's scan has just fetched: forgets it, leaves it in a
 * hole or to a reminder, or shows it to the visitor.  If that changes state->status, the row has
 * not been passed, and the lane must keep its key.
 */
void
sbmsg_sweep_row(SweepState *state, LaneKey key, Message *message)
{
	bool is_ready_lane = LaneIsReady(state->sweep->lane);
	bool is_delayed =
		message->available_at != NEVER && message->available_at > state->sweep->store->now;
	RowState row;

	Assert(state->status == STATUS_RUNNING);
	if (!belongs_in_lane(state, message))
		return;
	row = sbmsg_lane_scan_row_state(&state->scan);

	if (sbmsg_row_is_dead(row))
	{
		state->step.view.dead_rows++;
		state->was_replaced = state->is_strict && row.was_updated &&
							  sbmsg_lane_scan_row_is_visible(&state->scan, GetActiveSnapshot());
	}
	else if (is_ready_lane && message->lease.is_unindexed &&
			 message->available_at > state->sweep->store->now)
		leave_to_reminder(state, key, message);
	else if (row.fate == HEAPTUPLE_DELETE_IN_PROGRESS)
		keep_until_transaction_ends(state, key, HOLE_AWAITS_DELETE, row.deleter);
	else if (row.fate == HEAPTUPLE_INSERT_IN_PROGRESS &&
			 (!message->is_own || message->lease.nonce != 0))
	{
		/* We may take what we have sent, but a lease of our own lasts as long as we do. */
		keep_until_transaction_ends(state, key, HOLE_AWAITS_INSERT, row.xmin);
	}
	else if (!row.visible && !message->is_own)
	{
		keep_for_next_sweep(state, key, message);
		state->sweep->passed_committed = true;
		if (++state->invisible_rows > MAX_INVISIBLE_ROWS && state->status == STATUS_RUNNING)
			state->status = STATUS_STOPPED;
	}
	else if (is_ready_lane && !state->is_strict && is_delayed)
		keep_until_time(state, key, message->available_at);
	else
		show_to_visitor(state, key, message);
}
