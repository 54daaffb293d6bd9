/*
 * sleepers.c
 *		Reminders of first leases, which have no entry in the timer index.
 *
 * Most messages are leased once and completed.  Leaving that lease out of the
 * timer index makes it a HOT update, with no index entries at all.  In return,
 * its sequence number sleeps here until the lease ends, and then becomes a hole
 * in the main ready lane.  A sweep of that lane puts back any lease that it
 * finds still running, which is also how sleepers return after a restart.
 *
 * First deliveries come in order, so neighbours share one sleeper, due at the
 * earliest of their times.  Those that are then still running are put back with
 * a finer tolerance, so that a row is seen only a few times.
 */
#include "postgres.h"

#include "shmem/lane.h"
#include "shmem/listeners.h"
#include "shmem/sleepers.h"
#include "shmem/waiters.h"

/* Leases share a sleeper if their ends differ by this part of the time left. */
#define TIME_TOLERANCE 128

/* ... and if that widens it by no more than its width, or this many numbers. */
#define MIN_REACH 1024

/* How many of the latest sleepers a lease may join. */
#define RECENT_SLEEPERS 8

static bool
try_to_join(Hole *sleeper, LaneKey key, TimestampTz due, TimestampTz now)
{
	TimestampTz sleeper_due = (TimestampTz) sleeper->awaited;
	int64 reach = Max(sleeper->hi.number - sleeper->lo.number, MIN_REACH);

	if (due < sleeper_due || due - sleeper_due > (due - now) / TIME_TOLERANCE ||
		key.number < sleeper->lo.number - reach || key.number > sleeper->hi.number + reach)
		return false;
	sleeper->lo = sbmsg_key_min(sleeper->lo, key);
	sleeper->hi = sbmsg_key_max(sleeper->hi, key);
	return true;
}

void
sbmsg_sleepers_add(EntityHints *hints, LaneKey key, TimestampTz due, TimestampTz now)
{
	HoleSet set = sbmsg_shared_holes(&hints->sleepers);

	for (int i = set.count - 1; i >= Max(0, set.count - RECENT_SLEEPERS); i--)
	{
		if (try_to_join(&set.holes[i], key, due, now))
			return;
	}
	sbmsg_shared_holes_reserve(&hints->sleepers, set.count + 1);
	sbmsg_shared_holes_add(&hints->sleepers, &(Hole){key, key, (uint64) due, HOLE_AWAITS_TIME});
	hints->sleepers_due = Min(hints->sleepers_due, due);
}

/* Moves the sleepers that are due to the ready lane. */
void
sbmsg_sleepers_wake(EntityHints *hints, TimestampTz now)
{
	Lane *ready = &hints->lanes[READY_LANE(SUBQUEUE_MAIN)];
	HoleSet set;

	if (hints->sleepers_due > now)
		return;

	/* The only step that can fail comes before anything is forgotten. */
	set = sbmsg_shared_holes(&hints->sleepers);
	sbmsg_shared_holes_reserve(&ready->holes, ready->holes.count + set.count);

	hints->sleepers.count = 0;
	hints->sleepers_due = NEVER;
	for (int i = 0; i < set.count; i++)
	{
		Hole sleeper = set.holes[i];

		if ((TimestampTz) sleeper.awaited <= now)
			sbmsg_lane_note(ready, &(Hole){sleeper.lo, sleeper.hi}, false);
		else
		{
			set.holes[hints->sleepers.count++] = sleeper;
			hints->sleepers_due = Min(hints->sleepers_due, (TimestampTz) sleeper.awaited);
		}
	}
	sbmsg_listeners_announce(hints, SUBQUEUE_MAIN);
}
