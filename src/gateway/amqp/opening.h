/*
 * opening.h
 *		Answering a client's open: the capabilities that it asks for, and its client id.
 */
#ifndef SBMSG_GATEWAY_OPENING_H
#define SBMSG_GATEWAY_OPENING_H

#include "amqp/connection.h"

/* Leads, now or later, to transport_open() or connection_close(). */
extern void opening_begin(Connection *connection, const Frame *open);

/* Frees the connection's client id, if it holds or awaits one. */
extern void opening_end(Connection *connection);

/* The connection that listens is new, so every client id has to be claimed again. */
extern void openings_restart(void);

#endif
