/*
 * effects.c
 *		What a transaction has done to each entity, and who hears of it when.
 *
 * The lanes are right without these callbacks, which never run for COMMIT
 * PREPARED.  They make things prompt: they wake waiters and the worker, reopen
 * the holes of a rolled-back savepoint, and keep the byte counts near the truth.
 * Nothing that they call may allocate.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "shmem/agenda.h"
#include "shmem/consumers.h"
#include "shmem/effects.h"
#include "shmem/lane.h"
#include "shmem/ledger.h"
#include "shmem/listeners.h"
#include "shmem/session_lanes.h"
#include "shmem/sleepers.h"
#include "shmem/usage.h"
#include "shmem/waiters.h"

/* Of being a consumer. */
typedef enum Change
{
	UNCHANGED,
	STARTED,
	STOPPED
} Change;

typedef struct LaneEffect
{
	int64 inserted;
	TimestampTz earliest_inserted;
	int64 deleted;
	LaneKey deleted_lo;
	LaneKey deleted_hi;
} LaneEffect;

/* What one subtransaction, with its committed children, did to one entity. */
typedef struct Effect
{
	SharedKey key;
	SubTransactionId subxact;
	struct Effect *older;	 /* in the stack of all effects */
	struct Effect *shadowed; /* the same entity's, in an outer subtransaction */
	LaneEffect lanes[NUM_LANES];
	Change consuming;
	uint64 sessions; /* the bits of those whose holders should look again */
	int64 figures[NUM_FIGURES];
	int64 bytes; /* toward the quota, which a topic shares with its subscriptions */
	uint32 usage_generation;
	bool created;
	bool reconfigured;
} Effect;

typedef struct EffectSlot
{
	SharedKey key;
	char status;
	Effect *innermost;
} EffectSlot;

#define SH_PREFIX effect_map
#define SH_ELEMENT_TYPE EffectSlot
#define SH_KEY_TYPE SharedKey
#define SH_KEY key
#define SH_HASH_KEY(table, key) murmurhash32((uint32) (key).id)
#define SH_EQUAL(table, a, b) ((a).id == (b).id && (a).installation == (b).installation)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* All in TopTransactionContext. */
static struct TransactionEffects
{
	effect_map_hash *by_entity;
	Effect *newest;
	int chores;
	bool has_detached;
	bool savepoint_rolled_back;
} current;

static Effect *just_committed;

static Effect *
effect_for(EntityId entity)
{
	SubTransactionId subxact = GetCurrentSubTransactionId();
	Effect *newest = current.newest;
	EffectSlot *slot;
	bool found;

	/* Most calls come one after another for one entity. */
	if (newest != NULL && newest->key.id == entity && newest->subxact == subxact && sbmsg_shared_key_is_ours(&newest->key))
		return newest;

	if (current.by_entity == NULL)
		current.by_entity = effect_map_create(TopTransactionContext, 4, NULL);
	slot = effect_map_insert(current.by_entity, sbmsg_shared_key(entity), &found);
	if (!found)
		slot->innermost = NULL;

	if (slot->innermost == NULL || slot->innermost->subxact != subxact)
	{
		Effect *effect = MemoryContextAllocZero(TopTransactionContext, sizeof(Effect));

		/* The callbacks cannot make the entry that they add to. */
		if (!found)
			sbmsg_hints_unlock(sbmsg_hints_lock(entity));
		effect->key = slot->key;
		effect->subxact = subxact;
		effect->older = current.newest;
		effect->shadowed = slot->innermost;
		current.newest = slot->innermost = effect;
	}
	return slot->innermost;
}

static void
add_lane_effect(LaneEffect *sum, const LaneEffect *part)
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
void
sbmsg_effect_inserted(EntityId entity, LaneId lane, LaneKey key)
{
	Hole hole = {key, key, U64FromFullTransactionId(GetTopFullTransactionId()), HOLE_AWAITS_INSERT};
	EntityHints *hints = sbmsg_hints_lock(entity);

	sbmsg_lane_note(&hints->lanes[lane], &hole, true);
	sbmsg_hints_unlock(hints);
	add_lane_effect(&effect_for(entity)->lanes[lane], &(LaneEffect){.inserted = 1, .earliest_inserted = key.time});
}

/* The same for the lane of a session. */
void
sbmsg_effect_inserted_in_session(EntityId entity, const text *session_id, LaneKey key)
{
	Hole hole = {key, key, U64FromFullTransactionId(GetTopFullTransactionId()), HOLE_AWAITS_INSERT};
	SharedKey lane_key = sbmsg_session_lane_key(entity, session_id);
	SessionLane *session = sbmsg_session_lane_lock_existing(&lane_key);

	if (session != NULL)
	{
		sbmsg_lane_note(&session->lane, &hole, true);
		sbmsg_session_lane_unlock(session);
	}
	sbmsg_effect_on_session(entity, session_id);
}

/* However we end, whoever waits on this session must look again. */
void
sbmsg_effect_on_session(EntityId entity, const text *session_id)
{
	effect_for(entity)->sessions |= sbmsg_session_bit(session_id);
}

bool
sbmsg_savepoint_was_rolled_back(void)
{
	return current.savepoint_rolled_back;
}

/* A message has a lease that is not in the timer index.  It acts like a timer. */
void
sbmsg_effect_sleeper(EntityId entity, LaneKey key, TimestampTz due, TimestampTz now)
{
	EntityHints *hints = sbmsg_hints_lock(entity);

	sbmsg_sleepers_add(hints, key, due, now);
	sbmsg_hints_unlock(hints);
	add_lane_effect(&effect_for(entity)->lanes[TIMER_LANE(SUBQUEUE_MAIN)], &(LaneEffect){.inserted = 1, .earliest_inserted = due});
}

void
sbmsg_effect_deleted(EntityId entity, LaneId lane, LaneKey key)
{
	add_lane_effect(&effect_for(entity)->lanes[lane], &(LaneEffect){.deleted = 1, .deleted_lo = key, .deleted_hi = key});
}

/* A message has come to rest in a mailbox that forwards: our commit must call the worker. */
void
sbmsg_effect_awaits_drain(MailboxId mailbox)
{
	EntityHints *hints = sbmsg_hints_lock(MailboxEntity(mailbox));

	hints->drained[MailboxSubqueue(mailbox)] = true;
	sbmsg_hints_unlock(hints);
}

void
sbmsg_effect_resized(EntityId entity, int64 bytes)
{
	effect_for(entity)->bytes += bytes;
}

void
sbmsg_effect_count(EntityId entity, Figure figure, int64 change)
{
	effect_for(entity)->figures[figure] += change;
}

/* The entity was altered or dropped: its waiters must look again. */
void
sbmsg_effect_reconfigured(EntityId entity)
{
	effect_for(entity)->reconfigured = true;
}

/* A detach waits for the commit, so becoming a consumer again must cancel it. */
void
sbmsg_effect_detach(EntityId entity, bool is_leaving)
{
	current.has_detached |= is_leaving;
	if (current.has_detached)
		effect_for(entity)->consuming = is_leaving ? STOPPED : STARTED;
}

/* A new entity is known to be empty.  If we roll back, we must free its hints. */
void
sbmsg_effect_created(EntityId entity)
{
	EntityHints *hints = sbmsg_hints_lock(entity);

	hints->figures.has_census = true;
	hints->figures.census = (Census){.oldest_at = NEVER, .valid_until = NEVER};
	sbmsg_hints_unlock(hints);
	effect_for(entity)->created = true;
}

void
sbmsg_effect_chores(int chores)
{
	current.chores |= chores;
}

static const Effect *
own_effects(EntityId entity)
{
	EffectSlot *slot = current.by_entity ? effect_map_lookup(current.by_entity, sbmsg_shared_key(entity)) : NULL;

	return slot ? slot->innermost : NULL;
}

bool
sbmsg_has_own_effects(EntityId entity)
{
	return own_effects(entity) != NULL;
}

/* The bytes that this transaction has added to an entity, or removed. */
int64
sbmsg_effect_own_bytes(EntityId entity)
{
	int64 bytes = 0;

	for (const Effect *effect = own_effects(entity); effect != NULL; effect = effect->shadowed)
		bytes += effect->bytes;
	return bytes;
}

int64
sbmsg_effect_own_figure(EntityId entity, Figure figure)
{
	int64 sum = 0;

	for (const Effect *effect = own_effects(entity); effect != NULL; effect = effect->shadowed)
		sum += effect->figures[figure];
	return sum;
}

static void
add_figures(EntityHints *hints, const Effect *effect)
{
	for (int figure = 0; figure < NUM_FIGURES; figure++)
		hints->figures.sums[figure] += effect->figures[figure];
	if (effect->figures[TOTAL_RECEIVED] > 0)
		hints->figures.last_received_at = sbmsg_now();
}

/* Tells everyone concerned that a lane has new, or returned, rows. */
static void
signal_lane(EntityHints *hints, LaneId lane, int64 rows, TimestampTz earliest)
{
	Subqueue subqueue = sbmsg_audience(sbmsg_lane_subqueue(lane));

	if (rows == 0)
		return;
	if (LaneIsReady(lane))
	{
		sbmsg_waiters_wake(hints, subqueue, rows);
		sbmsg_listeners_announce(hints, subqueue);
		return;
	}

	/* A timer of the main subqueue may end in the dead-letter queue. */
	sbmsg_hints_need_worker(hints, earliest);
	if (lane != EXPIRY_LANE)
		sbmsg_waiters_replan(hints, subqueue, earliest);
	if (subqueue == SUBQUEUE_MAIN)
		sbmsg_waiters_replan(hints, SUBQUEUE_DEAD, earliest);
}

static void
apply_commit(EntityHints *hints, const Effect *effect)
{
	uint64 xid = U64FromFullTransactionId(GetTopFullTransactionIdIfAny());

	for (LaneId lane = 0; lane < NUM_LANES; lane++)
	{
		const LaneEffect *done = &effect->lanes[lane];

		/* A rolled-back savepoint may have left live rows in our holes. */
		if (done->deleted > 0 && !current.savepoint_rolled_back)
			sbmsg_lane_drop_deleted(&hints->lanes[lane], xid);
		signal_lane(hints, lane, done->inserted, done->earliest_inserted);
	}
	sbmsg_waiters_wake_holders(hints, effect->sessions);
	add_figures(hints, effect);
	sbmsg_usage_commit(&hints->usage, effect->bytes, effect->usage_generation);
}

/* Whoever finds a prepared transaction in a hole polls for its end. */
static void
apply_prepare(EntityHints *hints, const Effect *effect)
{
	hints->usage.trusted_until = DT_NOBEGIN;
	sbmsg_usage_commit(&hints->usage, Max(effect->bytes, 0), hints->usage.generation);
	add_figures(hints, effect);
	hints->change_is_pending |= effect->reconfigured;
	sbmsg_listeners_announce_sessions(hints, effect->sessions);
	sbmsg_waiters_wake_everyone(hints);
}

static void
apply_abort(EntityHints *hints, const Effect *effect)
{
	/* A recount may have left out a subscription that we were dropping. */
	if (effect->reconfigured)
		hints->usage.known = false;

	for (LaneId lane = 0; lane < NUM_LANES; lane++)
	{
		const LaneEffect *undone = &effect->lanes[lane];

		/* Holes wait for the top-level transaction, which goes on. */
		if (undone->deleted > 0 && effect->subxact != TopSubTransactionId)
			sbmsg_lane_note(&hints->lanes[lane], &(Hole){undone->deleted_lo, undone->deleted_hi}, false);
		signal_lane(hints, lane, undone->deleted, undone->deleted_lo.time);
	}
	sbmsg_waiters_wake_holders(hints, effect->sessions);
}

static void
note_usage_generation(EntityHints *hints, Effect *effect)
{
	effect->usage_generation = hints->usage.generation;
}

static void
apply(Effect *effect, XactEvent event)
{
	EntityHints *hints = sbmsg_hints_lock_existing(&effect->key);

	if (hints == NULL)
		return;
	hints->figures.changes++;
	if (event == XACT_EVENT_PRE_COMMIT)
		note_usage_generation(hints, effect);
	else if (event == XACT_EVENT_COMMIT)
		apply_commit(hints, effect);
	else if (event == XACT_EVENT_PREPARE)
		apply_prepare(hints, effect);
	else
		apply_abort(hints, effect);
	sbmsg_hints_unlock(hints);
	if (event == XACT_EVENT_ABORT && effect->created)
		sbmsg_hints_forget_entity(effect->key);
}

static void
at_transaction_event(XactEvent event, void *argument)
{
	switch (event)
	{
		case XACT_EVENT_PRE_COMMIT:
			for (Effect *effect = current.newest; effect != NULL; effect = effect->older)
			{
				if (effect->bytes < 0)
					apply(effect, event);
			}
			return;
		case XACT_EVENT_PRE_PREPARE:
			for (Effect *effect = current.newest; effect != NULL; effect = effect->older)
			{
				if (effect->consuming == STOPPED)
					ereport(ERROR,
							(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
							 errmsg("cannot PREPARE a transaction that has called sb.detach()"),
							 errhint("Detach in a transaction of its own.")));
			}
			return;
		case XACT_EVENT_COMMIT:
			sbmsg_ledger_at_commit();
			break;
		case XACT_EVENT_PREPARE:
			sbmsg_ledger_at_prepare();
			break;
		case XACT_EVENT_ABORT:
			sbmsg_waiter_leave();
			sbmsg_lane_resign_all(TopSubTransactionId);
			sbmsg_ledger_at_abort(TopSubTransactionId);
			break;
		default:
			return;
	}

	for (Effect *effect = current.newest; effect != NULL; effect = effect->older)
	{
		apply(effect, event);
		if (event == XACT_EVENT_COMMIT && effect->consuming == STOPPED)
			sbmsg_consumer_leave(&effect->key);
	}
	if (current.chores != 0 && event != XACT_EVENT_ABORT)
		sbmsg_agenda_post_chores(current.chores, sbmsg_now() + CHORE_DELAY);
	if (event == XACT_EVENT_COMMIT)
		just_committed = current.newest;
	memset(&current, 0, sizeof(current));
}

/*
 * Commit callbacks run before invalidations are sent, and whoever they woke
 * would look again by the old settings.  The last phase of releasing runs after.
 */
static void
after_invalidations(ResourceReleasePhase phase, bool is_commit, bool is_top_level, void *argument)
{
	if (phase != RESOURCE_RELEASE_AFTER_LOCKS || !is_top_level)
		return;
	for (; just_committed != NULL; just_committed = just_committed->older)
	{
		EntityHints *hints = just_committed->reconfigured ? sbmsg_hints_lock_existing(&just_committed->key) : NULL;

		if (hints != NULL)
		{
			sbmsg_waiters_reconfigured(hints);
			sbmsg_hints_unlock(hints);
		}
	}
}

static void
discard(Effect *effect)
{
	effect_map_lookup(current.by_entity, effect->key)->innermost = effect->shadowed;
	pfree(effect);
}

static void
merge_into_shadowed(const Effect *effect)
{
	Effect *outer = effect->shadowed;

	for (LaneId lane = 0; lane < NUM_LANES; lane++)
		add_lane_effect(&outer->lanes[lane], &effect->lanes[lane]);
	if (effect->consuming != UNCHANGED)
		outer->consuming = effect->consuming;
	for (int figure = 0; figure < NUM_FIGURES; figure++)
		outer->figures[figure] += effect->figures[figure];
	outer->created |= effect->created;
	outer->sessions |= effect->sessions;
	outer->bytes += effect->bytes;
	outer->reconfigured |= effect->reconfigured;
}

static void
at_subtransaction_event(SubXactEvent event, SubTransactionId subxact, SubTransactionId parent, void *argument)
{
	Effect **link = &current.newest;

	if (event == SUBXACT_EVENT_ABORT_SUB)
	{
		current.savepoint_rolled_back = true;
		sbmsg_waiter_leave();
		sbmsg_lane_resign_all(subxact);
		sbmsg_ledger_at_abort(subxact);
	}
	else if (event != SUBXACT_EVENT_COMMIT_SUB)
		return;

	while (*link != NULL && (*link)->subxact == subxact)
	{
		Effect *effect = *link;

		if (event == SUBXACT_EVENT_ABORT_SUB)
			apply(effect, XACT_EVENT_ABORT);
		else if (effect->shadowed != NULL && effect->shadowed->subxact == parent)
			merge_into_shadowed(effect);
		else
		{
			effect->subxact = parent;
			link = &effect->older;
			continue;
		}
		*link = effect->older;
		discard(effect);
	}
}

void
sbmsg_effects_init(void)
{
	/* We may be loaded in mid-transaction, after a rollback that we missed. */
	current.savepoint_rolled_back = true;
	RegisterXactCallback(at_transaction_event, NULL);
	RegisterSubXactCallback(at_subtransaction_event, NULL);
	RegisterResourceReleaseCallback(after_invalidations, NULL);
}
