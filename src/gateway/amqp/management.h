/*
 * management.h
 *		The operations of an entity's $management address.
 */
#ifndef SBMSG_GATEWAY_MANAGEMENT_H
#define SBMSG_GATEWAY_MANAGEMENT_H

#include "amqp/request.h"

/* The link on which the client sends its requests. */
extern const LinkKind management_kind;

#endif
