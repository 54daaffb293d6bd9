/*
 * server.h
 *		The listening sockets.
 */
#ifndef SBMSG_GATEWAY_SERVER_H
#define SBMSG_GATEWAY_SERVER_H

#include "net/peer.h"

/* Reads the address and the certificate from the settings.  Each logs why it fails. */
extern bool server_configure(void);
extern bool server_start(PeerServer serve);
extern void server_stop(void);

#endif
