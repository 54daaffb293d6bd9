/*
 * message.c
 *		One copy of a message, as its row describes it.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/datum.h"

#include "model/message.h"

const char *const sbmsg_message_state_names[NUM_MESSAGE_STATES] = {
	[MESSAGE_ACTIVE] = "active",
	[MESSAGE_LOCKED] = "locked",
	[MESSAGE_SCHEDULED] = "scheduled",
	[MESSAGE_DEFERRED] = "deferred"};

MessageState
sbmsg_message_state(const Message *message, TimestampTz now)
{
	if (sbmsg_message_is_locked(message, now))
		return MESSAGE_LOCKED;
	if (message->deferred)
		return MESSAGE_DEFERRED;
	if (sbmsg_message_subqueue(message) == SUBQUEUE_SCHEDULED ||
		(message->available_at != NEVER && message->available_at > now))
		return MESSAGE_SCHEDULED;
	return MESSAGE_ACTIVE;
}

/*
 * A number that stays with a message even if a receiver activates it, which
 * renumbers it, and then rolls back.
 */
int64
sbmsg_message_identity(const Entity *entity, const Message *message)
{
	bool activated_in_place = entity->kind == KIND_QUEUE && message->scheduled_at != NEVER && message->hop_count == 0;

	return activated_in_place ? message->enqueued_sequence_number : message->sequence_number;
}

static void *
detoasted(void *value)
{
	return value ? pg_detoast_datum(value) : NULL;
}

/* Makes the fields and properties readable; the body and envelope are left. */
void
sbmsg_message_detoast(Message *message)
{
	Content *content = &message->content;

	for (int field = 0; field < NUM_TEXT_FIELDS; field++)
		content->fields[field] = detoasted(content->fields[field]);
	content->properties.values = detoasted(content->properties.values);
	content->properties.types = detoasted(content->properties.types);
}

/* A readable copy. */
text *
sbmsg_message_session_id(const Message *message)
{
	return DatumGetTextPCopy(PointerGetDatum(message->content.fields[FIELD_SESSION_ID]));
}

bool
sbmsg_message_has_session_id(const Message *message, const text *session_id)
{
	const text *actual = message->content.fields[FIELD_SESSION_ID];

	return actual != NULL && datum_image_eq(PointerGetDatum(actual), PointerGetDatum(session_id), false, -1);
}
