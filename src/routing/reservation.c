/*
 * reservation.c
 *		Message ids that a send takes ahead of its messages, to avoid deadlocks.
 *
 * Recording an id waits for an open transaction that has recorded the same one.
 * Two batches with the same ids in opposite orders would each wait for the other,
 * and their messages cannot be sorted, since they must arrive as they were given.
 * So a send that needs several ids first records them all, in an order that is
 * the same for everybody, and then hands them out as its messages come by.
 *
 * It may reserve too much: a message that is dropped as a duplicate never comes
 * to the entities further on.  What is left over is freed when the send ends.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "compat.h"
#include "order.h"
#include "routing/reservation.h"
#include "storage/accepted_id.h"

typedef struct Reservation
{
	const Entity *entity;
	const text *message_id;
	int64 number;	/* of the message that has the id recorded, or is expected to */
	bool is_unused; /* we have recorded the id, and no message has come for it yet */
} Reservation;

static int
compare_ids(const void *left, const void *right)
{
	const Reservation *a = lfirst((const ListCell *) left);
	const Reservation *b = lfirst((const ListCell *) right);
	int a_length = (int) VARSIZE_ANY_EXHDR(a->message_id);
	int b_length = (int) VARSIZE_ANY_EXHDR(b->message_id);

	if (a->entity->id != b->entity->id)
		return sbmsg_compare_int64(&a->entity->id, &b->entity->id);
	if (a_length != b_length)
		return a_length - b_length;
	return memcmp(VARDATA_ANY(a->message_id), VARDATA_ANY(b->message_id), a_length);
}

static int
compare_ids_and_numbers(const ListCell *left, const ListCell *right)
{
	const Reservation *a = lfirst(left);
	const Reservation *b = lfirst(right);
	int order = compare_ids(left, right);

	return order != 0 ? order : sbmsg_compare_int64(&a->number, &b->number);
}

/*
 * Notes that the message with this number may need the id, which is copied.  Returns the longer
 * list.
 */
List *
sbmsg_reservations_add(List *wanted, const Entity *entity, const text *message_id, int64 number)
{
	Reservation *reservation = palloc(sizeof(Reservation));

	*reservation = (Reservation){entity, DatumGetTextPCopy(PointerGetDatum(message_id)), number};
	return lappend(wanted, reservation);
}

/*
 * Records each wanted id for the first message that wants it, waiting for others
 * as need be.  Returns the list that the remaining functions take.
 */
List *
sbmsg_reservations_take(Store *store, List *wanted)
{
	List *taken = NIL;
	ListCell *cell;

	list_sort(wanted, compare_ids_and_numbers);
	foreach(cell, wanted)
	{
		Reservation *reservation = lfirst(cell);
		int64 earlier;

		CHECK_FOR_INTERRUPTS();
		if (taken != NIL && compare_ids(list_last_cell(taken), cell) == 0)
			continue;
		earlier = sbmsg_accepted_id_record(store, reservation->entity, reservation->message_id,
										   reservation->number);
		reservation->is_unused = earlier == NO_EARLIER_MESSAGE;
		if (!reservation->is_unused)
			reservation->number = earlier;
		taken = lappend(taken, reservation);
	}
	list_free(wanted);
	return taken;
}

static Reservation *
find(List *taken, const Entity *entity, const text *message_id)
{
	Reservation sought = {entity, message_id};
	ListCell key = {.ptr_value = &sought};
	const ListCell *found;

	if (taken == NIL)
		return NULL;
	found = bsearch(&key, list_head(taken), list_length(taken), sizeof(ListCell), compare_ids);
	return found != NULL ? lfirst(found) : NULL;
}

/* As sbmsg_accepted_id_lookup(), but an id that is only reserved counts as free. */
int64
sbmsg_reservations_lookup(Store *store, List *taken, const Entity *entity, const text *message_id)
{
	const Reservation *reservation = find(taken, entity, message_id);

	if (reservation == NULL)
		return sbmsg_accepted_id_lookup(store, entity, message_id);
	return reservation->is_unused ? NO_EARLIER_MESSAGE : reservation->number;
}

/* As sbmsg_accepted_id_record(), but it never waits for an id that is among those taken. */
int64
sbmsg_reservations_record(Store *store, List *taken, const Entity *entity, const text *message_id,
						  int64 number)
{
	Reservation *reservation = find(taken, entity, message_id);

	if (reservation == NULL)
		return sbmsg_accepted_id_record(store, entity, message_id, number);
	if (!reservation->is_unused)
		return reservation->number;

	/* The message that we expected has not come this far, so a later one has the id. */
	if (reservation->number != number)
		sbmsg_accepted_id_hand_over(store, entity, message_id, reservation->number, number);
	reservation->number = number;
	reservation->is_unused = false;
	return NO_EARLIER_MESSAGE;
}

/* Frees the ids that no message has come for. */
void
sbmsg_reservations_release(Store *store, List *taken)
{
	ListCell *cell;

	foreach(cell, taken)
	{
		const Reservation *reservation = lfirst(cell);

		if (reservation->is_unused)
			sbmsg_accepted_id_forget(store, reservation->entity, reservation->message_id,
									 reservation->number);
	}
}
