/*
 * producer.h
 *		A link on which a client sends to a queue or topic.
 */
#ifndef SBMSG_GATEWAY_PRODUCER_H
#define SBMSG_GATEWAY_PRODUCER_H

#include "amqp/link.h"

extern const LinkKind producer_kind;

/* One without an address, on which each message names its own destination. */
extern const LinkKind relay_kind;

#endif
