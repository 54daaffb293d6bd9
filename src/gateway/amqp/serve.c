/*
 * serve.c
 *		The life of an AMQP connection: its input, its turns and its end.
 *
 * Proton gets one frame at a time, and its events are handled before the next.
 */
#include "amqp/cbs.h"
#include "amqp/events.h"
#include "amqp/request.h"
#include "amqp/serve.h"

/* A client with this much in hand, or unread, is not read from. */
#define MAX_WORK_SIZE (8 * MIB)
#define MAX_UNWRITTEN (8 * MIB)
#define MAX_UNWRITTEN_FOR_STRANGER (64 * KIB)

/* Enough for many tokens, and it bounds all that a stranger can make Proton keep. */
#define MAX_STRANGER_INPUT (128 * KIB)

/* A small frame can cost much, so after this long the other clients get their turn. */
#define READING_TIME (10 * G_TIME_SPAN_MILLISECOND)

#define IDLE_TIMEOUT_MS 240000
#define MIN_HEARTBEAT_MS 50

static bool
is_overloaded(const Connection *connection)
{
	size_t unwritten_limit = peer_is_stranger(connection->peer) ? MAX_UNWRITTEN_FOR_STRANGER : MAX_UNWRITTEN;

	return connection->work_size >= MAX_WORK_SIZE || connection_unwritten(connection) >= unwritten_limit ||
		   evtimer_pending(connection->rest, NULL);
}

static bool
admit(Connection *connection, const Frame *frame, Failure *failure)
{
	if (peer_is_stranger(connection->peer))
	{
		connection->stranger_input += frame->bytes.size;
		if (connection->stranger_input > MAX_STRANGER_INPUT)
			return failure_set(failure, FAILURE_LIMIT_EXCEEDED, "Too much was sent without authenticating.");
	}
	return dialogue_admit(&connection->dialogue, frame, failure);
}

/* Proton would keep a copy of a disposition's state for each delivery in its range, so it is not shown that. */
static void
take_frame(Connection *connection, const Frame *frame)
{
	if (frame->kind == PERFORMATIVE_DISPOSITION && frame_has(frame, DISPOSITION_STATE))
	{
		const uint8_t *start = frame->performative.content.data;
		const uint8_t *state = amqp_field(&frame->performative, DISPOSITION_STATE).encoded.data;

		connection_feed_made(connection, frame->channel, frame->kind, (Bytes){start, state - start});
	}
	else
		connection_feed(connection, frame->bytes);
	connection->frame = frame;
	events_handle(connection);
	connection->frame = NULL;
}

static void
on_readable(void *state)
{
	Connection *connection = state;
	struct evbuffer *input = peer_input(connection->peer);
	int64_t rest_at = g_get_monotonic_time() + READING_TIME;

	while (!connection->is_closing && !is_overloaded(connection) && !pn_connection_driver_read_closed(&connection->driver))
	{
		Frame frame;
		Failure failure;
		FrameStatus status = frame_peek(input, FRAME_AMQP, &frame, &failure);

		if (status == FRAME_INCOMPLETE)
			break;
		if (status == FRAME_BAD || !admit(connection, &frame, &failure))
		{
			connection_close(connection, &failure);
			break;
		}
		take_frame(connection, &frame);
		evbuffer_drain(input, frame.bytes.size);
		if (g_get_monotonic_time() > rest_at)
			timer_set(connection->rest, 0);
	}
	peer_pause(connection->peer, connection->is_closing || is_overloaded(connection));
	connection_wake(connection);
}

/* Lets go of the client and of Proton.  The links' jobs run on. */
static void
part(Connection *connection)
{
	bool has_crashed = !connection->is_closing;

	connection->is_closing = true;
	for (const GList *node = connection->links.head; node != NULL; node = node->next)
	{
		Link *link = node->data;

		link->client_has_crashed = has_crashed;
		link_sever(link);
	}
	pn_connection_driver_destroy(&connection->driver);
	event_del(connection->heartbeat);
	connection->peer = NULL;
	connection_wake(connection);
}

static void
on_ended(void *state)
{
	part(state);
}

static void
on_flushed(void *state)
{
	links_wake_held_back(state);
	connection_wake(state);
}

static void
on_stop(void *state)
{
	Failure failure;

	failure_set(&failure, FAILURE_FORCED, "The gateway is stopping.");
	connection_close(state, &failure);
}

static void
keep_alive(Connection *connection)
{
	int64_t now = g_get_monotonic_time() / 1000;
	int64_t next = pn_transport_tick(connection->driver.transport, now);

	if (next != 0)
		timer_set(connection->heartbeat, MAX(next - now, MIN_HEARTBEAT_MS));
}

static void
end_links(Connection *connection)
{
	for (const GList *node = connection->links.head; node != NULL; node = node->next)
	{
		Link *link = node->data;

		/* Replies are still owed while requests are unfinished. */
		if (link->kind != &reply_kind || connection->work_size == 0)
			link_end(link, NULL);
	}
}

static void
speak(Connection *connection)
{
	Peer *peer = connection->peer;
	pn_condition_t *error = pn_transport_condition(connection->driver.transport);

	if (connection->is_closing && connection->links.length == 0)
		pn_connection_close(connection->driver.connection);
	keep_alive(connection);
	connection_write(connection);

	/* Proton would wait for the client's open before it sent a close. */
	if (connection->is_closing && (pn_connection_state(connection->driver.connection) & PN_REMOTE_UNINIT))
		pn_connection_driver_write_close(&connection->driver);

	if (!pn_connection_driver_write_closed(&connection->driver))
	{
		peer_pause(peer, connection->is_closing || is_overloaded(connection));
		if (pn_connection_driver_has_event(&connection->driver))
			connection_wake(connection);
		return;
	}
	if (pn_condition_is_set(error))
		log_line("%s: closing the connection: %s", peer_name(peer), pn_condition_get_description(error));
	part(connection);
	peer_close(peer);
}

static void
free_connection(Connection *connection)
{
	event_free(connection->turn);
	event_free(connection->rest);
	event_free(connection->heartbeat);
	event_free(connection->token_expiry);
	dialogue_clear(&connection->dialogue);
	credentials_free(connection->credentials);
	g_free(connection);
}

static void
take_turn(evutil_socket_t socket, short what, void *argument)
{
	Connection *connection = argument;

	if (connection->peer != NULL)
		events_handle(connection);
	if (connection->is_closing)
		end_links(connection);
	links_take_turns(connection);

	if (connection->peer != NULL)
		speak(connection);
	else if (connection->links.length == 0)
		free_connection(connection);
}

static void
on_token_expiry(evutil_socket_t socket, short what, void *argument)
{
	cbs_expire_tokens(argument);
}

void
amqp_serve(Peer *peer, Credentials *credentials)
{
	static const PeerHandler handler = {on_readable, on_flushed, on_stop, on_ended};
	Connection *connection = g_new0(Connection, 1);

	if (pn_connection_driver_init(&connection->driver, NULL, NULL) != 0)
		g_error("out of memory");
	pn_connection_set_container(connection->driver.connection, PROGRAM_NAME);
	pn_transport_set_max_frame(connection->driver.transport, MAX_FRAME_SIZE);
	pn_transport_set_idle_timeout(connection->driver.transport, IDLE_TIMEOUT_MS);

	connection->peer = peer;
	connection->credentials = credentials;
	connection->turn = event_new(event_loop, -1, 0, take_turn, connection);
	connection->rest = evtimer_new(event_loop, take_turn, connection);
	connection->heartbeat = evtimer_new(event_loop, take_turn, connection);
	connection->token_expiry = evtimer_new(event_loop, on_token_expiry, connection);
	events_handle(connection);

	connection_feed(connection, (Bytes){(const uint8_t *) AMQP_PROTOCOL_HEADER, PROTOCOL_HEADER_SIZE});
	evbuffer_drain(peer_input(peer), PROTOCOL_HEADER_SIZE);
	peer_set_handler(peer, &handler, connection);
	connection_wake(connection);
}
