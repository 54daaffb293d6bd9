/*
 * sweep.c
 *		Walks the part of a lane that may hold something to do.
 *
 * The hints serve all backends, so each row is judged by its real state, not by
 * the caller's snapshot.  A row is forgotten only if its inserter aborted, its
 * deleter committed, or its contents put it in another lane.  Every other row
 * that is passed becomes a hole.
 *
 * A session's lane is strict: a committed message that cannot be had holds back
 * all that follow it.  Only what is still being sent is passed.
 */
#include "postgres.h"

#include "access/itup.h"
#include "access/relscan.h"
#include "access/subtrans.h"
#include "access/xact.h"
#include "storage/procarray.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "lane/entity_lanes.h"
#include "lane/reminders.h"
#include "lane/session_lanes.h"
#include "lane/sweep.h"
#include "lane/sweeper.h"
#include "notify/notify.h"
#include "shmem/transaction.h"
#include "shmem/xid.h"
#include "storage/cursor.h"
#include "storage/message.h"
#include "storage/message_scan.h"
#include "storage/row_state.h"

/* Index entries to pass, in search of the next live timer. */
#define LOOK_AHEAD_LIMIT 256

/* Rows newer than the caller's snapshot to pass, before giving up. */
#define INVISIBLE_LIMIT 10000

/* About how many rows of a long tail are scanned apart, and how many make it long. */
#define HEAD_ROWS 16
#define LONG_TAIL_ROWS 64

/* When to look again at a row that was in someone's way. */
#define KEEP_DELAY MILLISECONDS(100)

typedef struct Walk
{
	Sweep *sweep;
	MailboxId mailbox;
	LaneView view;
	LaneKey limit; /* rows after this are not due */
	TimestampTz reminders_due;
	TimestampTz timers_fired_until;
	bool is_strict;

	IndexCursor cursor;
	SnapshotData any_state;
	MemoryContext scratch; /* made with the cursor, on first need */

	HoleSet kept;
	HoleSet readied;
	LaneKey resume; /* the first key that has not been dealt with */
	bool stopped;
	bool is_held_back; /* stopped at a row that another look would not get past */
	int invisible;
	TransactionId known_xid; /* and its top-level transaction */
	uint64 known_awaited;
	uint64 reported_blocker;
} Walk;

static void
lower_due(Walk *walk, TimestampTz due)
{
	if (walk->sweep->wakeup != NULL)
		walk->sweep->wakeup->due = Min(walk->sweep->wakeup->due, due);
}

/* When a row with this time comes within the sweep's limit. */
static TimestampTz
lagged(const Walk *walk, TimestampTz time)
{
	return time == NEVER ? NEVER : time + walk->sweep->lag;
}

static void
report_blocker(Walk *walk, HoleKind kind, uint64 awaited)
{
	NextWakeup *wakeup = walk->sweep->wakeup;

	if (sbmsg_xid_is_ours(awaited))
		return;
	walk->sweep->passed_committed |= kind == HOLE_AWAITS_DELETE;
	if (wakeup != NULL && awaited != walk->reported_blocker)
	{
		walk->reported_blocker = awaited;
		wakeup->blocked = true;
		wakeup->prepared = wakeup->prepared || BackendXidGetPid((TransactionId) awaited) == 0;
	}
}

static void
keep(Walk *walk, LaneKey key, HoleKind kind, uint64 awaited)
{
	if (walk->is_strict && kind != HOLE_AWAITS_INSERT && !(kind == HOLE_AWAITS_DELETE && sbmsg_xid_is_ours(awaited)))
		walk->stopped = walk->is_held_back = true;
	else if (walk->view.is_sweeper)
		sbmsg_holes_add_local(&walk->kept, &(Hole){key, key, awaited, kind});
}

static void
keep_until(Walk *walk, LaneKey key, TimestampTz time)
{
	keep(walk, key, HOLE_AWAITS_TIME, (uint64) time);
	lower_due(walk, time);
}

static void
keep_for_transaction(Walk *walk, LaneKey key, HoleKind kind, TransactionId xid)
{
	if (xid != walk->known_xid)
	{
		walk->known_xid = xid;
		walk->known_awaited = sbmsg_xid_widen(
			TransactionIdIsCurrentTransactionId(xid) ? GetTopTransactionId() : SubTransGetTopmostTransaction(xid));
	}
	report_blocker(walk, kind, walk->known_awaited);
	keep(walk, key, kind, walk->known_awaited);
}

/* Our own inserts are ours to take; what we deleted is not. */
static void
keep_open(Walk *walk, LaneKey key, const Message *message)
{
	if (message->is_own && !walk->is_strict)
		keep_for_transaction(walk, key, HOLE_AWAITS_INSERT, GetTopTransactionId());
	else
		keep(walk, key, HOLE_OPEN, 0);
	lower_due(walk, walk->sweep->store->now + KEEP_DELAY);
}

/* A ready lane's index also holds what is leased, delayed or deferred. */
static bool
belongs_in_lane(const Walk *walk, const Message *message)
{
	if (!LaneIsReady(walk->sweep->lane))
		return true;
	return !message->deferred &&
		   (message->available_at == NEVER || message->lease.is_unindexed || walk->is_strict ||
			message->available_at <= Max(walk->sweep->store->now, walk->timers_fired_until));
}

static void
visit(Walk *walk, LaneKey key, Message *message)
{
	MemoryContext caller = MemoryContextSwitchTo(walk->scratch);
	SweepAction action = walk->sweep->visit(walk->sweep, message);
	LaneKey ready_key = {0, message->sequence_number};

	MemoryContextSwitchTo(caller);
	MemoryContextReset(walk->scratch);
	switch (action)
	{
		case SWEEP_TAKEN:
			/* All that can follow in the HOT chain is what we just wrote. */
			walk->cursor.scan->xs_heap_continue = false;
			keep_for_transaction(walk, key, HOLE_AWAITS_DELETE, GetTopTransactionId());
			break;
		case SWEEP_FORGET:
			break;
		case SWEEP_KEEP:
			keep_open(walk, key, message);
			break;
		case SWEEP_KEEP_UNTIL:
			keep_until(walk, key, walk->sweep->keep_until);
			break;
		case SWEEP_MAKE_READY:
			sbmsg_holes_add_local(&walk->readied, &(Hole){ready_key, ready_key});
			break;
		case SWEEP_STOP:
			walk->stopped = true;
			break;
	}
}

/* Leaves a running lease that has no timer to the sleepers. */
static void
leave_to_reminder(Walk *walk, LaneKey key, const Message *message)
{
	TimestampTz now = walk->sweep->store->now;
	TimestampTz due = message->lease.until > now ? message->lease.until : message->available_at;

	if (walk->view.is_sweeper)
	{
		SharedEntity *shared = sbmsg_shared_lock(walk->sweep->entity->id);

		sbmsg_reminders_add(shared, key, due, now);
		sbmsg_shared_unlock(shared);
	}
	lower_due(walk, due);
}

static void
judge(Walk *walk, LaneKey key, Message *message)
{
	TimestampTz now = walk->sweep->store->now;
	RowState state;

	if (!belongs_in_lane(walk, message))
		return;
	state = sbmsg_row_state(walk->cursor.row);
	if (sbmsg_row_is_dead(state))
	{
		walk->view.dead_rows++;
		return;
	}

	if (LaneIsReady(walk->sweep->lane) && message->lease.is_unindexed && message->available_at > now)
		leave_to_reminder(walk, key, message);
	else if (state.fate == HEAPTUPLE_DELETE_IN_PROGRESS)
		keep_for_transaction(walk, key, HOLE_AWAITS_DELETE, state.deleter);
	else if (state.fate == HEAPTUPLE_INSERT_IN_PROGRESS && (!message->is_own || message->lease.nonce != 0))
		keep_for_transaction(walk, key, HOLE_AWAITS_INSERT, state.xmin);
	else if (!state.visible && !message->is_own)
	{
		keep_open(walk, key, message);
		walk->sweep->passed_committed = true;
		walk->stopped |= ++walk->invisible > INVISIBLE_LIMIT;
	}
	else if (LaneIsReady(walk->sweep->lane) && !walk->is_strict && message->available_at != NEVER && message->available_at > now)
		keep_until(walk, key, message->available_at);
	else
		visit(walk, key, message);
}

static IndexId
index_of(LaneId lane)
{
	if (lane == SESSION_LANE)
		return INDEX_MESSAGE_SESSION;
	if (lane == EXPIRY_LANE)
		return INDEX_MESSAGE_EXPIRY;
	return LaneIsReady(lane) ? INDEX_MESSAGE_NUMBER : INDEX_MESSAGE_TIMER;
}

static void
restart_cursor(Walk *walk)
{
	if (walk->scratch == NULL)
	{
		Store *store = walk->sweep->store;

		sbmsg_cursor_open(&walk->cursor, store, index_of(walk->sweep->lane), sbmsg_any_state_snapshot(store, &walk->any_state));
		walk->scratch = AllocSetContextCreate(CurrentMemoryContext, "sbmsg sweep", ALLOCSET_DEFAULT_SIZES);
	}
	sbmsg_cursor_restart(&walk->cursor);
	sbmsg_cursor_where(&walk->cursor, 1, BTEqualStrategyNumber, walk->mailbox);
}

static void
judge_rows(Walk *walk)
{
	Message message;

	while (!walk->stopped && sbmsg_message_next(&walk->cursor, &message))
	{
		LaneKey key = sbmsg_lane_key_of(&message, walk->sweep->lane);

		judge(walk, key, &message);
		walk->resume = walk->stopped ? key : sbmsg_key_next(key);
	}
}

static void
scan_numbers(Walk *walk, TimestampTz time, int64 from, int64 to)
{
	AttrNumber column = 2;

	restart_cursor(walk);
	if (walk->sweep->lane == SESSION_LANE)
	{
		sbmsg_cursor_where_text(&walk->cursor, column++, text_to_cstring(walk->sweep->session_id));
		sbmsg_cursor_where(&walk->cursor, column++, BTEqualStrategyNumber, 0);
	}
	else if (!LaneIsReady(walk->sweep->lane))
		sbmsg_cursor_where(&walk->cursor, column++, BTEqualStrategyNumber, time);
	sbmsg_cursor_where(&walk->cursor, column, BTGreaterEqualStrategyNumber, from);
	sbmsg_cursor_where(&walk->cursor, column, BTLessEqualStrategyNumber, to);
	judge_rows(walk);
}

/*
 * Both bounds go to the index, which skips dead entries out of our sight.  A
 * million rows may share one time, so partly covered times are scanned apart.
 */
static void
scan_range(Walk *walk, LaneKey lo, LaneKey hi)
{
	bool whole_first = lo.number == PG_INT64_MIN;
	bool whole_last = hi.number == PG_INT64_MAX;

	if (LaneIsReady(walk->sweep->lane) || lo.time == hi.time)
	{
		scan_numbers(walk, lo.time, lo.number, hi.number);
		return;
	}
	if (!whole_first)
		scan_numbers(walk, lo.time, lo.number, PG_INT64_MAX);
	restart_cursor(walk);
	sbmsg_cursor_where(&walk->cursor, 2, whole_first ? BTGreaterEqualStrategyNumber : BTGreaterStrategyNumber, lo.time);
	sbmsg_cursor_where(&walk->cursor, 2, whole_last ? BTLessEqualStrategyNumber : BTLessStrategyNumber, hi.time);
	judge_rows(walk);
	if (!whole_last)
		scan_numbers(walk, hi.time, PG_INT64_MIN, hi.number);
}

/*
 * A time before which no timer after "now" is due.  Every settled lease leaves
 * a dead entry here, so the search is bounded, and counts killed entries too.
 */
static TimestampTz
look_ahead(Walk *walk)
{
	IndexCursor *cursor = &walk->cursor;
	TimestampTz time = NEVER;

	restart_cursor(walk);
	sbmsg_cursor_where(cursor, 2, BTGreaterStrategyNumber, walk->limit.time);
	sbmsg_cursor_position(cursor);

	/* The B-tree heeds these when it is positioned again. */
	cursor->scan->xs_want_itup = true;
	cursor->scan->ignore_killed_tuples = false;
	sbmsg_cursor_position(cursor);

	for (int passed = 0; passed < LOOK_AHEAD_LIMIT; passed++)
	{
		bool is_null;

		if (index_getnext_tid(cursor->scan, ForwardScanDirection) == NULL)
			return NEVER;
		time = DatumGetTimestampTz(index_getattr(cursor->scan->xs_itup, 2, cursor->scan->xs_itupdesc, &is_null));
		while (index_fetch_heap(cursor->scan, cursor->row))
		{
			if (!sbmsg_row_is_dead(sbmsg_row_state(cursor->row)))
				return time;
			if (!cursor->scan->xs_heap_continue)
				break;
		}
	}
	return time;
}

static bool
hole_must_wait(Walk *walk, const Hole *hole)
{
	if (hole->kind == HOLE_OPEN)
		return false;
	if (hole->kind == HOLE_AWAITS_TIME)
	{
		if ((TimestampTz) hole->awaited <= walk->sweep->store->now)
			return false;
		lower_due(walk, (TimestampTz) hole->awaited);
		return true;
	}

	/* No savepoint's callback reopens a session's holes. */
	if (walk->is_strict && hole->kind == HOLE_AWAITS_DELETE)
		return sbmsg_xid_is_ours(hole->awaited) && !sbmsg_transaction_rolled_back_savepoint();
	if (sbmsg_xid_is_ours(hole->awaited))
		return hole->kind == HOLE_AWAITS_DELETE;
	if (!sbmsg_xid_is_running(hole->awaited))
		return false;
	report_blocker(walk, hole->kind, hole->awaited);
	return true;
}

/*
 * Scans what is due of a hole, and keeps the rest.  Holes overlap, and the rows
 * of one that was already passed were judged before we knew that its wait was
 * over, so those have made holes of their own.
 */
static void
sweep_hole(Walk *walk, Hole hole)
{
	if (!walk->stopped && !hole_must_wait(walk, &hole))
	{
		LaneKey lo = sbmsg_key_max(hole.lo, walk->resume);
		LaneKey hi = sbmsg_key_min(hole.hi, walk->limit);

		if (!sbmsg_key_precedes(hi, lo))
		{
			scan_range(walk, lo, hi);
			if (!walk->stopped)
				walk->resume = sbmsg_key_next(hi);
		}
		hole.lo = sbmsg_key_max(hole.lo, walk->resume);
		if (sbmsg_key_precedes(hole.hi, hole.lo))
			return;
		if (!LaneIsReady(walk->sweep->lane))
			lower_due(walk, lagged(walk, hole.lo.time));
	}
	hole.late = false;
	if (walk->view.is_sweeper)
		sbmsg_holes_add_local(&walk->kept, &hole);
}

/*
 * A B-tree scan begins by testing every entry up to its bound or the end of the
 * page, which behind a backlog costs more than taking a message.  So a long tail
 * is scanned in two parts, and the first is often enough.
 */
static void
scan_tail(Walk *walk, LaneKey from)
{
	Spread spread = walk->view.spread;

	if (LaneIsReady(walk->sweep->lane) && from.number > 0 && spread.highest - from.number > LONG_TAIL_ROWS * spread.stride)
	{
		LaneKey head_end = {from.time, from.number + HEAD_ROWS * spread.stride};

		scan_range(walk, from, head_end);
		from = sbmsg_key_next(head_end);
	}
	if (!walk->stopped)
		scan_range(walk, from, walk->limit);
}

static void
sweep_tail(Walk *walk)
{
	LaneView *view = &walk->view;
	bool is_ready_lane = LaneIsReady(walk->sweep->lane);

	if (walk->stopped || sbmsg_key_precedes(walk->limit, view->first))
		return;

	walk->resume = sbmsg_key_max(walk->resume, view->first);
	if (!sbmsg_key_precedes(walk->limit, walk->resume))
		scan_tail(walk, walk->resume);

	if (walk->stopped)
		view->cursor = view->first = walk->resume;
	else if (is_ready_lane)
	{
		view->cursor = walk->resume;
		view->first = LANE_END;
	}
	else
	{
		/* The cursor stays in the present, or every new lease would be a hole. */
		view->cursor = sbmsg_key_next(walk->limit);
		view->first = (LaneKey){look_ahead(walk), PG_INT64_MIN};
	}
}

/* The ready lane must know of the rows before the timer lane forgets them. */
static void
hand_over_readied(Walk *walk)
{
	Subqueue subqueue = MailboxSubqueue(walk->mailbox);
	SharedEntity *shared = sbmsg_shared_lock(walk->sweep->entity->id);

	sbmsg_entity_lanes(shared)->timers_fired_until = Max(sbmsg_entity_lanes(shared)->timers_fired_until, walk->sweep->store->now);
	for (int i = 0; i < walk->readied.count; i++)
		sbmsg_lane_note(&sbmsg_entity_lanes(shared)->lanes[READY_LANE(subqueue)], &walk->readied.holes[i], true);
	sbmsg_notify_arrivals(shared, sbmsg_subqueue_receivable(subqueue), walk->readied.count);
	sbmsg_shared_unlock(shared);
}

/* Copies the lane.  Returns false if there is nothing to scan. */
static bool
begin_walk(Walk *walk)
{
	const Sweep *sweep = walk->sweep;
	SharedEntity *shared;
	bool has_work;

	if (sweep->lane == SESSION_LANE)
	{
		SharedKey key = sbmsg_session_lane_key(sweep->entity->id, sweep->session_id);
		SessionLane *session = sbmsg_session_lane_lock(&key);

		has_work = sbmsg_lane_begin_sweep(&session->lane, &key, sweep->lane, walk->limit, &walk->view);
		sbmsg_session_lane_unlock(session);
		return has_work;
	}

	shared = sbmsg_shared_lock(sweep->entity->id);
	if (sweep->lane == READY_LANE(SUBQUEUE_MAIN))
	{
		sbmsg_reminders_fire(shared, sweep->store->now);
		walk->reminders_due = sbmsg_entity_lanes(shared)->reminders_due;
	}
	walk->timers_fired_until = sbmsg_entity_lanes(shared)->timers_fired_until;
	has_work = sbmsg_lane_begin_sweep(&sbmsg_entity_lanes(shared)->lanes[sweep->lane], &shared->key, sweep->lane, walk->limit, &walk->view);
	sbmsg_shared_unlock(shared);
	return has_work;
}

SweepAction
sbmsg_sweep_stop_at_first(Sweep *sweep, Message *message)
{
	return SWEEP_STOP;
}

/* Returns true if it stopped short of the end of what is due. */
bool
sbmsg_sweep(Sweep *sweep)
{
	Walk walk = {
		.sweep = sweep,
		.mailbox = MailboxOf(sweep->entity->id, sbmsg_lane_subqueue(sweep->lane)),
		.limit = {LaneIsReady(sweep->lane) ? 0 : sweep->store->now - sweep->lag, PG_INT64_MAX},
		.reminders_due = NEVER,
		.is_strict = sweep->lane == SESSION_LANE,
		.resume = {LaneIsReady(sweep->lane) ? 0 : DT_NOBEGIN, PG_INT64_MIN}};

	sbmsg_message_write_gathered(sweep->store);
	if (begin_walk(&walk))
	{
		sbmsg_holes_sort(&walk.view.holes);
		for (int i = 0; i < walk.view.holes.count; i++)
		{
			Hole hole = walk.view.holes.holes[i];

			/* What reaches into the tail is scanned with it, in order. */
			if (!sbmsg_key_precedes(hole.lo, walk.view.first))
				break;
			sweep_hole(&walk, hole);
		}
		sweep_tail(&walk);

		if (walk.scratch != NULL)
		{
			sbmsg_cursor_close(&walk.cursor);
			MemoryContextDelete(walk.scratch);
		}
		if (walk.readied.count > 0)
			hand_over_readied(&walk);
		walk.view.holes = walk.kept;
		sbmsg_lane_publish(&walk.view);
	}

	lower_due(&walk, walk.reminders_due);
	if (walk.stopped && !walk.is_held_back)
		lower_due(&walk, sweep->store->now);
	else if (!LaneIsReady(sweep->lane))
		lower_due(&walk, lagged(&walk, walk.view.first.time));
	return walk.stopped;
}

/* When the earliest of the entity's leases that have no timer may lapse, or NEVER. */
TimestampTz
sbmsg_sweep_next_reminder(EntityId entity)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);
	TimestampTz due = sbmsg_entity_lanes(shared)->reminders_due;

	sbmsg_shared_unlock(shared);
	return due;
}
