/*
 * connection.h
 *		A client's HTTP connection, and the routes that serve its requests.
 */
#ifndef SBMSG_GATEWAY_HTTP_CONNECTION_H
#define SBMSG_GATEWAY_HTTP_CONNECTION_H

#include "http/request.h"
#include "net/peer.h"

typedef struct HttpConnection HttpConnection;

typedef struct HttpRoute
{
	/* Sees a request before its body.  NULL claims every request. */
	bool (*claims)(const HttpRequest *request);

	/* A request that lacks an Authorization header is then refused before its body is read. */
	bool needs_token;

	size_t max_body_size;

	/*
	 * Takes the whole request over.  It must lead to one call of http_respond()
	 * or http_take_over(), at once or after any time.  The connection's next
	 * request waits for that.
	 */
	void (*serve)(HttpConnection *connection, HttpRequest *request);

	/* Words a refusal of a request that it has claimed, by calling http_respond() at once. */
	void (*refuse)(HttpConnection *connection, int status, const char *reason);
} HttpRoute;

typedef struct HttpResponse
{
	int status;
	const char *content_type; /* NULL if there is no body */
	Bytes body;
	const char *const *headers; /* any others, as names and values in turn, and then NULL */

	/* The request had a good token.  Otherwise the connection ends with this response. */
	bool is_authenticated;
} HttpResponse;

/*
 * Each request goes to the first route that claims it, and the last must claim
 * all.  The list ends with NULL, and is not copied.  Logs why it fails.
 */
extern bool http_start(const HttpRoute *const *routes);

/* Takes over a peer that has sent something. */
extern void http_serve(Peer *peer);

/* Copies the response.  The route must not use the connection afterwards. */
extern void http_respond(HttpConnection *connection, const HttpResponse *response);

/*
 * A route that responds later must ask for this call, which comes instead if
 * the client leaves first.  The connection is then gone.
 */
extern void http_on_abandon(HttpConnection *connection, void (*abandon)(void *context),
							void *context);

/*
 * Ends HTTP without a response, and frees the connection.  The caller must give the peer a handler.
 */
extern Peer *http_take_over(HttpConnection *connection);

extern const Peer *http_peer(const HttpConnection *connection);

#endif
