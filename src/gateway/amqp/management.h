/*
 * management.h
 *		The operations of an entity's $management address.
 */
#ifndef SBMSG_GATEWAY_MANAGEMENT_H
#define SBMSG_GATEWAY_MANAGEMENT_H

#include "amqp/request.h"

extern void management_serve(Request *request);

#endif
