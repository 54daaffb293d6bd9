/*
 * http.c
 *		The administration client's HTTP connection.
 *
 * Nothing is read from the time that a request is complete until its response
 * has been written, so a connection holds at most one of each.
 */
#include "admin/atom.h"
#include "admin/http.h"
#include "admin/service.h"

typedef struct Connection
{
	Peer *peer;
	Strand *strand;
	HttpReader *reader;
	Exchange *exchange; /* the request being served */
	bool is_responding;
	bool is_last_request;

	/* Each request brings its own token, and so has as long to arrive as a login. */
	struct event *deadline;
} Connection;

static void
connection_free(void *state)
{
	Connection *connection = state;

	if (connection->exchange != NULL)
		exchange_abandon(connection->exchange);
	event_free(connection->deadline);
	http_reader_free(connection->reader);
	strand_release(connection->strand);
	g_free(connection);
}

static void
connection_close(Connection *connection)
{
	peer_close(connection->peer);
	connection_free(connection);
}

static void
on_deadline(evutil_socket_t socket, short events, void *state)
{
	connection_close(state);
}

static void
restart_deadline(Connection *connection)
{
	timer_set(connection->deadline, (int64_t) settings.auth_timeout * 1000);
}

/* Takes the document over; there may be none.  This may end the connection. */
static void
respond(Connection *connection, int status, xmlDoc *document, bool is_head)
{
	struct evbuffer *output = peer_output(connection->peer);
	g_autofree char *body = document ? atom_text(document) : g_strdup("");

	evbuffer_add_printf(output, "HTTP/1.1 %d %s\r\nContent-Length: %zu\r\n", status, http_status_str(status), strlen(body));
	if (document != NULL)
		evbuffer_add_printf(output, "Content-Type: %s; charset=utf-8\r\n", status < 300 ? "application/atom+xml" : "application/xml");
	if (status == HTTP_STATUS_UNAUTHORIZED)
		evbuffer_add_printf(output, "WWW-Authenticate: SharedAccessSignature\r\n");
	if (connection->is_last_request)
		evbuffer_add_printf(output, "Connection: close\r\n\r\n");
	else
		evbuffer_add_printf(output, "Connection: keep-alive\r\nKeep-Alive: timeout=%d\r\n\r\n", settings.auth_timeout);
	if (!is_head)
		evbuffer_add(output, body, strlen(body));
	xmlFreeDoc(document);

	if (connection->is_last_request)
	{
		connection_close(connection);
		return;
	}
	connection->is_responding = true;
	restart_deadline(connection);
}

static void
on_answer(const Exchange *exchange, int status, xmlDoc *document, void *state)
{
	Connection *connection = state;

	/* One good token must not buy a connection for ever. */
	if (exchange->is_authenticated)
		peer_mark_authenticated(connection->peer);
	else
		connection->is_last_request = true;
	connection->exchange = NULL;
	respond(connection, status, document, exchange->request->method == HTTP_HEAD);
}

static void
serve(Connection *connection, HttpRequest *request)
{
	peer_pause(connection->peer, true);
	evtimer_del(connection->deadline);
	connection->is_last_request = !request->keep_alive;
	connection->exchange = exchange_new(request, connection->strand, on_answer, connection);
	service_begin(connection->exchange);
}

static void
refuse(Connection *connection, HttpRefusal refusal)
{
	connection->is_last_request = true;
	respond(connection, refusal.status, atom_error(refusal.status, refusal.reason), false);
}

static void
on_readable(void *state)
{
	Connection *connection = state;
	struct evbuffer *input = peer_input(connection->peer);
	size_t size;

	while ((size = evbuffer_get_length(input)) > 0)
	{
		Bytes rest = {evbuffer_pullup(input, -1), size};
		HttpProgress progress = http_reader_feed(connection->reader, &rest);

		evbuffer_drain(input, size - rest.size);
		switch (progress)
		{
			case HTTP_NEEDS_MORE:
				break;
			case HTTP_AWAITS_CONTINUE:
				evbuffer_add_printf(peer_output(connection->peer), "HTTP/1.1 100 Continue\r\n\r\n");
				break;
			case HTTP_COMPLETE:
				serve(connection, http_reader_take(connection->reader));
				return;
			case HTTP_REFUSED:
				refuse(connection, http_reader_refusal(connection->reader));
				return;
		}
	}
}

static void
on_flushed(void *state)
{
	Connection *connection = state;

	if (!connection->is_responding)
		return;
	connection->is_responding = false;
	restart_deadline(connection);
	peer_pause(connection->peer, false);
}

static void
on_stop(void *state)
{
	Connection *connection = state;

	connection->is_last_request = true;
	if (connection->exchange == NULL)
		connection_close(connection);
}

void
http_serve(Peer *peer)
{
	static const PeerHandler handler = {.readable = on_readable, .flushed = on_flushed, .stop = on_stop, .ended = connection_free};
	Connection *connection = g_new0(Connection, 1);

	connection->peer = peer;
	connection->strand = strand_new();
	connection->reader = http_reader_new();
	connection->deadline = evtimer_new(event_loop, on_deadline, connection);
	restart_deadline(connection);
	peer_set_handler(peer, &handler, connection);
}
