/*
 * reminders.c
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

#include "lane/entity_lanes.h"
#include "lane/reminders.h"
#include "notify/listeners.h"

/* Leases share a sleeper if their ends differ by this part of the time left. */
#define TIME_TOLERANCE 128

/* ... and if that widens it by no more than its width, or this many numbers. */
#define MIN_REACH 1024

/* How many of the latest sleepers a lease may join. */
#define RECENT_REMINDERS 8

static bool
try_to_join(Hole *reminder, LaneKey key, TimestampTz due, TimestampTz now)
{
	TimestampTz reminder_due = (TimestampTz) reminder->awaited;
	int64 reach = Max(reminder->hi.number - reminder->lo.number, MIN_REACH);

	if (due < reminder_due || due - reminder_due > (due - now) / TIME_TOLERANCE ||
		key.number < reminder->lo.number - reach || key.number > reminder->hi.number + reach)
		return false;
	reminder->lo = sbmsg_key_min(reminder->lo, key);
	reminder->hi = sbmsg_key_max(reminder->hi, key);
	return true;
}

void
sbmsg_reminders_add(SharedEntity *shared, LaneKey key, TimestampTz due, TimestampTz now)
{
	HoleSet set = sbmsg_shared_holes(&sbmsg_entity_lanes(shared)->reminders);

	for (int i = set.count - 1; i >= Max(0, set.count - RECENT_REMINDERS); i--)
	{
		if (try_to_join(&set.holes[i], key, due, now))
			return;
	}
	sbmsg_shared_holes_reserve(&sbmsg_entity_lanes(shared)->reminders, set.count + 1);
	sbmsg_shared_holes_add(&sbmsg_entity_lanes(shared)->reminders, &(Hole){key, key, (uint64) due, HOLE_AWAITS_TIME});
	sbmsg_entity_lanes(shared)->reminders_due = Min(sbmsg_entity_lanes(shared)->reminders_due, due);
}

/* Moves the sleepers that are due to the ready lane. */
void
sbmsg_reminders_fire(SharedEntity *shared, TimestampTz now)
{
	Lane *ready = &sbmsg_entity_lanes(shared)->lanes[READY_LANE(SUBQUEUE_MAIN)];
	HoleSet set;

	if (sbmsg_entity_lanes(shared)->reminders_due > now)
		return;

	/* The only step that can fail comes before anything is forgotten. */
	set = sbmsg_shared_holes(&sbmsg_entity_lanes(shared)->reminders);
	sbmsg_shared_holes_reserve(&ready->holes, ready->holes.count + set.count);

	sbmsg_entity_lanes(shared)->reminders.count = 0;
	sbmsg_entity_lanes(shared)->reminders_due = NEVER;
	for (int i = 0; i < set.count; i++)
	{
		Hole reminder = set.holes[i];

		if ((TimestampTz) reminder.awaited <= now)
			sbmsg_lane_note(ready, &(Hole){reminder.lo, reminder.hi}, false);
		else
		{
			set.holes[sbmsg_entity_lanes(shared)->reminders.count++] = reminder;
			sbmsg_entity_lanes(shared)->reminders_due = Min(sbmsg_entity_lanes(shared)->reminders_due, (TimestampTz) reminder.awaited);
		}
	}
	sbmsg_listeners_announce(shared, SUBQUEUE_MAIN);
}
