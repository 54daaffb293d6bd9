/*
 * writes.c
 *		Keeps the lanes in step with what is written to the message table.
 */
#include "postgres.h"

#include "access/xact.h"

#include "lane/entity_lanes.h"
#include "lane/reminders.h"
#include "lane/session_lanes.h"
#include "lane/sweeper.h"
#include "lane/writes.h"
#include "notify/notify.h"
#include "notify/waiters.h"
#include "schedule/entity.h"
#include "shmem/transaction.h"
#include "storage/message.h"

typedef struct LaneChanges
{
	int64 inserted;
	TimestampTz earliest_inserted;
	int64 deleted;
	LaneKey deleted_lo;
	LaneKey deleted_hi;
} LaneChanges;

/* Our part of a transaction's changes to an entity is a LaneChanges for each lane. */
static Subject subject;

static LaneChanges *
changes_to(EntityId entity)
{
	return sbmsg_pending_part(sbmsg_pending_for(entity), &subject);
}

static void
add_changes(LaneChanges *sum, const LaneChanges *part)
{
	if (part->inserted > 0)
	{
		sum->earliest_inserted = sum->inserted > 0 ? Min(sum->earliest_inserted, part->earliest_inserted) : part->earliest_inserted;
		sum->inserted += part->inserted;
	}
	if (part->deleted > 0)
	{
		sum->deleted_lo = sum->deleted > 0 ? sbmsg_key_min(sum->deleted_lo, part->deleted_lo) : part->deleted_lo;
		sum->deleted_hi = sum->deleted > 0 ? sbmsg_key_max(sum->deleted_hi, part->deleted_hi) : part->deleted_hi;
		sum->deleted += part->deleted;
	}
}

/* A row version has entered a lane.  Call after inserting its index entries. */
static void
note_inserted(EntityId entity, LaneId lane, LaneKey key)
{
	Hole hole = {key, key, U64FromFullTransactionId(GetTopFullTransactionId()), HOLE_AWAITS_INSERT};
	SharedEntity *shared = sbmsg_shared_lock(entity);

	sbmsg_lane_note(&sbmsg_entity_lanes(shared)->lanes[lane], &hole, true);
	sbmsg_shared_unlock(shared);
	add_changes(&changes_to(entity)[lane], &(LaneChanges){.inserted = 1, .earliest_inserted = key.time});
}

/* The same for the lane of a session. */
static void
note_inserted_in_session(EntityId entity, const text *session_id, LaneKey key)
{
	Hole hole = {key, key, U64FromFullTransactionId(GetTopFullTransactionId()), HOLE_AWAITS_INSERT};
	SharedKey lane_key = sbmsg_session_lane_key(entity, session_id);
	SessionLane *session = sbmsg_session_lane_lock_existing(&lane_key);

	if (session != NULL)
	{
		sbmsg_lane_note(&session->lane, &hole, true);
		sbmsg_session_lane_unlock(session);
	}
	sbmsg_notify_session(entity, session_id);
}

/* A message has a lease that is not in the timer index.  It acts like a timer. */
static void
note_unindexed_lease(EntityId entity, LaneKey key, TimestampTz due, TimestampTz now)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);

	sbmsg_reminders_add(shared, key, due, now);
	sbmsg_shared_unlock(shared);
	add_changes(&changes_to(entity)[TIMER_LANE(SUBQUEUE_MAIN)], &(LaneChanges){.inserted = 1, .earliest_inserted = due});
}

static void
note_deleted(EntityId entity, LaneId lane, LaneKey key)
{
	add_changes(&changes_to(entity)[lane], &(LaneChanges){.deleted = 1, .deleted_lo = key, .deleted_hi = key});
}

typedef void (*LaneRecorder)(EntityId entity, LaneId lane, LaneKey key);

/* A message with a timer reaches its ready lane once that timer has fired. */
static void
record_in_lanes(const Message *message, bool timer_has_fired, LaneRecorder record)
{
	EntityId entity = MailboxEntity(message->mailbox);
	Subqueue subqueue = sbmsg_message_subqueue(message);

	if (sbmsg_message_has_timer(message))
		record(entity, TIMER_LANE(subqueue), sbmsg_lane_key_of(message, TIMER_LANE(subqueue)));
	if (subqueue >= NUM_READY_LANES)
		return;
	if ((message->available_at == NEVER || timer_has_fired) && !message->deferred &&
		!sbmsg_message_is_in_session(message))
		record(entity, READY_LANE(subqueue), sbmsg_lane_key_of(message, READY_LANE(subqueue)));
	if (message->expires_at != NEVER && subqueue == SUBQUEUE_MAIN)
		record(entity, EXPIRY_LANE, sbmsg_lane_key_of(message, EXPIRY_LANE));
}

static bool
is_in_session_lane(const Message *message)
{
	return sbmsg_message_is_in_session(message) && message->lease.nonce == 0 && !message->deferred;
}

static void
version_added(Store *store, const Message *message)
{
	EntityId entity = MailboxEntity(message->mailbox);

	record_in_lanes(message, false, note_inserted);
	if (is_in_session_lane(message))
		note_inserted_in_session(entity, sbmsg_message_session_id(message), sbmsg_lane_key_of(message, SESSION_LANE));
	if (message->lease.is_unindexed)
		note_unindexed_lease(entity, sbmsg_lane_key_of(message, READY_LANE(SUBQUEUE_MAIN)), message->lease.until, store->now);
}

static void
version_removed(Store *store, const Message *message)
{
	/* A reminder may put an unindexed lease into the ready lane at any time before we end. */
	record_in_lanes(message, message->available_at <= store->now || message->lease.is_unindexed, note_deleted);
	if (is_in_session_lane(message) || sbmsg_message_subqueue(message) == SUBQUEUE_SESSION_LOCK)
		sbmsg_notify_session(MailboxEntity(message->mailbox), sbmsg_message_session_id(message));
}

/* Tells everyone concerned that a lane has new, or returned, rows. */
static void
signal_lane(SharedEntity *shared, LaneId lane, int64 rows, TimestampTz earliest)
{
	Subqueue subqueue = sbmsg_subqueue_receivable(sbmsg_lane_subqueue(lane));

	if (rows == 0)
		return;
	if (LaneIsReady(lane))
	{
		sbmsg_notify_arrivals(shared, subqueue, rows);
		return;
	}

	/* A timer of the main subqueue may end in the dead-letter queue. */
	sbmsg_schedule_entity_locked(shared, earliest);
	if (lane != EXPIRY_LANE)
		sbmsg_waiters_replan(shared, subqueue, earliest);
	if (subqueue == SUBQUEUE_MAIN)
		sbmsg_waiters_replan(shared, SUBQUEUE_DEAD, earliest);
}

static void
apply_commit(SharedEntity *shared, const LaneChanges *changes)
{
	uint64 xid = U64FromFullTransactionId(GetTopFullTransactionIdIfAny());

	for (LaneId lane = 0; lane < NUM_LANES; lane++)
	{
		const LaneChanges *done = &changes[lane];

		/* A rolled-back savepoint may have left live rows in our holes. */
		if (done->deleted > 0 && !sbmsg_transaction_rolled_back_savepoint())
			sbmsg_lane_drop_deleted(&sbmsg_entity_lanes(shared)->lanes[lane], xid);
		signal_lane(shared, lane, done->inserted, done->earliest_inserted);
	}
}

static void
apply_abort(SharedEntity *shared, const LaneChanges *changes, bool is_savepoint)
{
	for (LaneId lane = 0; lane < NUM_LANES; lane++)
	{
		const LaneChanges *undone = &changes[lane];

		/* Holes wait for the top-level transaction, which goes on after a savepoint. */
		if (undone->deleted > 0 && is_savepoint)
			sbmsg_lane_note(&sbmsg_entity_lanes(shared)->lanes[lane], &(Hole){undone->deleted_lo, undone->deleted_hi}, false);
		signal_lane(shared, lane, undone->deleted, undone->deleted_lo.time);
	}
}

static void
apply(SharedEntity *shared, Pending *pending, XactEvent event)
{
	if (event == XACT_EVENT_COMMIT)
		apply_commit(shared, sbmsg_pending_part(pending, &subject));
	else if (event == XACT_EVENT_ABORT)
		apply_abort(shared, sbmsg_pending_part(pending, &subject), pending->subxact != TopSubTransactionId);
}

static void
merge(void *outer, const void *inner)
{
	for (LaneId lane = 0; lane < NUM_LANES; lane++)
		add_changes((LaneChanges *) outer + lane, (const LaneChanges *) inner + lane);
}

/* Registers the subjects of this folder, and has the lanes follow the message table. */
void
sbmsg_lanes_init(void)
{
	static MessageObserver observer = {.version_added = version_added, .version_removed = version_removed};

	sbmsg_entity_lanes_init();
	sbmsg_sweeper_init();
	subject = (Subject){.pending_size = NUM_LANES * sizeof(LaneChanges), .merge = merge, .apply = apply};
	sbmsg_subject_register(&subject);
	sbmsg_message_observe(&observer);
}
