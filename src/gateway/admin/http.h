/*
 * http.h
 *		The administration client's requests, as a route of the HTTP server.
 */
#ifndef SBMSG_GATEWAY_HTTP_H
#define SBMSG_GATEWAY_HTTP_H

#include "http/connection.h"

/* It claims every request, since any path may be an entity's. */
extern const HttpRoute admin_route;

/* Calls http_respond() with Service Bus's XML for an error, and logs a refused token. */
extern void admin_respond_with_error(HttpConnection *connection, int status, const char *detail,
									 bool is_authenticated);

#endif
