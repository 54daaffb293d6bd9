/*
 * serve.h
 *		The life of an AMQP connection: its input, its turns and its end.
 */
#ifndef SBMSG_GATEWAY_SERVE_H
#define SBMSG_GATEWAY_SERVE_H

#include "amqp/credentials.h"
#include "net/peer.h"

/* A SaslSequel. */
extern void amqp_serve(Peer *peer, Credentials *credentials);

#endif
