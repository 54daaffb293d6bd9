/*
 * reminders.c
 *		Reminders of first leases, which have no entry in the timer index.
 *
 * Most messages are leased once and completed.  Leaving that lease out of the timer index makes it
 * a HOT update, with no index entries at all.  In return, a reminder holds its sequence number
 * until the lease ends, and then becomes a hole in the main ready lane.  A sweep of that lane makes
 * a new reminder for any lease that it finds still running, which is also how they return after a
 * restart.
 *
 * First deliveries come in order, so neighbours share one reminder, which is due at the earliest of
 * their times.  Those that are then still running get reminders with a finer tolerance, so that
 * each row is seen only a few times.
 */
#include "postgres.h"

#include "lane/entity_lanes.h"
#include "lane/reminders.h"
#include "notify/listeners.h"

/* Leases share a reminder if their ends differ by no more than this part of the time left... */
#define TIME_TOLERANCE 128

/* ... and if that widens it by no more than its width, or this many numbers. */
#define MIN_REACH 1024

/* How many of the latest reminders a lease may join. */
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

/*
 * Sees to it that the main ready lane is reminded of a key no later than "due".  The caller has
 * locked the entry.  This may allocate.
 */
void
sbmsg_reminders_add(SharedEntity *shared, LaneKey key, TimestampTz due, TimestampTz now)
{
	EntityLanes *entity = sbmsg_entity_lanes(shared);
	HoleSet set = sbmsg_holes_of_shared(&entity->reminders);

	Assert(key.time == 0);
	for (int i = set.count - 1; i >= Max(0, set.count - RECENT_REMINDERS); i--)
	{
		if (try_to_join(&set.holes[i], key, due, now))
			return;
	}
	sbmsg_holes_reserve_shared(&entity->reminders, set.count + 1);
	sbmsg_holes_add_shared(&entity->reminders, &(Hole){key, key, (uint64) due, HOLE_AWAITS_TIME});
	entity->reminders_due = Min(entity->reminders_due, due);
}

/*
 * Turns the reminders that are due into holes of the main ready lane, and tells the listeners.  The
 * caller has locked the entry.
 */
void
sbmsg_reminders_fire(SharedEntity *shared, TimestampTz now)
{
	EntityLanes *entity = sbmsg_entity_lanes(shared);
	Lane *ready = &entity->lanes[READY_LANE(SUBQUEUE_MAIN)];
	HoleSet set;

	if (entity->reminders_due > now)
		return;

	/* Only this can fail, so it comes before any reminder is removed. */
	set = sbmsg_holes_of_shared(&entity->reminders);
	sbmsg_holes_reserve_shared(&ready->holes, ready->holes.count + set.count);

	entity->reminders.count = 0;
	entity->reminders_due = NEVER;
	for (int i = 0; i < set.count; i++)
	{
		Hole reminder = set.holes[i];

		if ((TimestampTz) reminder.awaited <= now)
			sbmsg_lane_note_without_allocating(ready, &(Hole){reminder.lo, reminder.hi});
		else
		{
			set.holes[entity->reminders.count++] = reminder;
			entity->reminders_due = Min(entity->reminders_due, (TimestampTz) reminder.awaited);
		}
	}
	sbmsg_listeners_announce(shared, SUBQUEUE_MAIN);
}
