/*
 * service.h
 *		Service Bus's REST messaging, as a route of the HTTP server.
 */
#ifndef SBMSG_GATEWAY_REST_SERVICE_H
#define SBMSG_GATEWAY_REST_SERVICE_H

#include "http/connection.h"

extern const HttpRoute rest_route;

#endif
