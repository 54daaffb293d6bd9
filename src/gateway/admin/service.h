/*
 * service.h
 *		Checking who asks, and choosing the operation.
 */
#ifndef SBMSG_GATEWAY_SERVICE_H
#define SBMSG_GATEWAY_SERVICE_H

#include "admin/exchange.h"

extern void service_begin(Exchange *exchange);

#endif
