/*
 * upgrade.c
 *		The handshake that turns an HTTP connection into a WebSocket for AMQP.
 *
 * Any path will do, since the SDKs differ in theirs and JMS sends the user's.
 * The request has no token: the client logs in afterwards, as it does on TCP,
 * and is a stranger until then.  So the Origin of a browser's page is of no
 * account either.
 */
#include <openssl/sha.h>

#include "http/upgrade.h"

/* These are from RFC 6455. */
#define WEBSOCKET_VERSION "13"
#define KEY_SUFFIX "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
#define KEY_PATTERN "^[A-Za-z0-9+/]{22}==$"

static void (*amqp_server)(Peer *peer);

static bool
claims(const HttpRequest *request)
{
	return http_header_lists(request, HEADER_UPGRADE, "websocket");
}

static void
refuse(HttpConnection *connection, int status, const char *reason)
{
	static const char *const headers[] = {"Sec-WebSocket-Version", WEBSOCKET_VERSION, NULL};
	HttpResponse response = {.status = status,
							 .content_type = "text/plain",
							 .body = bytes_of_string(reason),
							 .headers = headers};

	http_respond(connection, &response);
}

/* A new string, spelt as the client spelt it; or NULL if it offered neither of AMQP's names. */
static char *
choose_subprotocol(const HttpRequest *request)
{
	const char *header = request->headers[HEADER_WEBSOCKET_PROTOCOL];
	g_auto(GStrv) offers = g_strsplit(header ? header : "", ",", -1);

	for (char **offer = offers; *offer != NULL; offer++)
	{
		g_strstrip(*offer);
		if (g_ascii_strcasecmp(*offer, "amqp") == 0 || g_ascii_strcasecmp(*offer, "AMQPWSB10") == 0)
			return g_strdup(*offer);
	}
	return NULL;
}

static void
switch_protocols(Peer *peer, const char *key, const char *subprotocol)
{
	g_autofree char *challenge = g_strconcat(key, KEY_SUFFIX, NULL);
	g_autofree char *answer = NULL;
	uint8_t digest[SHA_DIGEST_LENGTH];

	SHA1((const uint8_t *) challenge, strlen(challenge), digest);
	answer = g_base64_encode(digest, sizeof(digest));
	evbuffer_add_printf(
		peer_output(peer),
		"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
		"Sec-WebSocket-Accept: %s\r\n",
		answer);
	if (subprotocol != NULL)
		evbuffer_add_printf(peer_output(peer), "Sec-WebSocket-Protocol: %s\r\n", subprotocol);
	evbuffer_add_printf(peer_output(peer), "\r\n");
	peer_start_websocket(peer);
	amqp_server(peer);
}

static void
serve(HttpConnection *connection, HttpRequest *request)
{
	const char *key = request->headers[HEADER_WEBSOCKET_KEY];
	g_autofree char *subprotocol = choose_subprotocol(request);

	if (request->method != HTTP_GET || !http_header_lists(request, HEADER_CONNECTION, "upgrade") ||
		key == NULL || !g_regex_match_simple(KEY_PATTERN, key, 0, 0))
		refuse(connection, HTTP_STATUS_BAD_REQUEST, "the request is not a WebSocket handshake");
	else if (g_strcmp0(request->headers[HEADER_WEBSOCKET_VERSION], WEBSOCKET_VERSION) != 0)
		refuse(connection, HTTP_STATUS_UPGRADE_REQUIRED,
			   "the WebSocket version must be " WEBSOCKET_VERSION);
	else if (subprotocol == NULL && request->headers[HEADER_WEBSOCKET_PROTOCOL] != NULL)
		refuse(connection, HTTP_STATUS_BAD_REQUEST, "the subprotocol must be amqp or AMQPWSB10");
	else if (!peer_is_stranger(http_peer(connection)))
	{
		/*
		 * An earlier request's token has lifted the limits that must hold until an AMQP client logs
		 * in.
		 */
		refuse(connection, HTTP_STATUS_BAD_REQUEST,
			   "the handshake must be the first request of its connection");
	}
	else
		switch_protocols(http_take_over(connection), key, subprotocol);
	http_request_free(request);
}

const HttpRoute *
upgrade_route(void (*serve_amqp)(Peer *peer))
{
	static const HttpRoute route = {.claims = claims, .serve = serve, .refuse = refuse};

	amqp_server = serve_amqp;
	return &route;
}
