/*
 * transport.c
 *		The connection: its open and close, and which session a frame is for.
 */
#include "base/program.h"
#include "transport/delivery.h"
#include "transport/output.h"
#include "transport/session.h"

/* By the standard, every client takes frames of this size. */
#define MIN_FRAME_SIZE 512

Transport *
transport_new(struct evbuffer *output, uint32_t idle_timeout, const TransportHandler *handler,
			  void *owner)
{
	Transport *transport = g_new0(Transport, 1);

	transport->handler = handler;
	transport->owner = owner;
	transport->output = output;
	transport->frame = g_byte_array_new();
	transport->idle_timeout = idle_timeout;
	transport->max_frame_size = MIN_FRAME_SIZE;
	transport->by_client_channel = g_hash_table_new(NULL, NULL);
	transport->sessions = g_hash_table_new(NULL, NULL);
	output_add(transport, (Bytes){(const uint8_t *) AMQP_PROTOCOL_HEADER, PROTOCOL_HEADER_SIZE});
	return transport;
}

void
transport_free(Transport *transport)
{
	g_list_free_full(g_hash_table_get_values(transport->sessions), (GDestroyNotify) session_free);
	g_assert(transport->link_count == 0 && transport->queued_size == 0);
	g_hash_table_unref(transport->by_client_channel);
	g_hash_table_unref(transport->sessions);
	g_byte_array_unref(transport->frame);
	g_free(transport->product);
	g_free(transport->container_id);
	g_free(transport);
}

static GByteArray *
begin_open(Transport *transport)
{
	GByteArray *out = output_begin(transport, 0, PERFORMATIVE_OPEN);

	amqp_put_string(out, PROGRAM_NAME);
	amqp_put_null(out); /* hostname */
	amqp_put_integer(out, AMQP_UINT, MAX_FRAME_SIZE);
	amqp_put_integer(out, AMQP_USHORT, MAX_CHANNEL);
	amqp_put_integer(out, AMQP_UINT, transport->idle_timeout);
	transport->is_open = true;
	return out;
}

void
transport_open(Transport *transport, Bytes capabilities)
{
	GByteArray *out = begin_open(transport);

	if (capabilities.size > 0)
	{
		amqp_put_null(out); /* outgoing-locales */
		amqp_put_null(out); /* incoming-locales */
		amqp_put_raw(out, capabilities);
	}
	output_finish(transport, (Bytes){0});
}

/* A close must follow an open.  This one tells the client to wait for the close and its error. */
static void
open_to_refuse(Transport *transport)
{
	GByteArray *out = begin_open(transport);
	size_t properties;

	for (int field = OPEN_IDLE_TIMEOUT + 1; field < OPEN_PROPERTIES; field++)
		amqp_put_null(out);
	properties = amqp_open(out, AMQP_MAP);
	amqp_put_symbol(out, "amqp:connection-establishment-failed");
	amqp_put_integer(out, AMQP_BOOLEAN, true);
	amqp_close(out, properties);
	output_finish(transport, (Bytes){0});
}

static bool
take_open(Transport *transport, const Frame *frame, Failure *failure)
{
	uint32_t size = frame_has(frame, OPEN_MAX_FRAME_SIZE) ? frame_number(frame, OPEN_MAX_FRAME_SIZE)
														  : UINT32_MAX;
	AmqpValue product = amqp_lookup(&frame->fields[OPEN_PROPERTIES], "product");

	if (size < MIN_FRAME_SIZE)
		return failure_set(failure, FAILURE_FRAMING, "A client must take frames of %d bytes.",
						   MIN_FRAME_SIZE);
	transport->max_frame_size = MIN(size, MAX_FRAME_SIZE);
	transport->client_idle_timeout = frame_number(frame, OPEN_IDLE_TIMEOUT);
	transport->product = amqp_text(&product);
	transport->container_id = amqp_text(&frame->fields[OPEN_CONTAINER_ID]);
	transport->client_has_opened = true;
	if (transport->handler->opened != NULL)
		transport->handler->opened(transport->owner, frame);
	else
		transport_open(transport, (Bytes){0});
	return true;
}

bool
transport_take_frame(Transport *transport, const Frame *frame, Failure *failure)
{
	Session *session =
		g_hash_table_lookup(transport->by_client_channel, GUINT_TO_POINTER(frame->channel));

	if (frame->kind == PERFORMATIVE_NONE)
		return true;
	if ((frame->kind == PERFORMATIVE_OPEN) == transport->is_open)
		return failure_set(failure, FAILURE_FRAMING,
						   "A connection must be opened first, and only once.");

	switch (frame->kind)
	{
		case PERFORMATIVE_OPEN:
			return take_open(transport, frame, failure);
		case PERFORMATIVE_CLOSE:
			transport->client_has_closed = true;
			return true;
		case PERFORMATIVE_BEGIN:
			if (session != NULL || frame_has(frame, BEGIN_REMOTE_CHANNEL))
				return failure_set(failure, FAILURE_FRAMING, "A session was begun twice.");
			return session_begin(transport, frame, failure);
		default:
			/*
			 * The Python SDK detaches its links after it has ended their session, which leaves
			 * nothing to do.
			 */
			if (session == NULL && frame->kind == PERFORMATIVE_DETACH)
				return true;
			if (session == NULL)
				return failure_set(failure, FAILURE_FRAMING,
								   "A frame came on a channel that has no session.");
			return session_take_frame(session, frame, failure);
	}
}

void
transport_resume(Transport *transport)
{
	transport->must_resume = false;
	if (transport->reservations > 0)
		return;

	/* A session that has to wait again goes to the back, so that each gets its turn. */
	transport->is_resuming = true;
	for (unsigned left = transport->backed_up.length; left > 0 && !output_is_full(transport);
		 left--)
	{
		Session *session = g_queue_peek_head(&transport->backed_up);

		queue_leave(&transport->backed_up, &session->in_backed_up);
		deliveries_send(session);
	}
	transport->is_resuming = false;
}

void
transport_send_heartbeat(Transport *transport)
{
	static const uint8_t empty_frame[FRAME_HEADER_SIZE] = {0, 0, 0, FRAME_HEADER_SIZE,
														   FRAME_HEADER_SIZE / 4};

	output_add(transport, (Bytes){empty_frame, sizeof(empty_frame)});
}

void
transport_close(Transport *transport, const Failure *failure)
{
	if (!transport->is_open)
		open_to_refuse(transport);
	output_begin(transport, 0, PERFORMATIVE_CLOSE);
	output_put_error(transport, failure);
	output_finish(transport, (Bytes){0});
}
