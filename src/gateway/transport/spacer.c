/*
 * spacer.c
 *		Keeping the JavaScript SDK's unsettled deliveries from having consecutive ids.
 *
 * Its AMQP library, rhea, reports the settlements of one tick together.  If the
 * first two are of consecutive delivery ids, it gives both the outcome of the
 * first.  So a message that a handler abandons just after another was completed
 * is completed too, and lost.  Nothing on the wire shows that this happened.
 *
 * Ids cannot be skipped, since rhea insists on the next one.  So we attach a link
 * of our own to the session, which the SDK accepts and ignores, and use up an id
 * on it with an empty message whenever two unsettled deliveries would be
 * neighbours.  Other programs that use rhea would be shown these as messages, so
 * they get none.
 */
#include "transport/endpoint.h"
#include "transport/output.h"
#include "transport/spacer.h"
#include "wire/sections.h"

#define SPACER_NAME "sbmsg-spacer"
#define SENDER_SETTLE_SETTLED 1

/* Other programs that use rhea would be shown the spacers as messages, so they get none. */
void
spacer_start(Session *session)
{
	GByteArray *out;

	if (g_strcmp0(session->transport->product, "MSJSClient") != 0 || session->spacer != NULL)
		return;
	session->spacer = endpoint_new(session, 0);
	session->spacer->is_attached = true;

	out = output_begin(session->transport, session->channel, PERFORMATIVE_ATTACH);
	amqp_put_string(out, SPACER_NAME);
	amqp_put_integer(out, AMQP_UINT, session->spacer->handle);
	amqp_put_integer(out, AMQP_BOOLEAN, false); /* we are the sender */
	amqp_put_integer(out, AMQP_UBYTE, SENDER_SETTLE_SETTLED);
	amqp_put_null(out); /* rcv-settle-mode */
	endpoint_put_terminus(out, true, (Bytes){0}, (Bytes){0});
	endpoint_put_terminus(out, false, (Bytes){0}, (Bytes){0});
	amqp_put_null(out); /* unsettled */
	amqp_put_null(out); /* incomplete-unsettled */
	amqp_put_integer(out, AMQP_UINT, 0);
	output_finish(session->transport, (Bytes){0});
}

/* The spacer gets its name when the client has answered. */
bool
spacer_take_attach(Session *session, const Frame *frame)
{
	Endpoint *spacer = session->spacer;

	if (spacer == NULL || spacer->name != NULL || !frame_flag(frame, ATTACH_IS_RECEIVER) ||
		!bytes_spell(frame->fields[ATTACH_NAME].content, SPACER_NAME))
		return false;
	spacer->name = g_strdup(SPACER_NAME);
	spacer->client_handle = frame_number(frame, ATTACH_HANDLE);
	g_hash_table_insert(session->by_client_handle, GUINT_TO_POINTER(spacer->client_handle), spacer);
	return true;
}

bool
spacer_must_precede(const Delivery *delivery)
{
	const Session *session = delivery->endpoint->session;

	return session->spacer != NULL && delivery->owner != NULL && !delivery->has_begun &&
		   g_hash_table_contains(session->unsettled_by_id,
								 GUINT_TO_POINTER(session->next_delivery_id - 1));
}

GByteArray *
spacer_message(void)
{
	GByteArray *message = g_byte_array_new();

	amqp_put_descriptor(message, SECTION_VALUE);
	amqp_put_null(message);
	return message;
}
