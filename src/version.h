/*
 * version.h
 *		The library's version, which its SQL and its shared memory must share.
 */
#ifndef SBMSG_VERSION_H
#define SBMSG_VERSION_H

/* The same as in sbmsg.control; if it were not, every call would be refused. */
#define SBMSG_VERSION "0.2.0"

#define SBMSG_UPDATE_HINT \
	"After installing a new version, restart the server and run ALTER EXTENSION sbmsg UPDATE."

#endif
