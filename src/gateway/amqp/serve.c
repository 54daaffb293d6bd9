/*
 * serve.c
 *		The life of an AMQP connection: its input, its turns and its end.
 */
#include "amqp/cbs.h"
#include "amqp/events.h"
#include "amqp/opening.h"
#include "amqp/request.h"
#include "amqp/serve.h"

/* A client with this much in hand, or unread, is not read from. */
#define MAX_WORK_SIZE (8 * MIB)
#define MAX_REQUESTS 8
#define MAX_UNWRITTEN (8 * MIB)
#define MAX_UNWRITTEN_IF_RESTRICTED (64 * KIB)

/*
 * A client may always have this much input in hand, so that others' large messages hold up no login
 * or renewal.
 */
#define ASSURED_INPUT (32 * KIB)

/* Enough for many tokens, and it bounds all that a stranger can make us keep. */
#define MAX_STRANGER_INPUT (128 * KIB)

/* A small frame can cost much, so after this long the other clients get their turn. */
#define READING_TIME (10 * G_TIME_SPAN_MILLISECOND)

/* Clients are asked to be heard twice as often as this. */
#define IDLE_TIMEOUT_MS 240000
#define MIN_HEARTBEAT_MS 50

static int64_t
now_in_milliseconds(void)
{
	return g_get_monotonic_time() / G_TIME_SPAN_MILLISECOND;
}

/*
 * Messages that wait for credit or for the window do not count, since only reading can bring those.
 */
static size_t
unread_by_client(const Connection *connection)
{
	const Transport *transport = connection->transport;

	return connection_unwritten(connection) +
		   (transport->backed_up.length > 0 ? transport->queued_size : 0);
}

static bool
is_overloaded(const Connection *connection)
{
	bool is_restricted = peer_is_stranger(connection->peer) || !budget_has_output_room();
	size_t unwritten_limit = is_restricted ? MAX_UNWRITTEN_IF_RESTRICTED : MAX_UNWRITTEN;

	return connection->work_size >= MAX_WORK_SIZE || connection->requests >= MAX_REQUESTS ||
		   unread_by_client(connection) >= unwritten_limit ||
		   evtimer_pending(connection->rest, NULL) || account_awaits_input(connection->account) ||
		   (connection->transport->client_has_opened && !connection->transport->is_open);
}

/*
 * Only a transfer takes memory.  Other frames are read regardless, since they may be what frees
 * some.
 */
static bool
has_room_for(Connection *connection, const Frame *frame)
{
	if (frame->kind != PERFORMATIVE_TRANSFER ||
		connection->partial_size + connection->work_size + frame->size <= ASSURED_INPUT)
		return true;
	connection_update_account(connection);
	return account_ask(connection->account,
					   connection->partial_size > 0 ? NEED_REST_OF_INPUT : NEED_INPUT);
}

static bool
take_frame(Connection *connection, const Frame *frame, Failure *failure)
{
	if (peer_is_stranger(connection->peer))
	{
		connection->stranger_input += frame->size;
		if (connection->stranger_input > MAX_STRANGER_INPUT)
			return failure_set(failure, FAILURE_LIMIT_EXCEEDED,
							   "Too much was sent without authenticating.");
	}
	if (!transport_take_frame(connection->transport, frame, failure))
		return false;
	if (frame->kind == PERFORMATIVE_OPEN)
		connection->dialect = dialect_of_product(connection->transport->product);
	return events_check_counts(connection, failure);
}

static void
on_readable(void *state)
{
	Connection *connection = state;
	struct evbuffer *input = peer_input(connection->peer);
	int64_t rest_at = g_get_monotonic_time() + READING_TIME;

	connection->heard_at = now_in_milliseconds();
	while (!connection->is_closing && !is_overloaded(connection))
	{
		Frame frame;
		Failure failure;
		FrameStatus status = frame_peek(input, FRAME_AMQP, &frame, &failure);

		if (status == FRAME_INCOMPLETE ||
			(status == FRAME_WHOLE && !has_room_for(connection, &frame)))
			break;
		if (status == FRAME_BAD || !take_frame(connection, &frame, &failure))
		{
			connection_close(connection, &failure);
			break;
		}
		evbuffer_drain(input, frame.size);
		connection->input_total += frame.size;
		if (connection->transport->client_has_closed)
			connection_close(connection, NULL);
		if (g_get_monotonic_time() > rest_at)
			timer_set(connection->rest, 0);
	}
	peer_pause(connection->peer, connection->is_closing || is_overloaded(connection));
	connection_wake(connection);
}

/* Lets go of the client and of the transport.  The links' jobs run on. */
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
	opening_end(connection);
	g_clear_pointer(&connection->transport, transport_free);
	event_del(connection->heartbeat);
	connection->peer = NULL;
	connection_update_account(connection);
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
	Connection *connection = state;

	/* A client that takes its output is alive, though we may not be reading it meanwhile. */
	if (connection->transport->backed_up.length > 0)
		connection->heard_at = now_in_milliseconds();
	transport_resume(connection->transport);
	links_wake_held_back(connection);
	connection_wake(connection);
}

static void
on_stop(void *state)
{
	Failure failure;

	failure_set(&failure, FAILURE_FORCED, "The gateway is stopping.");
	connection_close(state, &failure);
}

/* Says the last word, whatever the links still have to say. */
static void
hang_up(Connection *connection)
{
	Peer *peer = connection->peer;

	transport_close(connection->transport, connection->error);
	part(connection);
	peer_close(peer);
}

/* A client that has asked for heartbeats hears from us twice as often. */
static void
keep_alive(Connection *connection, int64_t now)
{
	Transport *transport = connection->transport;
	int64_t interval = MAX(transport->client_idle_timeout / 2, MIN_HEARTBEAT_MS);
	int64_t next = connection->heard_at + IDLE_TIMEOUT_MS;

	if (transport->output_total != connection->output_noted || connection_unwritten(connection) > 0)
		connection->spoke_at = now;
	if (transport->client_idle_timeout > 0 && transport->is_open)
	{
		if (now >= connection->spoke_at + interval)
		{
			transport_send_heartbeat(transport);
			connection->spoke_at = now;
		}
		next = MIN(next, connection->spoke_at + interval);
	}
	connection->output_noted = transport->output_total;
	timer_set(connection->heartbeat, next - now);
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
	int64_t now = now_in_milliseconds();
	bool is_silent;
	Failure failure;

	if (account_awaits_input(connection->account))
		connection->heard_at = now;
	is_silent = now >= connection->heard_at + IDLE_TIMEOUT_MS;
	if (is_silent)
	{
		failure_set(&failure, FAILURE_LIMIT_EXCEEDED, "The client was silent for %d seconds.",
					IDLE_TIMEOUT_MS / 1000);
		connection_close(connection, &failure);
	}
	if (is_silent || (connection->is_closing && connection->links.length == 0))
	{
		hang_up(connection);
		return;
	}
	if (connection->transport->must_resume)
	{
		transport_resume(connection->transport);
		links_wake_held_back(connection);
	}
	transport_flush(connection->transport);
	keep_alive(connection, now);
	peer_pause(connection->peer, connection->is_closing || is_overloaded(connection));
}

static void
free_connection(Connection *connection)
{
	event_free(connection->turn);
	event_free(connection->rest);
	event_free(connection->heartbeat);
	event_free(connection->token_expiry);
	account_close(connection->account);
	g_clear_pointer(&connection->transactions, g_hash_table_unref);
	g_free(connection->error);
	credentials_free(connection->credentials);
	g_free(connection);
}

static void
take_turn(evutil_socket_t socket, short what, void *argument)
{
	Connection *connection = argument;

	if (connection->is_closing)
		end_links(connection);
	links_take_turns(connection);
	connection_update_account(connection);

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

/* The room is taken up here and now, or everybody in line would be woken for it. */
static void
on_room(void *state)
{
	Connection *connection = state;

	if (connection->peer == NULL)
		return;
	if (evbuffer_get_length(peer_input(connection->peer)) > 0)
		on_readable(connection);
	links_wake_held_back(connection);
	links_take_turns(connection);
}

static uint64_t
bytes_moved(void *state)
{
	const Connection *connection = state;

	return connection->input_total + connection->transport->output_total -
		   connection_unwritten(connection);
}

static void
on_evicted(void *connection)
{
	Failure failure;

	failure_set(&failure, FAILURE_BUSY,
				"The gateway is short of memory, and this connection has stalled.");
	connection_close(connection, &failure);
	hang_up(connection);
}

void
amqp_serve(Peer *peer, Credentials *credentials)
{
	static const PeerHandler handler = {on_readable, on_flushed, on_stop, on_ended};
	static const AccountHandler account_handler = {on_room, bytes_moved, on_evicted};
	Connection *connection = g_new0(Connection, 1);

	connection->account = account_open(&account_handler, connection);
	connection->transport =
		transport_new(peer_output(peer), IDLE_TIMEOUT_MS / 2, &link_events, connection);
	connection->heard_at = now_in_milliseconds();
	connection->peer = peer;
	connection->credentials = credentials;
	connection->turn = event_new(event_loop, -1, 0, take_turn, connection);
	connection->rest = evtimer_new(event_loop, take_turn, connection);
	connection->heartbeat = evtimer_new(event_loop, take_turn, connection);
	connection->token_expiry = evtimer_new(event_loop, on_token_expiry, connection);

	evbuffer_drain(peer_input(peer), PROTOCOL_HEADER_SIZE);
	peer_set_handler(peer, &handler, connection);
	connection_wake(connection);
}
