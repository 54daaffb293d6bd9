/*
 * throttle.c
 *		What the settings "paused" and "max_rate" let receivers have.
 *
 * The rate is kept by a leaky bucket in the entity's shared entry.  Each delivery adds one to its
 * level, which falls by max_rate each second, and a delivery that would overflow it must wait.
 * README.md says why nobody sleeps through a delivery that is allowed.
 */
#include "postgres.h"

#include <math.h>

#include "message/throttle.h"
#include "notify/notify.h"
#include "notify/waiters.h"

/* Keeps a rounding error from refusing a delivery at the very time for which it was promised. */
#define TOLERANCE 1e-9

/* Our part of an entity's shared entry, as of the latest delivery. */
typedef struct Bucket
{
	double level;
	double rate;
	TimestampTz as_of;
} Bucket;

/* A bucket that we have locked, as it stands now. */
typedef struct Reading
{
	SharedEntity *shared;
	Bucket *bucket;
	TimestampTz now;
	double capacity;
	double rate;
	double level;
} Reading;

static Subject subject;

static bool
has_rate(Address source)
{
	return source.entity->max_rate != 0 && source.subqueue == SUBQUEUE_MAIN;
}

/* The caller unlocks the entry.  The clock is read under the lock, so that no time counts twice. */
static Reading
lock_and_read(const Entity *entity)
{
	Reading reading = {sbmsg_shared_lock(entity->id)};
	Bucket *bucket = sbmsg_shared_part(reading.shared, &subject);

	reading.bucket = bucket;
	reading.now = sbmsg_now();

	/* If the clock has been set back, deliveries must not stop until it has caught up. */
	bucket->as_of = Min(bucket->as_of, reading.now);

	/* One second's worth, but a rate below one a second still has to let a whole message by. */
	reading.capacity = Max(entity->max_rate, 1);

	/* A burst that an earlier, higher rate allowed would take far too long to drain at this one. */
	reading.rate = Max(entity->max_rate, bucket->rate);
	reading.level =
		Max(bucket->level - reading.rate * (reading.now - bucket->as_of) / USECS_PER_SEC, 0);
	return reading;
}

static int
deliveries_allowed(const Reading *reading)
{
	return (int) Max(floor(reading->capacity - reading->level + TOLERANCE), 0);
}

/* Lowers the wake-up to when this many deliveries are allowed, or as many as ever will be. */
static void
wake_when_allowed(const Reading *reading, int deliveries, NextWakeup *wakeup)
{
	double excess =
		reading->level - (reading->capacity - Min(deliveries, floor(reading->capacity)));
	Duration delay = (Duration) ceil(Max(excess, 0) / reading->rate * USECS_PER_SEC);

	wakeup->due = Min(wakeup->due, reading->now + delay);
}

/*
 * Would a delivery be allowed now?  If not, lowers the wake-up, which may be NULL, to when one will
 * be.  A pause has no such time: the commit that ends it has everybody look again.
 */
bool
sbmsg_throttle_allows(Address source, NextWakeup *wakeup)
{
	Reading reading;

	if (sbmsg_throttle_is_paused(source))
		return false;
	if (!has_rate(source))
		return true;
	reading = lock_and_read(source.entity);
	sbmsg_shared_unlock(reading.shared);
	if (deliveries_allowed(&reading) > 0)
		return true;
	if (wakeup != NULL)
		wake_when_allowed(&reading, 1, wakeup);
	return false;
}

/*
 * Returns how many of the wanted deliveries may be made now, and counts them.  They stay counted if
 * the transaction rolls back, since the receiver has had the messages.
 */
int
sbmsg_throttle_take(Address source, int wanted)
{
	Reading reading;
	int taken;

	Assert(wanted >= 0);
	if (sbmsg_throttle_is_paused(source))
		return 0;
	if (!has_rate(source))
		return wanted;
	reading = lock_and_read(source.entity);
	taken = Min(wanted, deliveries_allowed(&reading));
	if (taken > 0)
		*reading.bucket = (Bucket){reading.level + taken, source.entity->max_rate, reading.now};
	sbmsg_shared_unlock(reading.shared);
	return taken;
}

/* Takes back deliveries that sbmsg_throttle_take() has just counted, and that were not made. */
void
sbmsg_throttle_give_back(Address source, int unused)
{
	Reading reading;

	if (unused == 0 || !has_rate(source))
		return;
	reading = lock_and_read(source.entity);
	reading.bucket->level = Max(reading.bucket->level - unused, 0);

	/* Whoever was refused meanwhile plans to sleep for longer than it now need. */
	if (deliveries_allowed(&reading) == 0)
		sbmsg_notify_throttled(reading.shared);
	sbmsg_shared_unlock(reading.shared);
}

/*
 * Sees to it that a consumer who was refused hears when to come back.  The session is the one that
 * it holds, or NULL.  A waiter has its wake-up lowered; one who does not wait passes NULL, and may
 * be a listener, so the worker is asked to notify those again.
 */
void
sbmsg_throttle_await(Address source, const text *session_id, NextWakeup *wakeup)
{
	Reading reading;

	if (sbmsg_throttle_is_paused(source) || !has_rate(source))
		return;
	reading = lock_and_read(source.entity);

	/* Each waiter sleeps until there is one for it too, so that a delivery does not wake them all.
	 */
	if (wakeup != NULL)
		wake_when_allowed(&reading, sbmsg_waiters_note_throttled(reading.shared) + 1, wakeup);
	else
		sbmsg_notify_listeners(reading.shared, session_id);
	sbmsg_shared_unlock(reading.shared);
}

/* Registers the subject. */
void
sbmsg_throttle_init(void)
{
	subject = (Subject){.shared_size = sizeof(Bucket)};
	sbmsg_subject_register(&subject);
}
