/*
 * transaction.c
 *		What a transaction has done to each entity, and who hears of it when.
 *
 * No callback runs for COMMIT PREPARED or ROLLBACK PREPARED, so no subject may depend
 * on these to be right.  They make things prompt: they wake waiters and the worker,
 * reopen the holes of a rolled-back savepoint, and keep the counts near the truth.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "shmem/entry.h"
#include "shmem/transaction.h"

typedef struct PendingSlot
{
	SharedKey key;
	char status;
	Pending *innermost;
} PendingSlot;

#define SH_PREFIX pending_map
#define SH_ELEMENT_TYPE PendingSlot
#define SH_KEY_TYPE SharedKey
#define SH_KEY key
#define SH_HASH_KEY(table, key) murmurhash32((uint32) (key).id)
#define SH_EQUAL(table, a, b) ((a).id == (b).id && (a).installation == (b).installation)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* This transaction's records, all in TopTransactionContext. */
static struct
{
	pending_map_hash *by_entity;
	Pending *newest;
	Pending *last_used; /* or NULL; the innermost of its entity */
	bool savepoint_rolled_back;
} current;

/* The records of a transaction between its commit callback and after_invalidations(). */
static Pending *just_committed;

static Pending *
find_or_make(EntityId entity, bool makes_entry)
{
	SubTransactionId subxact = GetCurrentSubTransactionId();
	Pending *last = current.last_used;
	PendingSlot *slot;
	bool found;

	/* Most calls are for the same entity as the one before, and need no look-up. */
	if (last != NULL && last->key.id == entity && last->subxact == subxact &&
		sbmsg_shared_key_is_ours(&last->key))
		return last;

	if (current.by_entity == NULL)
		current.by_entity = pending_map_create(TopTransactionContext, 4, NULL);
	slot = pending_map_insert(current.by_entity, sbmsg_shared_key(entity), &found);
	if (!found)
		slot->innermost = NULL;

	if (slot->innermost == NULL || slot->innermost->subxact != subxact)
	{
		Pending *pending = MemoryContextAllocZero(
			TopTransactionContext, MAXALIGN(sizeof(Pending)) + sbmsg_subjects.pending_size);

		/* The callbacks may not allocate, so the entry that they add to is made now. */
		if (slot->innermost == NULL && makes_entry)
			sbmsg_shared_unlock(sbmsg_shared_lock(entity));
		pending->key = slot->key;
		pending->subxact = subxact;
		pending->older = current.newest;
		pending->shadowed = slot->innermost;
		current.newest = slot->innermost = pending;
	}
	return current.last_used = slot->innermost;
}

/*
 * Returns the current subtransaction's record for an entity, and makes it if there is
 * none.  That locks the entity's shared entry, so the caller must hold no such lock.
 */
Pending *
sbmsg_pending_for(EntityId entity)
{
	return find_or_make(entity, true);
}

/* Returns the innermost record for an entity, or NULL.  "shadowed" leads to the others. */
Pending *
sbmsg_pending_find(EntityId entity)
{
	PendingSlot *slot =
		current.by_entity ? pending_map_lookup(current.by_entity, sbmsg_shared_key(entity)) : NULL;

	return slot ? slot->innermost : NULL;
}

/* Returns this transaction's newest record, or NULL.  "older" leads to the others. */
Pending *
sbmsg_pending_newest(void)
{
	return current.newest;
}

/* Notes that we have made an entity, whose shared entry must go if we roll back. */
void
sbmsg_pending_note_created(EntityId entity)
{
	sbmsg_pending_for(entity)->created = true;
}

/*
 * Notes that we have altered or dropped an entity, which every subject hears of after the commit.
 */
void
sbmsg_pending_note_reconfigured(EntityId entity)
{
	sbmsg_pending_for(entity)->reconfigured = true;
}

/*
 * The same for a drop, which is how an administrator makes room, and so must not fail for want of
 * it.  An entity without a shared entry has nobody to be told.
 */
void
sbmsg_pending_note_dropped(EntityId entity)
{
	find_or_make(entity, !sbmsg_area_is_nearly_full())->reconfigured = true;
}

/* Has this transaction done anything to the entity, and not rolled it back? */
bool
sbmsg_pending_exists(EntityId entity)
{
	return sbmsg_pending_find(entity) != NULL;
}

/* May any savepoint of this transaction have been rolled back? */
bool
sbmsg_transaction_rolled_back_savepoint(void)
{
	return current.savepoint_rolled_back;
}

/* Has every subject publish one record, under one lock. */
static void
apply(Pending *pending, XactEvent event)
{
	SharedEntity *shared = sbmsg_shared_lock_existing(&pending->key);

	if (shared == NULL)
		return;
	CALL_SUBJECTS(apply, shared, pending, event);
	sbmsg_shared_unlock(shared);
	if (event == XACT_EVENT_ABORT && pending->created)
		sbmsg_shared_forget_entity(pending->key);
}

static void
at_transaction_event(XactEvent event, void *argument)
{
	CALL_SUBJECTS(at_transaction_event, event);
	if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_PREPARE && event != XACT_EVENT_ABORT)
		return;

	for (Pending *pending = current.newest; pending != NULL; pending = pending->older)
		apply(pending, event);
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
		SharedEntity *shared =
			just_committed->reconfigured ? sbmsg_shared_lock_existing(&just_committed->key) : NULL;

		if (shared != NULL)
		{
			sbmsg_shared_reconfigured(shared);
			sbmsg_shared_unlock(shared);
		}
	}
}

static void
merge_into_shadowed(Pending *pending)
{
	Pending *outer = pending->shadowed;

	Assert(outer->key.id == pending->key.id && outer->subxact < pending->subxact);
	outer->created |= pending->created;
	outer->reconfigured |= pending->reconfigured;
	for (const Subject *subject = sbmsg_subjects.first; subject != NULL; subject = subject->next)
	{
		if (subject->pending_size > 0)
			subject->merge(sbmsg_pending_part(outer, subject),
						   sbmsg_pending_part(pending, subject));
	}
}

/*
 * Hands a subtransaction's records to its parent, or publishes their abort.  They are the newest,
 * since a parent does nothing while its child runs.
 */
static void
at_subtransaction_event(SubXactEvent event, SubTransactionId subxact, SubTransactionId parent,
						void *argument)
{
	Pending **link = &current.newest;

	current.last_used = NULL;
	if (event == SUBXACT_EVENT_ABORT_SUB)
	{
		current.savepoint_rolled_back = true;
		CALL_SUBJECTS(at_subtransaction_abort, subxact);
	}
	else if (event != SUBXACT_EVENT_COMMIT_SUB)
		return;

	while (*link != NULL && (*link)->subxact == subxact)
	{
		Pending *pending = *link;

		if (event == SUBXACT_EVENT_ABORT_SUB)
			apply(pending, XACT_EVENT_ABORT);
		else if (pending->shadowed != NULL && pending->shadowed->subxact == parent)
			merge_into_shadowed(pending);
		else
		{
			pending->subxact = parent;
			link = &pending->older;
			continue;
		}
		*link = pending->older;
		pending_map_lookup(current.by_entity, pending->key)->innermost = pending->shadowed;
		pfree(pending);
	}
}

/* Registers the library's only transaction callbacks. */
void
sbmsg_transaction_init(void)
{
	/* The library may be loaded in mid-transaction, so a savepoint may have rolled back unseen. */
	current.savepoint_rolled_back = true;
	RegisterXactCallback(at_transaction_event, NULL);
	RegisterSubXactCallback(at_subtransaction_event, NULL);
	RegisterResourceReleaseCallback(after_invalidations, NULL);
}
