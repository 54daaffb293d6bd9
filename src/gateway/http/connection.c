/*
 * connection.c
 *		A client's HTTP connection, and the routes that serve its requests.
 *
 * libmicrohttpd parses requests and writes responses, but only on a socket.  It
 * cannot have the client's, since we learn that a client speaks HTTP only after
 * TLS is under way.  So it gets one end of a socket pair, and we relay between
 * the other end and the peer, which keeps its limits on strangers.
 *
 * While a route has a request, libmicrohttpd's connection is suspended.  It
 * reads the next request only when it has written the response, and we relay
 * only as fast as the client reads; so a connection holds little of either.
 */
#include <errno.h>
#include <unistd.h>

#include "http/connection.h"
#include "http/daemon.h"

#define MAX_HEAD_SIZE (16 * KIB)

/*
 * For each connection.  It holds a request's head, an index of its headers, and the head of the
 * response.
 */
#define PARSER_MEMORY (48 * KIB)

struct HttpConnection
{
	Peer *peer;
	evutil_socket_t near_end; /* of the socket pair */
	evutil_socket_t far_end;  /* libmicrohttpd's, which it may have closed already */
	struct event *can_read;
	struct event *can_write;

	/* Each request brings its own token, and so has as long to arrive as a login. */
	struct event *deadline;

	HttpRequest *request;	/* while it arrives */
	const HttpRoute *route; /* NULL until its head has arrived */
	bool is_too_large;
	bool is_last_request;

	/* While a route has the request. */
	struct MHD_Connection *suspended;
	void (*abandon)(void *context);
	void *abandon_context;

	/* From http_respond() until libmicrohttpd asks again. */
	struct MHD_Response *response;
	int status;
};

static HttpDaemon *parser;
static const HttpRoute *const *all_routes;

/* By far_end.  libmicrohttpd may outlast a connection of ours, so it is given no pointer to one. */
static GHashTable *connections;

static HttpConnection *
find_connection(struct MHD_Connection *mhd)
{
	evutil_socket_t far_end =
		MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;

	return g_hash_table_lookup(connections, &far_end);
}

static void
connection_free(void *state)
{
	HttpConnection *connection = state;

	if (connection->abandon != NULL)
		connection->abandon(connection->abandon_context);
	if (connection->suspended != NULL)
		http_daemon_resume(parser, connection->suspended);

	/* Once libmicrohttpd has closed its end, a newer connection may have that number. */
	if (g_hash_table_lookup(connections, &connection->far_end) == connection)
		g_hash_table_remove(connections, &connection->far_end);
	g_clear_pointer(&connection->request, http_request_free);
	g_clear_pointer(&connection->response, MHD_destroy_response);
	event_free(connection->deadline);
	event_free(connection->can_read);
	event_free(connection->can_write);
	close(connection->near_end);
	g_free(connection);
}

static void
connection_close(HttpConnection *connection)
{
	peer_close(connection->peer);
	connection_free(connection);
}

static void
on_deadline(evutil_socket_t socket, short what, void *state)
{
	connection_close(state);
}

static void
restart_deadline(HttpConnection *connection)
{
	timer_set(connection->deadline, (int64_t) settings.auth_timeout * 1000);
}

/* The relay */

static void
relay_input(void *state)
{
	HttpConnection *connection = state;
	struct evbuffer *input = peer_input(connection->peer);
	bool is_full;

	/* If libmicrohttpd has hung up, its last response may still wait to be read. */
	if (evbuffer_write(input, connection->near_end) < 0 && errno == EPIPE)
		evbuffer_drain(input, evbuffer_get_length(input));
	is_full = evbuffer_get_length(input) > 0;
	if (is_full)
		event_add(connection->can_write, NULL);
	peer_pause(connection->peer, is_full);
}

static void
on_can_write(evutil_socket_t socket, short what, void *state)
{
	relay_input(state);
}

/* Moves what the socket pair holds.  False if libmicrohttpd has hung up. */
static bool
relay_output(HttpConnection *connection)
{
	int size;

	do
		size = evbuffer_read(peer_output(connection->peer), connection->near_end, -1);
	while (size > 0);
	return size < 0 && errno == EAGAIN;
}

static void
on_can_read(evutil_socket_t socket, short what, void *state)
{
	HttpConnection *connection = state;

	if (!relay_output(connection))
		connection_close(connection);
	else if (evbuffer_get_length(peer_output(connection->peer)) == 0)
		event_add(connection->can_read, NULL);
}

static void
on_flushed(void *state)
{
	HttpConnection *connection = state;

	event_add(connection->can_read, NULL);
	if (connection->suspended == NULL)
		restart_deadline(connection);
}

static void
on_stop(void *state)
{
	HttpConnection *connection = state;

	/*
	 * libmicrohttpd finishes the response that it is writing, and then finds the end of its input.
	 */
	connection->is_last_request = true;
	if (connection->suspended == NULL)
		shutdown(connection->near_end, SHUT_WR);
}

/* Requests */

static void *
on_url(void *argument, const char *url, struct MHD_Connection *mhd)
{
	HttpConnection *connection = find_connection(mhd);

	if (connection != NULL)
	{
		g_clear_pointer(&connection->request, http_request_free);
		connection->request = http_request_new(url);
		connection->route = NULL;
	}
	return NULL;
}

typedef struct HeadReading
{
	HttpRequest *request;
	bool has_bad_header;
} HeadReading;

static enum MHD_Result
on_header(void *argument, enum MHD_ValueKind kind, const char *name, const char *value)
{
	HeadReading *reading = argument;

	if (!http_request_add_header(reading->request, name, value ? value : ""))
		reading->has_bad_header = true;
	return MHD_YES;
}

static void
suspend(HttpConnection *connection, struct MHD_Connection *mhd)
{
	MHD_suspend_connection(mhd);
	connection->suspended = mhd;
	evtimer_del(connection->deadline);
}

static void
refuse(HttpConnection *connection, struct MHD_Connection *mhd, int status, const char *reason)
{
	suspend(connection, mhd);
	connection->route->refuse(connection, status, reason);
	g_assert(connection->response != NULL);
}

static void
refuse_body(HttpConnection *connection, struct MHD_Connection *mhd)
{
	g_autofree char *reason =
		g_strdup_printf("the body is larger than %zu KiB", connection->route->max_body_size / KIB);

	refuse(connection, mhd, HTTP_STATUS_PAYLOAD_TOO_LARGE, reason);
}

/*
 * If the end of a body is in doubt, a proxy and we could disagree on where the next request begins.
 */
static bool
read_length(const HttpRequest *request, guint64 *length)
{
	const char *declared = request->headers[HEADER_CONTENT_LENGTH];
	const char *encoding = request->headers[HEADER_TRANSFER_ENCODING];

	*length = 0;
	if (encoding != NULL)
		return declared == NULL && g_ascii_strcasecmp(encoding, "chunked") == 0;
	return declared == NULL ||
		   g_ascii_string_to_unsigned(declared, 10, 0, G_MAXUINT64, length, NULL);
}

static void
read_head(HttpConnection *connection, struct MHD_Connection *mhd, const char *method)
{
	HttpRequest *request = connection->request;
	HeadReading reading = {request, false};
	const HttpRoute *const *route = all_routes;
	guint64 length;

	http_request_set_method(request, method);
	MHD_get_connection_values(mhd, MHD_HEADER_KIND, on_header, &reading);
	while ((*route)->claims != NULL && !(*route)->claims(request))
		route++;
	connection->route = *route;

	if (MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)->header_size >
		MAX_HEAD_SIZE)
		refuse(connection, mhd, HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE,
			   "the URL and headers are larger than 16 KiB");
	else if (reading.has_bad_header)
		refuse(connection, mhd, HTTP_STATUS_BAD_REQUEST, "a header is malformed, or given twice");
	else if (!read_length(request, &length))
		refuse(connection, mhd, HTTP_STATUS_BAD_REQUEST, "the length of the body is unclear");
	else if ((*route)->needs_token && request->headers[HEADER_AUTHORIZATION] == NULL)
		refuse(connection, mhd, HTTP_STATUS_UNAUTHORIZED,
			   "the request has no shared access signature in its Authorization header");
	else if (length > (*route)->max_body_size)
		refuse_body(connection, mhd);
}

/*
 * libmicrohttpd cannot respond in the middle of a body.  So chunks beyond the
 * limit are dropped until the last has come, or the deadline.
 */
static void
read_body(HttpConnection *connection, const char *piece, size_t size)
{
	GByteArray *body = connection->request->body;

	if (size > connection->route->max_body_size - body->len)
		connection->is_too_large = true;
	else
		g_byte_array_append(body, (const uint8_t *) piece, size);
}

static enum MHD_Result
queue_response(HttpConnection *connection, struct MHD_Connection *mhd)
{
	g_autofree char *keep_alive = g_strdup_printf("timeout=%d", settings.auth_timeout);
	enum MHD_Result result;

	if (connection->is_last_request)
		MHD_add_response_header(connection->response, "Connection", "close");
	else
		MHD_add_response_header(connection->response, "Keep-Alive", keep_alive);
	result = MHD_queue_response(mhd, connection->status, connection->response);
	g_clear_pointer(&connection->response, MHD_destroy_response);
	return result;
}

/* Called for the head, for each piece of the body, for its end, and again after each suspension. */
static enum MHD_Result
on_request(void *argument, struct MHD_Connection *mhd, const char *path, const char *method,
		   const char *version, const char *piece, size_t *size, void **state)
{
	HttpConnection *connection = find_connection(mhd);

	if (connection == NULL)
		return MHD_NO;
	if (connection->response != NULL)
		return queue_response(connection, mhd);

	g_assert(connection->request != NULL);
	if (connection->route == NULL)
		read_head(connection, mhd, method);
	else if (*size > 0)
	{
		read_body(connection, piece, *size);
		*size = 0;
	}
	else if (connection->is_too_large)
		refuse_body(connection, mhd);
	else
	{
		suspend(connection, mhd);
		connection->route->serve(connection, g_steal_pointer(&connection->request));
	}
	return MHD_YES;
}

void
http_respond(HttpConnection *connection, const HttpResponse *response)
{
	g_assert(connection->suspended != NULL);
	connection->status = response->status;
	connection->response = MHD_create_response_from_buffer(
		response->body.size, (void *) response->body.data, MHD_RESPMEM_MUST_COPY);
	if (connection->response == NULL)
		g_error("out of memory");
	if (response->content_type != NULL)
		MHD_add_response_header(connection->response, "Content-Type", response->content_type);
	for (const char *const *header = response->headers; header != NULL && *header != NULL;
		 header += 2)
		MHD_add_response_header(connection->response, header[0], header[1]);

	/* One good token must not buy a connection for ever. */
	if (response->is_authenticated)
		peer_mark_authenticated(connection->peer);
	else
		connection->is_last_request = true;
	connection->abandon = NULL;
	restart_deadline(connection);
	http_daemon_resume(parser, g_steal_pointer(&connection->suspended));
}

void
http_on_abandon(HttpConnection *connection, void (*abandon)(void *context), void *context)
{
	g_assert(connection->suspended != NULL);
	connection->abandon = abandon;
	connection->abandon_context = context;
}

Peer *
http_take_over(HttpConnection *connection)
{
	Peer *peer = connection->peer;

	/* The response to an earlier request may still be on its way. */
	relay_output(connection);
	connection->abandon = NULL;
	connection_free(connection);
	peer_pause(peer, false);
	return peer;
}

const Peer *
http_peer(const HttpConnection *connection)
{
	return connection->peer;
}

void
http_serve(Peer *peer)
{
	static const PeerHandler handler = {
		.readable = relay_input, .flushed = on_flushed, .stop = on_stop, .ended = connection_free};
	char first = (char) *evbuffer_pullup(peer_input(peer), 1);
	HttpConnection *connection;
	evutil_socket_t ends[2];

	/*
	 * libmicrohttpd waits for a whole line, which a client that has mistaken the port for TLS would
	 * never send.
	 */
	if (!g_ascii_isalpha(first) && !g_ascii_isspace(first))
	{
		evbuffer_add_printf(peer_output(peer),
							"HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\n");
		peer_close(peer);
		return;
	}
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0)
	{
		log_line("%s: could not serve HTTP: %s", peer_name(peer), g_strerror(errno));
		peer_close(peer);
		return;
	}

	connection = g_new0(HttpConnection, 1);
	connection->peer = peer;
	connection->near_end = ends[0];
	connection->far_end = ends[1];
	connection->can_read = event_new(event_loop, ends[0], EV_READ, on_can_read, connection);
	connection->can_write = event_new(event_loop, ends[0], EV_WRITE, on_can_write, connection);
	connection->deadline = evtimer_new(event_loop, on_deadline, connection);
	g_hash_table_replace(connections, &connection->far_end, connection);
	event_add(connection->can_read, NULL);
	restart_deadline(connection);
	peer_set_handler(peer, &handler, connection);
	if (!http_daemon_add(parser, connection->far_end))
		connection_close(connection);
}

bool
http_start(const HttpRoute *const *routes)
{
	/* The limit on connections is net/server.c's to keep. */
	const struct MHD_OptionItem options[] = {
		{MHD_OPTION_CONNECTION_LIMIT, INT_MAX, NULL},
		{MHD_OPTION_CONNECTION_MEMORY_LIMIT, PARSER_MEMORY, NULL},
		{MHD_OPTION_URI_LOG_CALLBACK, (intptr_t) on_url, NULL},
		{MHD_OPTION_END, 0, NULL},
	};

	all_routes = routes;
	connections = g_hash_table_new(g_int_hash, g_int_equal);
	parser = http_daemon_new(on_request, options);
	return parser != NULL;
}
