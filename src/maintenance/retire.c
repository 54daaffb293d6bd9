/*
 * retire.c
 *		Dead-lettering and expiry of stored messages.
 *
 * Each move takes the row as it was read, and the message as it should be from now on.  It returns
 * false if another transaction got to the row first.
 */
#include "postgres.h"

#include "maintenance/retire.h"
#include "message/dead_letter_reason.h"
#include "message/lease.h"
#include "routing/carry_out.h"
#include "routing/route.h"
#include "stats/counts.h"
#include "storage/body.h"
#include "storage/finished.h"
#include "storage/message.h"

/*
 * Returns why a message may never be delivered again, once it is not locked, or RETIRE_NOT.
 *
 * Azure expires a deferred message only when somebody asks for it.  We make no such exception,
 * since forgotten ones would fill the quota.
 */
Retirement
sbmsg_retire_cause(const Entity *entity, const Message *message, TimestampTz now)
{
	if (sbmsg_message_subqueue(message) != SUBQUEUE_MAIN)
		return RETIRE_NOT;
	if (message->delivery_count >= entity->max_delivery_count)
		return RETIRE_EXHAUSTED;
	return message->expires_at <= now ? RETIRE_EXPIRED : RETIRE_NOT;
}

static bool
count_if_done(bool is_done, const Entity *entity, Counter total)
{
	if (is_done)
		sbmsg_counts_add(entity->id, total, 1);
	return is_done;
}

/*
 * Moves a message of a main subqueue to its dead-letter queue, with a reason and description that
 * may be NULL.  If the entity forwards dead letters, it goes straight on where it can, and is
 * otherwise left for the drain.
 */
bool
sbmsg_retire_to_dead_letters(Store *store, const Entity *entity, const Message *old,
							 Message changed, const char *reason, const char *description,
							 OnConflict on_conflict)
{
	Assert(sbmsg_message_subqueue(old) == SUBQUEUE_MAIN);
	sbmsg_body_load(store, &changed);
	sbmsg_message_detoast(&changed);
	sbmsg_dead_letter_reason_set(&changed.content, &changed.failures, &changed.size, reason,
								 description);

	if (entity->forward_dead_letters_to != NULL)
	{
		Route route;
		Copy copy;

		sbmsg_plan_resume(&route, &copy, store, entity, &changed);
		if (sbmsg_route_forward_dead_letter(&route, copy))
		{
			MoveResult result = sbmsg_carry_out_move(&route, entity, old, on_conflict);

			if (result != MOVE_WOULD_WAIT)
				return count_if_done(result == MOVE_DONE, entity, TOTAL_DEAD_LETTERED);
		}
	}

	sbmsg_lease_clear(&changed);
	changed.deferred = changed.has_session = false;
	changed.mailbox = MailboxOf(entity->id, SUBQUEUE_DEAD);
	return count_if_done(sbmsg_message_update(store, entity, old, &changed, on_conflict), entity,
						 TOTAL_DEAD_LETTERED);
}

static bool
delete_expired(Store *store, const Entity *entity, const Message *old, const Message *changed,
			   OnConflict on_conflict)
{
	if (!sbmsg_message_discard(store, entity, old, on_conflict))
		return false;
	sbmsg_finished_record(store, entity, changed, OUTCOME_EXPIRED, InvalidOid);
	return true;
}

/*
 * Dead-letters or deletes a message, for a cause that sbmsg_retire_cause() gave.  One that was
 * redriven is never deleted, since it was safe as a dead letter.
 */
bool
sbmsg_retire_message(Store *store, const Entity *entity, const Message *old, Message changed,
					 Retirement retirement, OnConflict on_conflict)
{
	Assert(retirement != RETIRE_NOT);
	if (retirement == RETIRE_EXHAUSTED)
		return sbmsg_retire_to_dead_letters(
			store, entity, old, changed, "MaxDeliveryCountExceeded",
			psprintf("Message could not be consumed after %d delivery attempts.",
					 entity->max_delivery_count),
			on_conflict);
	return count_if_done(entity->dead_letter_on_expiry || changed.failures.was_redriven
							 ? sbmsg_retire_to_dead_letters(
								   store, entity, old, changed, "TTLExpiredException",
								   "The message expired and was dead lettered.", on_conflict)
							 : delete_expired(store, entity, old, &changed, on_conflict),
						 entity, TOTAL_EXPIRED);
}
