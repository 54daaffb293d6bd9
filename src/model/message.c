/*
 * message.c
 *		One copy of a message, as its row describes it.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/datum.h"
#include "utils/fmgrprotos.h"

#include "model/message.h"

/*
 * Returns the number by which the ledger knows a message.  That is its sequence number, unless it
 * was scheduled in this queue: each activation draws a new number, and a receiver may activate a
 * message and then roll back, so only the number that it was sent under stays the same.
 */
int64
sbmsg_message_identity(const Entity *entity, const Message *message)
{
	bool activated_in_place =
		entity->kind == KIND_QUEUE && message->scheduled_at != NEVER && message->hop_count == 0;

	return activated_in_place ? message->enqueued_sequence_number : message->sequence_number;
}

/*
 * Returns the part of the content that a message's row must hold, since its shared body does not.
 * A row's own properties replace the shared ones, so having none takes an empty object.
 */
Content
sbmsg_message_own_content(const Message *message)
{
	const SharedContent *shared = &message->shared;
	Content own = message->content;

	/* We write past the executor, so the constraint "one_body" is not checked. */
	Assert(own.body != NULL || message->body_id != 0);
	if (message->body_id == 0)
		return own;
	own.body = NULL;
	if (shared->has_envelope)
		own.envelope = NULL;
	if (own.properties.values == shared->properties.values &&
		own.properties.types == shared->properties.types)
		own.properties = (Properties){0};
	else if (own.properties.values == NULL)
		own.properties.values = DatumGetJsonbP(DirectFunctionCall1(jsonb_build_object_noargs, 0));
	return own;
}

static void *
detoasted(void *value)
{
	return value ? pg_detoast_datum(value) : NULL;
}

/* Makes the text fields and properties readable.  The body and envelope stay as they are. */
void
sbmsg_message_detoast(Message *message)
{
	Content *content = &message->content;

	for (int field = 0; field < NUM_TEXT_FIELDS; field++)
		content->fields[field] = detoasted(content->fields[field]);
	content->properties.values = detoasted(content->properties.values);
	content->properties.types = detoasted(content->properties.types);
}

/* Returns a palloc'd, detoasted copy of the session id, which the message must have. */
text *
sbmsg_message_session_id(const Message *message)
{
	Assert(message->content.fields[FIELD_SESSION_ID] != NULL);
	return DatumGetTextPCopy(PointerGetDatum(message->content.fields[FIELD_SESSION_ID]));
}

/* Does the message have exactly this session id?  Either value may be toasted. */
bool
sbmsg_message_has_session_id(const Message *message, const text *session_id)
{
	const text *actual = message->content.fields[FIELD_SESSION_ID];

	return actual != NULL &&
		   datum_image_eq(PointerGetDatum(actual), PointerGetDatum(session_id), false, -1);
}
