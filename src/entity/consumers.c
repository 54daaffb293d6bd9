/*
 * consumers.c
 *		The connections that an entity belongs to.
 *
 * Only temporary entities, and subscriptions that are unshared or not durable,
 * count them.  A crash resets the counts, and ends the connections too.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "utils/hsearch.h"

#include "entity/consumers.h"
#include "schedule/entity.h"
#include "shmem/transaction.h"

#define MIN_PRUNE_SIZE 64

/* Our part of a transaction's changes to an entity. */
typedef enum Change
{
	UNCHANGED,
	STARTED,
	STOPPED
} Change;

/* Our part of an entity's shared entry. */
typedef struct Consumers
{
	int count;
	Oid keeper; /* the session user of the last to join, if that was for a client */
} Consumers;

static Subject subject;

/* True once this transaction has detached from anything. */
static bool has_detached;

/* The SharedKeys of the entities that count this connection. */
static HTAB *joined;
static long prune_at = MIN_PRUNE_SIZE;

static Consumers *
consumers_of(SharedEntity *shared)
{
	return sbmsg_shared_part(shared, &subject);
}

/* Is this connection one of those that the entity counts? */
bool
sbmsg_consumer_is_us(EntityId entity)
{
	SharedKey key = sbmsg_shared_key(entity);

	return joined != NULL && hash_search(joined, &key, HASH_FIND, NULL) != NULL;
}

/* Returns how many connections the entity counts.  The caller must hold no shared entry's lock. */
int
sbmsg_consumer_count(EntityId entity)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);
	int count = consumers_of(shared)->count;

	sbmsg_shared_unlock(shared);
	return count;
}

/*
 * Takes this connection out of an entity's count, and sends for the worker if it was the last.
 * Transaction callbacks call this, and may not fail, so it never allocates.
 */
static void
leave_entity(const SharedKey *entity)
{
	SharedKey key = *entity;
	SharedEntity *shared;

	if (joined == NULL || hash_search(joined, &key, HASH_REMOVE, NULL) == NULL ||
		(shared = sbmsg_shared_lock_existing(&key)) == NULL)
		return;
	consumers_of(shared)->count = Max(consumers_of(shared)->count - 1, 0);
	if (consumers_of(shared)->count == 0)
		sbmsg_schedule_entity_locked(shared, DT_NOBEGIN);
	sbmsg_shared_unlock(shared);
}

/* Stops this connection being a consumer of an entity, at once.  That may have been dropped. */
void
sbmsg_consumer_leave(EntityId entity)
{
	SharedKey key = sbmsg_shared_key(entity);

	leave_entity(&key);
}

/* Stops this connection being a consumer of anything, at once. */
void
sbmsg_consumer_leave_all(void)
{
	HASH_SEQ_STATUS scan;
	const SharedKey *key;

	if (joined == NULL)
		return;
	hash_seq_init(&scan, joined);
	while ((key = hash_seq_search(&scan)) != NULL)
		leave_entity(key);
}

/* The backend may be exiting from inside a call, with a shared entry still locked. */
static void
leave_at_exit(int code, Datum argument)
{
	LWLockReleaseAll();
	sbmsg_consumer_leave_all();
}

/*
 * Forgets the entities that have been dropped, or a connection that makes temporary ones would grow
 * for ever.  The next pass comes when the table has doubled, so each join pays a constant share.
 */
static void
forget_dropped(void)
{
	HASH_SEQ_STATUS scan;
	const SharedKey *key;

	hash_seq_init(&scan, joined);
	while ((key = hash_seq_search(&scan)) != NULL)
	{
		SharedEntity *shared = sbmsg_shared_lock_existing(key);

		if (shared != NULL)
			sbmsg_shared_unlock(shared);
		else
			hash_search(joined, key, HASH_REMOVE, NULL);
	}
	prune_at = Max(hash_get_num_entries(joined) * 2, MIN_PRUNE_SIZE);
}

static bool
join(EntityId entity, int min_others, int max_others, Oid keeper)
{
	bool was_counted = sbmsg_consumer_is_us(entity);
	SharedEntity *shared;
	Consumers *consumers;
	bool admitted;

	if (joined == NULL)
	{
		HASHCTL options = {.keysize = sizeof(SharedKey), .entrysize = sizeof(SharedKey)};

		joined = hash_create("sbmsg consumers", MIN_PRUNE_SIZE, &options, HASH_ELEM | HASH_BLOBS);
		before_shmem_exit(leave_at_exit, 0);
	}
	if (hash_get_num_entries(joined) >= prune_at)
		forget_dropped();

	shared = sbmsg_shared_lock(entity);
	consumers = consumers_of(shared);
	admitted = was_counted || (consumers->count >= min_others && consumers->count <= max_others);
	if (admitted)
	{
		hash_search(joined, &shared->key, HASH_ENTER, NULL);
		consumers->count += !was_counted;
		consumers->keeper = keeper;
	}
	sbmsg_shared_unlock(shared);
	return admitted;
}

/*
 * Counts this connection, if it is not counted yet and the number of others is within the bounds,
 * which may admit no number at all.  Returns whether it is counted.  A rollback does not undo this.
 */
bool
sbmsg_consumer_join(EntityId entity, int min_others, int max_others)
{
	return sbmsg_consumer_is_us(entity) || join(entity, min_others, max_others, InvalidOid);
}

/* The same, and until this connection leaves, others of its session user may stand in for it. */
bool
sbmsg_consumer_join_for_client(EntityId entity, int min_others, int max_others)
{
	return join(entity, min_others, max_others, GetSessionUserId());
}

/*
 * May this connection receive from an entity that takes one consumer, without being that one?  It
 * may if there is none, since a gateway's clients carry on while it makes their ties again.
 */
bool
sbmsg_consumer_may_stand_in(EntityId entity)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);
	Consumers consumers = *consumers_of(shared);

	sbmsg_shared_unlock(shared);
	return consumers.count == 0 || consumers.keeper == GetSessionUserId() ||
		   sbmsg_consumer_is_us(entity);
}

static void
note_change(EntityId entity, Change change)
{
	*(Change *) sbmsg_pending_part(sbmsg_pending_for(entity), &subject) = change;
}

/* Has this connection, which must be counted, leave the entity when the transaction commits. */
void
sbmsg_consumer_detach(EntityId entity)
{
	Assert(sbmsg_consumer_is_us(entity));
	has_detached = true;
	note_change(entity, STOPPED);
}

/* Cancels this transaction's detach, if any, because the connection is a consumer again. */
void
sbmsg_consumer_cancel_detach(EntityId entity)
{
	Assert(sbmsg_consumer_is_us(entity));
	if (has_detached)
		note_change(entity, STARTED);
}

static void
merge(void *outer, const void *inner)
{
	if (*(const Change *) inner != UNCHANGED)
		*(Change *) outer = *(const Change *) inner;
}

static void
at_transaction_event(XactEvent event)
{
	for (Pending *pending = sbmsg_pending_newest(); has_detached && pending != NULL;
		 pending = pending->older)
	{
		if (*(Change *) sbmsg_pending_part(pending, &subject) != STOPPED)
			continue;
		if (event == XACT_EVENT_PRE_PREPARE)
			ereport(ERROR,
					(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					 errmsg("cannot PREPARE a transaction that has called sb.detach()"),
					 errhint("Detach in a transaction of its own.")));
		if (event == XACT_EVENT_COMMIT)
			leave_entity(&pending->key);
	}
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_PREPARE || event == XACT_EVENT_ABORT)
		has_detached = false;
}

/*
 * The drop of the extension may yet roll back, and the count is in no table from which it could be
 * learned again.  So the shared entry must stay while anybody is counted.
 */
static bool
still_needs(SharedEntity *shared, Dropped dropped)
{
	return dropped == DROPPED_EXTENSION && consumers_of(shared)->count > 0;
}

/* Registers the subject.  Call once, when the library is loaded. */
void
sbmsg_consumer_init(void)
{
	subject = (Subject){
		.shared_size = sizeof(Consumers),
		.still_needs = still_needs,
		.pending_size = sizeof(Change),
		.merge = merge,
		.at_transaction_event = at_transaction_event,
	};
	sbmsg_subject_register(&subject);
}
