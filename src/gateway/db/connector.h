/*
 * connector.h
 *		Connecting to the database without stalling the event loop.
 */
#ifndef SBMSG_GATEWAY_CONNECTOR_H
#define SBMSG_GATEWAY_CONNECTOR_H

#include <stdbool.h>

#include <libpq-fe.h>

typedef struct Connector Connector;

/*
 * Called from the event loop.  It takes over the connection, which may be bad
 * or NULL.  A refusal, unless it is NULL, describes a failure that waiting will not mend,
 * such as a wrong password; it is told from an absent server only until the first success.
 */
typedef void (*ConnectorCallback)(void *owner, PGconn *connection, const char *refusal);

extern Connector *connector_new(ConnectorCallback callback, void *owner);

/* Makes one attempt on the hosts of --dbname.  The last attempt must have called back. */
extern void connector_start(Connector *connector);

/* An attempt that is under way does not call back. */
extern void connector_free(Connector *connector);

#endif
