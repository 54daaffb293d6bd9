/*
 * management_operations.h
 *		What the files of management operations offer to management.c.
 */
#ifndef SBMSG_GATEWAY_MANAGEMENT_OPERATIONS_H
#define SBMSG_GATEWAY_MANAGEMENT_OPERATIONS_H

#include "amqp/request.h"

#define STATUS_OK 200
#define STATUS_NO_CONTENT 204

/* What becomes of a request that names a transaction. */
typedef enum Timing
{
	NOT_IN_TRANSACTION, /* it is refused */
	AT_ONCE,			/* it only reads or locks, so it is no part of the transaction */
	AT_COMMIT,
} Timing;

typedef struct Operation
{
	const char *name;

	/* Checks the request, and adds its queries to the job. */
	bool (*prepare)(const Request *request, Job *job, Failure *failure);

	/*
	 * Once the job has committed, puts the reply's keys and values, and returns
	 * its status or 0 for a failure.  Without one, the reply has no body.
	 */
	int (*answer)(Request *request, const Job *job, GByteArray *out, Failure *failure);

	/* For one with a small result, whose rollback leaves no trace. */
	bool may_share;

	Timing timing;

	/*
	 * One that runs AT_COMMIT is answered long before.  So if it has an answer(), that reads the
	 * job of prepare_ahead(), which runs at once.  prepare_for_commit() then makes the real job.
	 */
	bool (*prepare_ahead)(const Request *request, Job *job, Failure *failure);
	bool (*prepare_for_commit)(const Request *request, const Job *ahead, Job *job,
							   Failure *failure);
} Operation;

/* Each list ends with a NULL name. */
extern const Operation message_operations[];
extern const Operation session_operations[];
extern const Operation rule_operations[];

/* Adds the token of a session that this connection holds as the job's next parameter. */
extern bool add_session_token(const Request *request, const char *session_id, Job *job,
							  Failure *failure);

#endif
