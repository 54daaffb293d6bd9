/*
 * session.c
 *		A session of AMQP: its begin and end, its window, and which link a frame
 *		is for.
 */
#include "transport/delivery.h"
#include "transport/endpoint.h"
#include "transport/output.h"
#include "transport/session.h"
#include "transport/spacer.h"

/* The client is told again of our window after this many frames, long before it could close. */
#define WINDOW_RENEWAL (1U << 24)

/*
 * A client may use its number again as soon as it has detached or ended, while
 * ours is taken until we have answered.  So the two cannot always be the same.
 */
uint32_t
unused_number(GHashTable *used, uint32_t preferred)
{
	uint32_t number = 0;

	if (!g_hash_table_contains(used, GUINT_TO_POINTER(preferred)))
		return preferred;
	while (g_hash_table_contains(used, GUINT_TO_POINTER(number)))
		number++;
	return number;
}

bool
session_begin(Transport *transport, const Frame *frame, Failure *failure)
{
	uint32_t channel = unused_number(transport->sessions, frame->channel);
	Session *session;
	GByteArray *out;

	if (frame->channel > MAX_CHANNEL || channel > MAX_CHANNEL)
		return failure_set(failure, FAILURE_FRAMING, "A channel's number may be at most %d.",
						   MAX_CHANNEL);

	session = g_new0(Session, 1);
	session->transport = transport;
	session->channel = channel;
	session->by_client_handle = g_hash_table_new(NULL, NULL);
	session->handles = g_hash_table_new(NULL, NULL);
	session->unsettled_by_id = g_hash_table_new(NULL, NULL);
	session->next_incoming_id = frame_number(frame, BEGIN_NEXT_OUTGOING_ID);
	session->client_window = frame_number(frame, BEGIN_INCOMING_WINDOW);
	g_hash_table_insert(transport->sessions, GUINT_TO_POINTER(channel), session);
	g_hash_table_insert(transport->by_client_channel, GUINT_TO_POINTER(frame->channel), session);

	out = output_begin(transport, session->channel, PERFORMATIVE_BEGIN);
	amqp_put_integer(out, AMQP_USHORT, frame->channel);
	amqp_put_integer(out, AMQP_UINT, session->next_outgoing_id);
	amqp_put_integer(out, AMQP_UINT, WIDE_WINDOW);
	amqp_put_integer(out, AMQP_UINT, WIDE_WINDOW);
	amqp_put_integer(out, AMQP_UINT, MAX_HANDLE);
	output_finish(transport, (Bytes){0});
	return true;
}

void
session_free(Session *session)
{
	Transport *transport = session->transport;

	while (session->endpoints.length > 0)
		endpoint_free(g_queue_peek_head(&session->endpoints));
	g_assert(session->ready.length == 0 && session->unsettled.length == 0);
	queue_leave(&transport->backed_up, &session->in_backed_up);
	g_hash_table_remove(transport->sessions, GUINT_TO_POINTER(session->channel));
	g_hash_table_unref(session->by_client_handle);
	g_hash_table_unref(session->handles);
	g_hash_table_unref(session->unsettled_by_id);
	g_free(session);
}

void
session_end_if_done(Session *session)
{
	if (!session->client_has_ended || session->endpoints.length > 0)
		return;
	output_begin(session->transport, session->channel, PERFORMATIVE_END);
	output_finish(session->transport, (Bytes){0});
	session_free(session);
}

static void
take_end(Session *session, const Frame *frame)
{
	g_hash_table_remove(session->transport->by_client_channel, GUINT_TO_POINTER(frame->channel));
	for (GList *node = session->endpoints.head, *next; node != NULL; node = next)
	{
		Endpoint *endpoint = node->data;

		next = node->next;
		endpoint_stop(endpoint);
		if (!endpoint->client_has_left)
			endpoint_take_leave(endpoint, NULL);
	}

	/*
	 * This is set last, or the last endpoint to be released would free the session under the loop.
	 */
	session->client_has_ended = true;
	session_end_if_done(session);
}

/*
 * The client counts its window from the last frame that it has seen, so those on their way use it
 * up.
 */
static void
take_window(Session *session, const Frame *frame)
{
	int32_t on_their_way =
		(int32_t) (session->next_outgoing_id - frame_number(frame, FLOW_NEXT_INCOMING_ID));
	int64_t window = (int64_t) frame_number(frame, FLOW_INCOMING_WINDOW) - MAX(on_their_way, 0);

	session->client_window = MAX(window, 0);
}

static Endpoint *
find_endpoint(const Session *session, const Frame *frame, int handle_field, Failure *failure)
{
	uint32_t handle = frame_number(frame, handle_field);
	Endpoint *endpoint = g_hash_table_lookup(session->by_client_handle, GUINT_TO_POINTER(handle));

	if (endpoint == NULL)
		failure_set(failure, FAILURE_FRAMING, "A frame names the handle %u, which has no link.",
					handle);
	return endpoint;
}

static void
tell_of_open_window(const Session *session)
{
	for (const GList *node = session->endpoints.head; node != NULL; node = node->next)
	{
		Endpoint *endpoint = node->data;

		if (endpoint->owner != NULL && !endpoint->client_sends)
			session->transport->handler->progressed(endpoint);
	}
}

static bool
take_flow(Session *session, const Frame *frame, Failure *failure)
{
	bool was_shut = session_room(session) == 0;
	Endpoint *endpoint = NULL;

	if (frame_has(frame, FLOW_HANDLE) &&
		(endpoint = find_endpoint(session, frame, FLOW_HANDLE, failure)) == NULL)
		return false;
	take_window(session, frame);
	if (endpoint != NULL)
		endpoint_take_flow(endpoint, frame);
	else if (frame_flag(frame, FLOW_ECHO))
		output_flow(session, NULL, false);
	deliveries_send(session);
	if (was_shut && session_room(session) > 0)
		tell_of_open_window(session);
	return true;
}

static bool
take_attach(Session *session, const Frame *frame, Failure *failure)
{
	uint32_t handle = frame_number(frame, ATTACH_HANDLE);

	if (handle > MAX_HANDLE ||
		g_hash_table_contains(session->by_client_handle, GUINT_TO_POINTER(handle)))
		return failure_set(failure, FAILURE_FRAMING, "A link's handle is in use, or too large.");
	if (!spacer_take_attach(session, frame))
		endpoint_take_attach(session, frame);
	return true;
}

bool
session_take_frame(Session *session, const Frame *frame, Failure *failure)
{
	Endpoint *endpoint;

	switch (frame->kind)
	{
		case PERFORMATIVE_ATTACH:
			return take_attach(session, frame, failure);
		case PERFORMATIVE_FLOW:
			return take_flow(session, frame, failure);
		case PERFORMATIVE_TRANSFER:
			if (++session->next_incoming_id % WINDOW_RENEWAL == 0)
				output_flow(session, NULL, false);
			endpoint = find_endpoint(session, frame, TRANSFER_HANDLE, failure);
			return endpoint != NULL && endpoint_take_transfer(endpoint, frame, failure);
		case PERFORMATIVE_DISPOSITION:
			return deliveries_take_disposition(session, frame, failure);
		case PERFORMATIVE_DETACH:
			endpoint = find_endpoint(session, frame, DETACH_HANDLE, failure);
			if (endpoint == NULL)
				return false;
			endpoint_take_leave(endpoint, frame);

			/* If that was the spacer, messages may have been waiting for its credit. */
			deliveries_send(session);
			return true;
		case PERFORMATIVE_END:
			take_end(session, frame);
			return true;
		default:
			g_assert_not_reached();
	}
}
