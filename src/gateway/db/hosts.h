/*
 * hosts.h
 *		Starting a connection, to one of the hosts that --dbname lists.
 *
 * Unless it may block, libpq applies no timeout, and so would never get past a
 * host that does not answer.
 */
#ifndef SBMSG_GATEWAY_HOSTS_H
#define SBMSG_GATEWAY_HOSTS_H

#include <libpq-fe.h>

/* libpq's lists, in the order to try next.  Zeroed, they are as they were given. */
typedef struct Hosts
{
	char *host;
	char *hostaddr;
	char *port;
} Hosts;

extern PGconn *hosts_connect(const Hosts *hosts);

/* The time that such an attempt has, in seconds. */
extern int hosts_timeout(PGconn *attempt);

/* Moves the attempt's first host to the end.  Returns how many there are. */
extern int hosts_rotate(Hosts *hosts, PGconn *attempt);

extern void hosts_clear(Hosts *hosts);

#endif
