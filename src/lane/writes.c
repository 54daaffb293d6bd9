/*
 * writes.c
 *		Keeps the lanes in step with what is written to the message table.
 *
 * A new row version is noted in its lanes at once, and the invariant rests on that.  What each
 * subtransaction has written is also summed up in local memory.  When it ends, those sums say whom
 * to wake, and which rows a rolled-back savepoint has brought back.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "lane/entity_lanes.h"
#include "lane/reminders.h"
#include "lane/session_lanes.h"
#include "lane/sweep.h"
#include "lane/sweeper.h"
#include "lane/writes.h"
#include "notify/notify.h"
#include "notify/waiters.h"
#include "schedule/entity.h"
#include "shmem/transaction.h"
#include "storage/message.h"

/*
 * The row versions that have entered and left one lane.  The bounds are good only if their count is
 * not zero.
 */
typedef struct LaneChanges
{
	int64 inserted;
	TimestampTz earliest_inserted;
	int64 deleted;
	LaneKey deleted_lo;
	LaneKey deleted_hi;
} LaneChanges;

/* The range of a run of rows that have left one session's lane.  It is in TopTransactionContext. */
typedef struct SessionDeletions
{
	text *session_id;
	LaneKey lo;
	LaneKey hi;
	struct SessionDeletions *older;
} SessionDeletions;

/* Our part of what a subtransaction has done to an entity. */
typedef struct EntityChanges
{
	LaneChanges lanes[NUM_LANES];
	SessionDeletions *newest_deletions; /* recorded only under a savepoint */
	SessionDeletions *oldest_deletions;
} EntityChanges;

static Subject subject;

static EntityChanges *
changes_to(EntityId entity)
{
	return sbmsg_pending_part(sbmsg_pending_for(entity), &subject);
}

static Hole
hole_for_own_insert(LaneKey key)
{
	return (Hole){key, key, U64FromFullTransactionId(GetTopFullTransactionId()),
				  HOLE_AWAITS_INSERT};
}

static void
add_changes(LaneChanges *sum, const LaneChanges *part)
{
	if (part->inserted > 0)
	{
		sum->earliest_inserted = sum->inserted > 0
									 ? Min(sum->earliest_inserted, part->earliest_inserted)
									 : part->earliest_inserted;
		sum->inserted += part->inserted;
	}
	if (part->deleted > 0)
	{
		sum->deleted_lo =
			sum->deleted > 0 ? sbmsg_key_min(sum->deleted_lo, part->deleted_lo) : part->deleted_lo;
		sum->deleted_hi =
			sum->deleted > 0 ? sbmsg_key_max(sum->deleted_hi, part->deleted_hi) : part->deleted_hi;
		sum->deleted += part->deleted;
	}
}

/* A row version has entered a lane, and its index entries exist. */
static void
note_inserted(EntityId entity, LaneId lane, LaneKey key)
{
	Hole hole = hole_for_own_insert(key);
	SharedEntity *shared = sbmsg_shared_lock(entity);

	sbmsg_lane_note(&sbmsg_entity_lanes(shared)->lanes[lane], &hole);
	sbmsg_shared_unlock(shared);
	add_changes(&changes_to(entity)->lanes[lane],
				&(LaneChanges){.inserted = 1, .earliest_inserted = key.time});
}

/*
 * The same for a session's lane.  One that is made later starts as all tail, and so covers the row.
 */
static void
note_inserted_in_session(EntityId entity, const text *session_id, LaneKey key)
{
	Hole hole = hole_for_own_insert(key);
	SharedKey lane_key = sbmsg_session_lane_key(entity, session_id);
	Lane *lane = sbmsg_session_lane_lock_existing(&lane_key);

	if (lane != NULL)
	{
		sbmsg_lane_note(lane, &hole);
		sbmsg_session_lane_unlock(lane);
	}
	sbmsg_notify_session(entity, session_id);
}

/*
 * A message has a lease that is not in the timer index.  Its end must wake others as a timer's
 * would.
 */
static void
note_unindexed_lease(EntityId entity, LaneKey key, TimestampTz due, TimestampTz now)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);

	sbmsg_reminders_add(shared, key, due, now);
	sbmsg_shared_unlock(shared);
	add_changes(&changes_to(entity)->lanes[TIMER_LANE(SUBQUEUE_MAIN)],
				&(LaneChanges){.inserted = 1, .earliest_inserted = due});
}

static void
note_deleted(EntityId entity, LaneId lane, LaneKey key)
{
	add_changes(&changes_to(entity)->lanes[lane],
				&(LaneChanges){.deleted = 1, .deleted_lo = key, .deleted_hi = key});
}

static bool
is_same_session(const SessionDeletions *deletions, const text *session_id)
{
	return deletions != NULL && datum_image_eq(PointerGetDatum(deletions->session_id),
											   PointerGetDatum(session_id), false, -1);
}

static void
widen_deletions(SessionDeletions *deletions, LaneKey lo, LaneKey hi)
{
	deletions->lo = sbmsg_key_min(deletions->lo, lo);
	deletions->hi = sbmsg_key_max(deletions->hi, hi);
}

/* Remembers a row that has left a session's lane, if a savepoint could bring it back. */
static void
note_deleted_in_session(EntityId entity, const text *session_id, LaneKey key)
{
	EntityChanges *changes;

	if (!IsSubTransaction())
		return;

	/* The abort callback will look for the session's lane, and may not allocate. */
	sbmsg_session_lanes_attach();
	changes = changes_to(entity);
	if (is_same_session(changes->newest_deletions, session_id))
		widen_deletions(changes->newest_deletions, key, key);
	else
	{
		SessionDeletions *added = MemoryContextAlloc(
			TopTransactionContext, sizeof(SessionDeletions) + VARSIZE_ANY(session_id));

		*added = (SessionDeletions){memcpy(added + 1, session_id, VARSIZE_ANY(session_id)), key,
									key, changes->newest_deletions};
		changes->newest_deletions = added;
		if (changes->oldest_deletions == NULL)
			changes->oldest_deletions = added;
	}
}

typedef void (*LaneRecorder)(EntityId entity, LaneId lane, LaneKey key);

/*
 * Calls the recorder for each of the entity's own lanes that a row version is in.  One that has a
 * timer is in its ready lane only once that timer has fired.
 */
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
		note_inserted_in_session(entity, sbmsg_message_session_id(message),
								 sbmsg_lane_key_of(message, SESSION_LANE));
	if (message->lease.is_unindexed)
		note_unindexed_lease(entity, sbmsg_lane_key_of(message, READY_LANE(SUBQUEUE_MAIN)),
							 message->lease.until, store->now);
}

static void
version_removed(Store *store, const Message *message)
{
	/* A reminder may put an unindexed lease into the ready lane at any time before we end. */
	record_in_lanes(message, message->available_at <= store->now || message->lease.is_unindexed,
					note_deleted);
	if (is_in_session_lane(message))
		note_deleted_in_session(MailboxEntity(message->mailbox), sbmsg_message_session_id(message),
								sbmsg_lane_key_of(message, SESSION_LANE));
	if (is_in_session_lane(message) || sbmsg_message_subqueue(message) == SUBQUEUE_SESSION_LOCK)
		sbmsg_notify_session(MailboxEntity(message->mailbox), sbmsg_message_session_id(message));
}

/*
 * Tells waiters, listeners and the worker that a lane has new or returned rows, the first due at
 * that time.
 */
static void
announce_rows(SharedEntity *shared, LaneId lane, int64 rows, TimestampTz earliest)
{
	Subqueue subqueue = sbmsg_subqueue_receivable(sbmsg_lane_subqueue(lane));

	if (rows == 0)
		return;
	if (LaneIsReady(lane))
	{
		sbmsg_notify_arrivals(shared, subqueue, rows);
		return;
	}

	sbmsg_schedule_entity_locked(shared, earliest);
	if (lane != EXPIRY_LANE)
		sbmsg_waiters_replan(shared, subqueue, earliest);

	/*
	 * A message whose timer fires may be retired, which those who wait for dead letters must
	 * notice.
	 */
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

		/*
		 * If a savepoint was rolled back, the holes that wait for our deletions may hold live rows.
		 */
		if (done->deleted > 0 && !sbmsg_transaction_rolled_back_savepoint())
			sbmsg_lane_drop_deleted(&sbmsg_entity_lanes(shared)->lanes[lane], xid);
		announce_rows(shared, lane, done->inserted, done->earliest_inserted);
	}
}

static void
apply_abort(SharedEntity *shared, const LaneChanges *changes, bool is_savepoint)
{
	for (LaneId lane = 0; lane < NUM_LANES; lane++)
	{
		const LaneChanges *undone = &changes[lane];

		/* The rows' holes wait for the top-level transaction, which goes on after a savepoint. */
		if (undone->deleted > 0 && is_savepoint)
			sbmsg_lane_note_without_allocating(&sbmsg_entity_lanes(shared)->lanes[lane],
											   &(Hole){undone->deleted_lo, undone->deleted_hi});
		announce_rows(shared, lane, undone->deleted, undone->deleted_lo.time);
	}
}

static void
apply(SharedEntity *shared, Pending *pending, XactEvent event)
{
	const EntityChanges *changes = sbmsg_pending_part(pending, &subject);

	if (event == XACT_EVENT_COMMIT)
		apply_commit(shared, changes->lanes);
	else if (event == XACT_EVENT_ABORT)
		apply_abort(shared, changes->lanes, pending->subxact != TopSubTransactionId);
}

/*
 * The key is computed only now, since a reset may have given the session a new lane since the
 * deletion.
 */
static void
reopen_in_session(const SharedKey *entity, const SessionDeletions *undone)
{
	SharedEntity *shared = sbmsg_shared_lock_existing(entity);
	SharedKey key;
	Lane *lane;

	if (shared == NULL)
		return;
	key = sbmsg_session_lane_key_locked(shared, undone->session_id);
	sbmsg_shared_unlock(shared);

	lane = sbmsg_session_lane_lock_existing(&key);
	if (lane != NULL)
	{
		sbmsg_lane_note_without_allocating(lane, &(Hole){undone->lo, undone->hi});
		sbmsg_session_lane_unlock(lane);
	}
}

/*
 * Our sweeps skip the holes that wait for our own deletions, so the rows that a savepoint has
 * brought back need open ones.  apply_abort() cannot do this for sessions, because it runs with the
 * entity's entry locked.
 */
static void
reopen_session_lanes(SubTransactionId subxact)
{
	for (Pending *pending = sbmsg_pending_newest(); pending != NULL && pending->subxact == subxact;
		 pending = pending->older)
	{
		EntityChanges *changes = sbmsg_pending_part(pending, &subject);

		while (changes->newest_deletions != NULL)
		{
			SessionDeletions *undone = changes->newest_deletions;

			reopen_in_session(&pending->key, undone);
			changes->newest_deletions = undone->older;
			pfree(undone);
		}
		changes->oldest_deletions = NULL;
	}
}

/*
 * A loop over one session has a savepoint for each message, and its runs of deletions become one.
 */
static void
merge_deletions(EntityChanges *outer, const EntityChanges *inner)
{
	SessionDeletions *newest = inner->newest_deletions;

	if (newest == NULL)
		return;
	if (newest->older == NULL && is_same_session(outer->newest_deletions, newest->session_id))
	{
		widen_deletions(outer->newest_deletions, newest->lo, newest->hi);
		pfree(newest);
		return;
	}
	Assert(inner->oldest_deletions->older == NULL);
	inner->oldest_deletions->older = outer->newest_deletions;
	outer->newest_deletions = newest;
	if (outer->oldest_deletions == NULL)
		outer->oldest_deletions = inner->oldest_deletions;
}

static void
merge(void *outer_part, const void *inner_part)
{
	EntityChanges *outer = outer_part;
	const EntityChanges *inner = inner_part;

	for (LaneId lane = 0; lane < NUM_LANES; lane++)
		add_changes(&outer->lanes[lane], &inner->lanes[lane]);
	merge_deletions(outer, inner);
}

/* Registers the subjects of this folder, and has the lanes follow the message table. */
void
sbmsg_lanes_init(void)
{
	static MessageObserver observer = {.version_added = version_added,
									   .version_removed = version_removed};

	sbmsg_entity_lanes_init();
	sbmsg_session_lanes_init();
	sbmsg_sweeper_init();
	sbmsg_sweep_init();
	subject = (Subject){.pending_size = sizeof(EntityChanges),
						.merge = merge,
						.apply = apply,
						.at_subtransaction_abort = reopen_session_lanes};
	sbmsg_subject_register(&subject);
	sbmsg_message_observe(&observer);
}
