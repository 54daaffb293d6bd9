/*
 * sasl.h
 *		The exchange that precedes AMQP proper.
 */
#ifndef SBMSG_GATEWAY_SASL_H
#define SBMSG_GATEWAY_SASL_H

#include "amqp/credentials.h"
#include "net/peer.h"

/* Takes over the peer, whose input begins with AMQP's protocol header, and the credentials. */
typedef void (*SaslSequel)(Peer *peer, Credentials *credentials);

extern void sasl_negotiate(Peer *peer, SaslSequel sequel);

#endif
