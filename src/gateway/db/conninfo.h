/*
 * conninfo.h
 *		Connection options with which no attempt can ever succeed.
 */
#ifndef SBMSG_GATEWAY_CONNINFO_H
#define SBMSG_GATEWAY_CONNINFO_H

#include <libpq-fe.h>

/*
 * Names a malformed value among the connection's options, wherever they came from, in a new string;
 * or gives NULL.
 */
extern char *conninfo_find_fault(PGconn *connection);

#endif
