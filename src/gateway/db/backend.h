/*
 * backend.h
 *		One connection to the database, which reconnects by itself.
 */
#ifndef SBMSG_GATEWAY_BACKEND_H
#define SBMSG_GATEWAY_BACKEND_H

#include "db/job.h"

typedef struct Backend Backend;

typedef enum Outcome
{
	OUTCOME_COMMITTED,
	OUTCOME_ROLLED_BACK,
	OUTCOME_BLOCKED, /* rolled back, because a lock did not come in time */
	OUTCOME_UNKNOWN, /* the connection broke */
} Outcome;

typedef struct BackendHandler
{
	void (*connected)(void *owner);

	/*
	 * The connection broke, or an attempt to make it failed.  After a refusal, the server is up but
	 * of no use.
	 */
	void (*lost)(void *owner, const char *reason, bool is_refusal);

	/* The culprit is the job that caused a rollback, or NULL if it was none in particular. */
	void (*finished)(void *owner, GPtrArray *jobs, Outcome outcome, const Failure *failure,
					 Job *culprit);

	void (*notified)(void *owner, const char *channel, const char *payload);
} BackendHandler;

extern Backend *backend_new(const BackendHandler *handler, void *owner);
extern void backend_free(Backend *backend);

extern bool backend_is_connected(const Backend *backend);
extern bool backend_is_idle(const Backend *backend);

/*
 * Runs the jobs in one transaction, and one round trip.  It waits at most that
 * long for each lock; any time but USUAL_LOCK_WAIT_MS costs one more statement.
 */
extern void backend_run(Backend *backend, GPtrArray *jobs, int lock_wait_ms);

#endif
