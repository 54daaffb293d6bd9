/*
 * duplicates.c
 *		Duplicate detection along a planned route.
 *
 * It is no part of planning, since a plan may be given up, and an id recorded
 * for it would shut out a message that was never stored.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "routing/duplicates.h"
#include "routing/reservation.h"

/* Stands for the number of a message that is not being sent. */
#define REHEARSAL_NUMBER (-1)

static bool
has_twin(List *passed, const DuplicateCheck *check)
{
	ListCell *cell;

	foreach(cell, passed)
	{
		const DuplicateCheck *other = lfirst(cell);

		if (other->entity == check->entity &&
			datum_image_eq(PointerGetDatum(other->message_id), PointerGetDatum(check->message_id), false, -1))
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

		if (sbmsg_duplicate_was_found(check->previous))
			earlier = check->previous->duplicate_of;
		else if (own_number == REHEARSAL_NUMBER)
		{
			earlier = sbmsg_accepted_id_lookup(store, check->entity, check->message_id);
			if (earlier == NO_EARLIER_MESSAGE && !check->is_return && has_twin(passed, check))
				earlier = own_number;
		}
		else
		{
			earlier = sbmsg_reservations_record(store, reservations, check->entity, check->message_id, own_number);
			if (earlier == own_number && (check->is_return || !has_twin(passed, check)))
				earlier = NO_EARLIER_MESSAGE;
		}

		if (check->is_generated && !sbmsg_duplicate_was_found(check->previous))
			earlier = NO_EARLIER_MESSAGE;
		check->duplicate_of = earlier;
		if (!sbmsg_duplicate_was_found(check))
			passed = lappend(passed, check);
	}
}

/* Records the ids, and shuts the gates at which they are duplicates. */
void
sbmsg_duplicates_check(Store *store, List *checks, int64 own_number, List *reservations)
{
	decide(store, checks, own_number, reservations);
}

void
sbmsg_duplicates_dry_run(Store *store, List *checks)
{
	decide(store, checks, REHEARSAL_NUMBER, NIL);
}

/* Lets those who must not wait for a sender, as the worker, put a move off. */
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
