/*
 * last_use.c
 *		When each entity was last used.
 *
 * The time is only in shared memory, and starts at the present when that is new or
 * reset.  So an entity may be found idle late, but never early.
 */
#include "postgres.h"

#include "access/xact.h"

#include "clock.h"
#include "entity/last_use.h"
#include "notify/listeners.h"
#include "notify/waiters.h"

/* Our part of an entity's shared entry. */
typedef struct LastUse
{
	TimestampTz at;
	bool was_in_use;	   /* when the worker last looked at its rows */
	TransactionId deleter; /* has set out to delete the entity as idle */
} LastUse;

static Subject subject;

static LastUse *
use_of(SharedEntity *shared)
{
	return sbmsg_shared_part(shared, &subject);
}

/* A wait or a listen is a use for as long as it lasts, so its end counts too. */
static TimestampTz
latest_use(SharedEntity *shared)
{
	TimestampTz waiter_left_at = sbmsg_waiters_last_left(shared);
	TimestampTz listener_left_at = sbmsg_listeners_last_left(shared);

	return Max(use_of(shared)->at, Max(waiter_left_at, listener_left_at));
}

/* Notes a use.  Returns the transaction that set out to delete the entity as idle, if any. */
TransactionId
sbmsg_last_use_touch(EntityId entity)
{
	TimestampTz now = sbmsg_now();
	SharedEntity *shared = sbmsg_shared_lock(entity);
	LastUse *use = use_of(shared);
	TransactionId deleter = use->deleter;

	use->at = Max(use->at, now);
	sbmsg_shared_unlock(shared);
	return deleter;
}

/* Returns the time of the latest use that has been noted. */
TimestampTz
sbmsg_last_use_get(EntityId entity)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);
	TimestampTz at = latest_use(shared);

	sbmsg_shared_unlock(shared);
	return at;
}

/* Does anybody wait on the entity, or listen to it? */
bool
sbmsg_last_use_is_awaited(EntityId entity)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);
	bool is_awaited = sbmsg_waiters_exist(shared) || sbmsg_listeners_exist(shared);

	sbmsg_shared_unlock(shared);
	return is_awaited;
}

/*
 * Adds what the worker has seen in the entity's rows: that it is in use now, or was until
 * that time.  Returns the time of the latest use.
 */
TimestampTz
sbmsg_last_use_revise(EntityId entity, TimestampTz seen_until, bool is_in_use, TimestampTz now)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);
	LastUse *use = use_of(shared);
	TimestampTz at;

	/*
	 * What was going on at the last look may have ended only just now, and leaves no time behind.
	 */
	use->at = Max(use->at, is_in_use || use->was_in_use ? now : seen_until);
	use->was_in_use = is_in_use;
	at = latest_use(shared);
	sbmsg_shared_unlock(shared);
	return at;
}

/*
 * Marks the entity as being deleted by this transaction, so that calls find it gone.
 * Returns false instead if it has been used after that time.
 */
bool
sbmsg_last_use_mark_idle(EntityId entity, TimestampTz unused_since)
{
	TransactionId xid = GetTopTransactionId();
	SharedEntity *shared = sbmsg_shared_lock(entity);
	bool is_idle = latest_use(shared) <= unused_since;

	if (is_idle)
		use_of(shared)->deleter = xid;
	sbmsg_shared_unlock(shared);
	return is_idle;
}

/* Removes the mark of a deletion that has failed. */
void
sbmsg_last_use_unmark(EntityId entity)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);

	use_of(shared)->deleter = InvalidTransactionId;
	sbmsg_shared_unlock(shared);
}

static void
restart(SharedEntity *shared)
{
	use_of(shared)->at = sbmsg_now();
}

/* Registers the subject.  Call once, when the library is loaded. */
void
sbmsg_last_use_init(void)
{
	subject = (Subject){.shared_size = sizeof(LastUse), .reset = restart, .reconfigured = restart};
	sbmsg_subject_register(&subject);
}
