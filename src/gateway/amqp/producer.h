/*
 * producer.h
 *		A link on which a client sends to a queue or topic.
 */
#ifndef SBMSG_GATEWAY_PRODUCER_H
#define SBMSG_GATEWAY_PRODUCER_H

#include "amqp/link.h"

extern const LinkKind producer_kind;

#endif
