/*
 * call.h
 *		A request for messages, from its head until it is answered.
 */
#ifndef SBMSG_GATEWAY_REST_CALL_H
#define SBMSG_GATEWAY_REST_CALL_H

#include "db/strand.h"
#include "http/connection.h"
#include "rest/target.h"

typedef struct Call
{
	HttpConnection *connection; /* NULL once the client has gone */
	Target target;
	Failure *mistake; /* what is wrong with the URL; NULL if nothing is */
	char *token;
	bool is_authenticated;
	bool is_stream;
	Strand *strand;
	Job *job; /* submitted and unfinished */
} Call;

extern Call *call_new(HttpConnection *connection, const HttpRequest *request);
extern void call_free(Call *call);

/* A call has one job at a time, whose callback must first set call->job to NULL. */
extern void call_submit(Call *call, Job *job);

/* For when the client has gone.  False if a job has begun, so that its callback is still to come.
 */
extern bool call_abandon(Call *call);

/* Each answers, without a message, and frees the call.  The headers are as in an HttpResponse. */
extern void call_succeed(Call *call, int status, const char *const *headers);
extern void call_fail(Call *call, const Failure *failure);

#endif
