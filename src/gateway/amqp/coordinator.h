/*
 * coordinator.h
 *		A link on which a client begins and ends transactions.
 */
#ifndef SBMSG_GATEWAY_COORDINATOR_H
#define SBMSG_GATEWAY_COORDINATOR_H

#include "amqp/link.h"

extern const LinkKind coordinator_kind;

#endif
