/*
 * service.c
 *		Service Bus's REST messaging, as a route of the HTTP server.
 *
 * A first job checks the token and the entity.  Until it has, no body is read and no
 * mistake is reported, so a stranger can neither fill the memory budget nor wait.
 */
#include "rest/service.h"

#include "admin/http.h"
#include "db/array.h"
#include "db/row.h"
#include "db/watch.h"
#include "http/date.h"
#include "rest/headers.h"
#include "rest/incoming.h"
#include "rest/receive.h"
#include "sql/inbound.h"
#include "sql/settlement.h"
#include "sql/statements.h"

/* Only a send needs a body, but some clients give every POST a small one. */
#define MAX_UNUSED_BODY_SIZE KIB

static void
on_abandon(void *context)
{
	if (call_abandon(context))
		call_free(context);
}

/* For a job's callback.  False if the call has ended, because the job failed or the client has
 * gone. */
static bool
goes_on(Call *call, const Failure *failure)
{
	call->job = NULL;
	if (call->connection == NULL)
		call_free(call);
	else if (failure != NULL)
		call_fail(call, failure);
	else
		return true;
	return false;
}

/* Sending */

static void
on_sent(const Job *job, const Failure *failure, void *context)
{
	Call *call = context;

	if (failure == NULL)
		watches_note_send(call->target.entity);
	if (goes_on(call, failure))
		call_succeed(call, HTTP_STATUS_CREATED, NULL);
}

static void
send_messages(Call *call, const HttpRequest *request)
{
	Job *job = job_new(call->token, on_sent, call);
	Failure failure;
	size_t count;

	if (!incoming_add_send(job, call->target.entity, request, &count, &failure))
	{
		job_free(job);
		call_fail(call, &failure);
		return;
	}
	job_allow_sharing(job);
	if (count == 1)
		inbound_allow_merging(job);
	http_set_work_size(call->connection, job_size(job));
	call_submit(call, job);
}

/* Settling and renewing */

static void
on_settled(const Job *job, const Failure *failure, void *context)
{
	if (goes_on(context, failure))
		call_succeed(context, HTTP_STATUS_OK, NULL);
}

static void
settle(Call *call, SettlementKind kind)
{
	Job *job = job_new(call->token, on_settled, call);
	Failure never;

	settlement_add(job, &(Settlement){.kind = kind}, (Bytes){call->target.lock_token, UUID_SIZE},
				   &never);
	job_allow_sharing(job);
	call_submit(call, job);
}

static void
on_renewed(const Job *job, const Failure *failure, void *context)
{
	g_autofree char *date = NULL;
	g_autofree char *object = NULL;

	if (!goes_on(context, failure))
		return;
	date = http_date_spell(row_time((Row){job_last_result(job), 0}, 0));
	object = g_strdup_printf("{\"LockedUntilUtc\":\"%s\"}", date);
	call_succeed(context, HTTP_STATUS_OK, (const char *const[]){BROKER_PROPERTIES, object, NULL});
}

static void
renew(Call *call)
{
	Job *job = job_new(call->token, on_renewed, call);
	GByteArray *tokens = array_new(ELEMENT_UUID);

	array_add(tokens, (Bytes){call->target.lock_token, UUID_SIZE});
	job_query(job, sql_renew_locks);
	job_array(job, tokens);
	job_allow_sharing(job);
	call_submit(call, job);
}

/* The route */

static bool
claims(const HttpRequest *request)
{
	Target target;
	Failure ignored;

	target_parse(request->method, request->url->str, &target, &ignored);
	target_clear(&target);
	return target.action != ACTION_NONE;
}

static void
on_checked(const Job *job, const Failure *failure, void *context)
{
	Call *call = context;
	Failure refusal;

	/* A good token that lacks a right is no failed login. */
	call->is_authenticated = PQresultStatus(job_token_result(job)) == PGRES_TUPLES_OK;
	if (!goes_on(call, failure))
		return;
	if (call->mistake != NULL)
		call_fail(call, call->mistake);
	else if (!target_is_in_scope(&call->target, row_text((Row){job_token_result(job), 0}, 0)))
	{
		failure_set(&refusal, FAILURE_UNAUTHORIZED, "the scope of the token does not cover \"/%s\"",
					call->target.path);
		call_fail(call, &refusal);
	}
	else if (call->target.action == ACTION_SEND)
		http_admit(call->connection, settings.max_message_size);
	else
	{
		call->is_stream = row_bool((Row){job_last_result(job), 0}, 0);
		http_admit(call->connection, MAX_UNUSED_BODY_SIZE);
	}
}

static void
admit(HttpConnection *connection, const HttpRequest *request)
{
	Call *call = call_new(connection, request);
	Job *job = job_new(call->token, on_checked, call);

	if (call->mistake == NULL)
	{
		job_query(job, call->target.action == ACTION_SEND ? sql_try_sending : sql_is_stream);
		job_text(job, call->target.entity);
	}

	/* It does not share a transaction, in which a token that is in force already gives no result.
	 */
	http_on_abandon(connection, on_abandon, call);
	call_submit(call, job);
}

static void
serve(HttpConnection *connection, HttpRequest *request)
{
	Call *call = http_context(connection);

	switch (call->target.action)
	{
		case ACTION_SEND:
			send_messages(call, request);
			break;
		case ACTION_PEEK_LOCK:
		case ACTION_RECEIVE_AND_DELETE:
			receive_begin(call, request);
			break;
		case ACTION_COMPLETE:
			settle(call, SETTLE_COMPLETE);
			break;
		case ACTION_UNLOCK:
			settle(call, SETTLE_ABANDON);
			break;
		case ACTION_RENEW:
			renew(call);
			break;
		case ACTION_NONE:
			g_assert_not_reached();
	}
	http_request_free(request);
}

/* Service Bus has one status for every limit on a message. */
static void
refuse(HttpConnection *connection, int status, const char *reason)
{
	admin_respond_with_error(
		connection, status == HTTP_STATUS_PAYLOAD_TOO_LARGE ? HTTP_STATUS_FORBIDDEN : status,
		reason, false);
}

const HttpRoute rest_route = {
	.claims = claims, .needs_token = true, .admit = admit, .serve = serve, .refuse = refuse};
