/*
 * entities.h
 *		The operations on queues, topics and subscriptions.
 */
#ifndef SBMSG_GATEWAY_ENTITIES_H
#define SBMSG_GATEWAY_ENTITIES_H

#include "admin/exchange.h"

extern void entities_list(Exchange *exchange);
extern void entity_get(Exchange *exchange);
extern void entity_put(Exchange *exchange);
extern void entity_drop(Exchange *exchange);

#endif
