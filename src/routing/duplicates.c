/*
 * duplicates.c
 *		Duplicate detection along a planned route.
 *
 * Planning only notes where ids must be checked.  A plan may be given up, and if its id had been
 * recorded by then, the next attempt to move the message would be dropped as a duplicate.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "routing/duplicates.h"
#include "routing/reservation.h"

/* Stands for the number of a message that is not being sent. */
#define DRY_RUN_NUMBER (-1)

static bool
same_id_has_passed(List *passed, const DuplicateCheck *check)
{
	ListCell *cell;

	foreach(cell, passed)
	{
		const DuplicateCheck *other = lfirst(cell);

		if (other->entity == check->entity &&
			datum_image_eq(PointerGetDatum(other->message_id), PointerGetDatum(check->message_id),
						   false, -1))
			return true;
	}
	return false;
}

/*
 * A message is no duplicate of itself, or one that came back would be lost.  Only
 * its copies that reach an entity side by side count as duplicates, and only if
 * somebody chose their id.
 */
static void
decide(Store *store, List *checks, int64 own_number, List *reservations)
{
	List *passed = NIL;
	ListCell *cell;

	foreach(cell, checks)
	{
		DuplicateCheck *check = lfirst(cell);
		int64 earlier;

		Assert(check->entity->duplicate_window != 0);
		if (sbmsg_duplicate_was_found(check->previous))
			earlier = check->previous->duplicate_of;
		else if (own_number == DRY_RUN_NUMBER)
		{
			earlier = sbmsg_accepted_id_lookup(store, check->entity, check->message_id);
			if (earlier == NO_EARLIER_MESSAGE && !check->is_return &&
				same_id_has_passed(passed, check))
				earlier = own_number;
		}
		else
		{
			earlier = sbmsg_reservations_record(store, reservations, check->entity,
												check->message_id, own_number);
			if (earlier == own_number && (check->is_return || !same_id_has_passed(passed, check)))
				earlier = NO_EARLIER_MESSAGE;
		}

		if (check->is_generated && !sbmsg_duplicate_was_found(check->previous))
			earlier = NO_EARLIER_MESSAGE;
		check->duplicate_of = earlier;
		if (!sbmsg_duplicate_was_found(check))
			passed = lappend(passed, check);
	}
}

/*
 * Records the ids for the message that was sent under this number, and sets "duplicate_of" in each
 * check.  It waits for open transactions that have recorded an id that is not among the
 * reservations.
 */
void
sbmsg_duplicates_check(Store *store, List *checks, int64 own_number, List *reservations)
{
	decide(store, checks, own_number, reservations);
}

/* Sets "duplicate_of" in each check as a send would, but records nothing and never waits. */
void
sbmsg_duplicates_dry_run(Store *store, List *checks)
{
	decide(store, checks, DRY_RUN_NUMBER, NIL);
}

/* Has an open transaction recorded one of the ids, so that checking them would wait for it? */
bool
sbmsg_duplicates_would_wait(Store *store, List *checks)
{
	ListCell *cell;

	foreach(cell, checks)
	{
		const DuplicateCheck *check = lfirst(cell);

		if (sbmsg_accepted_id_is_contested(store, check->entity, check->message_id))
			return true;
	}
	return false;
}
