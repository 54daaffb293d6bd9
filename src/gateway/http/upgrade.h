/*
 * upgrade.h
 *		The handshake that turns an HTTP connection into a WebSocket for AMQP.
 */
#ifndef SBMSG_GATEWAY_HTTP_UPGRADE_H
#define SBMSG_GATEWAY_HTTP_UPGRADE_H

#include "http/connection.h"

/*
 * The route for requests that ask for a WebSocket.  The function takes over each peer that has
 * become one.
 */
extern const HttpRoute *upgrade_route(void (*serve_amqp)(Peer *peer));

#endif
