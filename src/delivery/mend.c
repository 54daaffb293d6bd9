/*
 * mend.c
 *		Purging messages, and sending dead letters round again.
 *
 * Both take what is there when they begin, and skip a row that somebody else is changing, so they
 * never wait for traffic.
 */
#include "postgres.h"

#include "utils/datum.h"
#include "utils/memutils.h"

#include "auth/caller.h"
#include "delivery/mend.h"
#include "message/browse.h"
#include "message/dead_letter_reason.h"
#include "order.h"
#include "routing/admission.h"
#include "routing/carry_out.h"
#include "routing/route.h"
#include "session/ticket.h"
#include "shmem/transaction.h"
#include "storage/finished.h"
#include "storage/message.h"

/* Purges or redrives one row, which is in that state.  Returns false if it has left it. */
typedef bool (*MendRow)(Store *store, const Entity *entity, const Message *row, MessageState state,
						const Entity *destination);

static bool
is_selected(const Selection *selection, const Message *message, MessageState state)
{
	const text *reason = message->failures.dead_letter_reason;

	return (selection->states & (1 << state)) != 0 && message->enqueued_at < selection->before &&
		   (selection->reason == NULL ||
			(reason != NULL && datum_image_eq(PointerGetDatum(reason),
											  PointerGetDatum(selection->reason), false, -1))) &&
		   (selection->numbers == NULL ||
			bsearch(&message->sequence_number, selection->numbers, selection->number_count,
					sizeof(int64), sbmsg_compare_int64) != NULL);
}

/* Returns how many of the selected rows "mend" has taken. */
static int64
mend_selected(Store *store, const Selection *selection, MendRow mend, const Entity *destination)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "sbmsg mend", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller;
	Browser browser = {store, selection->source, 0, selection->session_id};
	int64 last_number = PG_INT64_MAX;
	int64 mended = 0;
	const Message *row;
	MessageStatus status;

	if (selection->numbers != NULL && selection->number_count > 0)
	{
		browser.from_number = selection->numbers[0];
		last_number = selection->numbers[selection->number_count - 1];
	}
	sbmsg_browse_open(&browser, sbmsg_store_latest_snapshot());
	caller = MemoryContextSwitchTo(scratch);
	while (mended < selection->max_messages &&
		   (row = sbmsg_browse_next(&browser, &status)) != NULL &&
		   row->sequence_number <= last_number)
	{
		/*
		 * Whoever ends a lapsed session lock must write each message that was leased under it, and
		 * would have to wait for us.  So such a message counts as locked until that is done.
		 */
		MessageState state = row->lease.session_lock != 0 ? MESSAGE_LOCKED : status.state;

		if (is_selected(selection, row, state) &&
			mend(store, selection->source.entity, row, state, destination))
			mended++;
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	sbmsg_browse_close(&browser);
	MemoryContextDelete(scratch);
	return mended;
}

static bool
purge_one(Store *store, const Entity *entity, const Message *row, MessageState state,
		  const Entity *unused)
{
	if (!sbmsg_message_finish(store, entity, row, OUTCOME_PURGED, sbmsg_caller_role(),
							  ON_CONFLICT_SKIP))
		return false;

	/*
	 * The session's ticket may wait for this message's retry delay, which holds nothing back now.
	 */
	if (sbmsg_message_is_in_session(row) && state == MESSAGE_SCHEDULED)
		sbmsg_ticket_insert((Session){store, entity, sbmsg_message_session_id(row)}, NEVER);
	return true;
}

/* Deletes the selected messages, and returns how many.  The caller has checked the rights. */
int64
sbmsg_mend_purge(Store *store, const Selection *selection)
{
	/* Sessions may be left empty, and this calls the worker, which deletes their tickets. */
	if (sbmsg_address_has_sessions(selection->source))
		sbmsg_pending_note_reconfigured(selection->source.entity->id);
	return mend_selected(store, selection, purge_one, NULL);
}

/* Would any copy end up where a receiver can have it? */
static bool
delivers_alive(const Route *route)
{
	ListCell *cell;

	foreach(cell, route->deliveries)
	{
		const Delivery *delivery = lfirst(cell);

		/*
		 * A copy that is dead-lettered on the way has lost its mark.  One that is scheduled in a
		 * topic has yet to meet the rules, which may match nothing.
		 */
		if (delivery->copy.failures.was_redriven && delivery->copy.step->entity->kind != KIND_TOPIC)
			return true;
	}
	return false;
}

/*
 * Sends one dead letter round again.  Its own entity takes it back whatever its status or size,
 * since the message never left it.
 *
 * A dead letter is safe where it lies, and a redrive must not cost it that.  Yet its time to live
 * may end before we even commit, and it may wait in a forwarding source for a drain that would drop
 * it.  So its copies are marked, and are dead-lettered again wherever another message would be
 * deleted unreceived.
 */
static bool
redrive_one(Store *store, const Entity *entity, const Message *row, MessageState state,
			const Entity *destination)
{
	Message message = *row;
	Route route;
	Copy copy;

	message.scheduled_at = NEVER;
	message.hop_count = 0;
	sbmsg_plan_resume(&route, &copy, store, entity, &message);
	sbmsg_dead_letter_reason_clear(&copy.content, &copy.failures, &copy.size);
	copy.failures.was_redriven = route.ignores_duplicates = true;

	if (destination == NULL || destination == entity)
		sbmsg_route_onward(&route, copy);
	else if (copy.size <= destination->max_message_bytes &&
			 sbmsg_admission_decide(&route, destination, &copy) == ADMITTED)
		sbmsg_route_enter(&route, destination, copy);

	return delivers_alive(&route) &&
		   sbmsg_carry_out_move(&route, entity, row, ON_CONFLICT_SKIP) == MOVE_DONE;
}

/*
 * Sends the selected dead letters to the destination, or back to their own entity if that is NULL,
 * and returns how many have moved.  The caller has checked the rights.
 */
int64
sbmsg_mend_redrive(Store *store, const Selection *selection, const Entity *destination)
{
	Assert(selection->source.subqueue != SUBQUEUE_MAIN);
	return mend_selected(store, selection, redrive_one, destination);
}
