/*
 * http.h
 *		The administration client's HTTP connection.
 */
#ifndef SBMSG_GATEWAY_HTTP_H
#define SBMSG_GATEWAY_HTTP_H

#include "net/peer.h"

extern void http_serve(Peer *peer);

#endif
