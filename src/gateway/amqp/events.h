/*
 * events.h
 *		Acting on what Proton makes of the client's frames.
 */
#ifndef SBMSG_GATEWAY_EVENTS_H
#define SBMSG_GATEWAY_EVENTS_H

#include "amqp/connection.h"

extern void events_handle(Connection *connection);

#endif
