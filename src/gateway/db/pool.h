/*
 * pool.h
 *		The connections to the database: some for work, and one that listens.
 */
#ifndef SBMSG_GATEWAY_POOL_H
#define SBMSG_GATEWAY_POOL_H

#include <stdbool.h>

typedef struct PoolListener
{
	void (*notified)(const char *channel, const char *payload);

	/* The connection is new, and listens to nothing. */
	void (*reconnected)(void);
} PoolListener;

/* Runs the event loop until all are connected.  False, with the reason logged, if one cannot be. */
extern bool pool_open(const PoolListener *listener);
extern void pool_close(void);

extern bool pool_has_jobs(void);

#endif
