/*
 * call.c
 *		A request for messages, from its head until it is answered.
 */
#include "rest/call.h"

#include "admin/http.h"

Call *
call_new(HttpConnection *connection, const HttpRequest *request)
{
	Call *call = g_new(Call, 1);
	Failure failure;

	*call = (Call){.connection = connection,
				   .token = g_strdup(request->headers[HEADER_AUTHORIZATION]),
				   .strand = strand_new()};
	if (!target_parse(request->method, request->url->str, &call->target, &failure))
		call->mistake = g_memdup2(&failure, sizeof(failure));
	return call;
}

void
call_free(Call *call)
{
	g_assert(call->job == NULL);
	strand_release(call->strand);
	target_clear(&call->target);
	g_free(call->mistake);
	g_free(call->token);
	g_free(call);
}

void
call_submit(Call *call, Job *job)
{
	g_assert(call->job == NULL);
	call->job = job;
	strand_submit(call->strand, job);
}

bool
call_abandon(Call *call)
{
	call->connection = NULL;
	if (call->job != NULL && strand_withdraw(call->strand, call->job))
		call->job = NULL;
	return call->job == NULL;
}

void
call_succeed(Call *call, int status, const char *const *headers)
{
	http_respond(call->connection,
				 &(HttpResponse){.status = status, .headers = headers, .is_authenticated = true});
	call_free(call);
}

/* Here Service Bus has these two the other way round from AMQP. */
static int
status_of(const Failure *failure)
{
	if (failure->kind == FAILURE_NOT_FOUND)
		return HTTP_STATUS_GONE;
	if (failure->kind == FAILURE_MESSAGE_LOCK_LOST)
		return HTTP_STATUS_NOT_FOUND;
	return failure_status(failure);
}

void
call_fail(Call *call, const Failure *failure)
{
	admin_respond_with_error(call->connection, status_of(failure), failure->description,
							 call->is_authenticated);
	call_free(call);
}
