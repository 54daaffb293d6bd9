/*
 * daemon.h
 *		libmicrohttpd, run by our event loop instead of a thread of its own.
 */
#ifndef SBMSG_GATEWAY_HTTP_DAEMON_H
#define SBMSG_GATEWAY_HTTP_DAEMON_H

#include <sys/socket.h>

#include <microhttpd.h>

#include "base/program.h"

typedef struct HttpDaemon HttpDaemon;

/*
 * The daemon listens nowhere, and lasts as long as the program.  The options
 * end with MHD_OPTION_END.  Returns NULL, with a line logged, if it cannot start.
 */
extern HttpDaemon *http_daemon_new(MHD_AccessHandlerCallback on_request,
								   const struct MHD_OptionItem *options);

/*
 * Gives it a connected socket, which it closes in the end; or at once, returning false, if it has
 * no room.
 */
extern bool http_daemon_add(HttpDaemon *daemon, evutil_socket_t socket);

/*
 * Serves the sockets that are ready, without waiting for the event loop.  Not for use in the
 * daemon's own callbacks.
 */
extern void http_daemon_run(HttpDaemon *daemon);

/* Lets a suspended connection go on, in a later turn of the event loop. */
extern void http_daemon_resume(HttpDaemon *daemon, struct MHD_Connection *connection);

#endif
