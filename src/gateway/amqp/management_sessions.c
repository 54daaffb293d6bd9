/*
 * management_sessions.c
 *		The management operations on sessions.
 */
#include "amqp/management_fields.h"
#include "amqp/management_operations.h"
#include "db/row.h"
#include "sql/statements.h"
#include "wire/writer.h"

#define MAX_LISTED_SESSIONS 10000

bool
add_session_token(const Request *request, const char *session_id, Job *job, Failure *failure)
{
	Bytes token = request_session_token(request, session_id);

	if (token.data == NULL)
		return failure_set(failure, FAILURE_SESSION_LOCK_LOST,
						   "This connection does not hold the session \"%.512s\". Accept it again.",
						   session_id);
	job_binary(job, token);
	return true;
}

/* Adds a query whose first parameter is the token of the session that the request names. */
static bool
add_session_query(const Request *request, Job *job, const char *sql, Failure *failure)
{
	g_autofree char *session_id = NULL;

	job_query(job, sql);
	return field_text(&request->body, "session-id", REQUIRED, &session_id, failure) &&
		   add_session_token(request, session_id, job, failure);
}

/* The time left is by the database's clock, which may differ from ours. */
static bool
prepare_renew(const Request *request, Job *job, Failure *failure)
{
	return add_session_query(request, job, sql_renew_session, failure);
}

static int
answer_renew(Request *request, const Job *job, GByteArray *out, Failure *failure)
{
	AmqpValue field = amqp_lookup(&request->body, "session-id");
	g_autofree char *session_id = amqp_text(&field);
	Row row = {job_result(job, 0), 0};

	request_session_renewed(request, session_id, row_int(row, 1));
	amqp_put_string(out, "expiration");
	amqp_put_integer(out, AMQP_TIMESTAMP, row_time(row, 0));
	return STATUS_OK;
}

static bool
prepare_set_state(const Request *request, Job *job, Failure *failure)
{
	AmqpValue state;

	if (!field_of_type(&request->body, "session-state", AMQP_BINARY, OPTIONAL, &state, failure) ||
		!add_session_query(request, job, sql_set_session_state, failure))
		return false;

	/* The Go SDK clears the state by setting an empty one. */
	job_binary(job, state.content.size == 0 ? (Bytes){0} : state.content);
	return true;
}

static bool
prepare_get_state(const Request *request, Job *job, Failure *failure)
{
	return add_session_query(request, job, sql_get_session_state, failure);
}

static int
answer_get_state(Request *request, const Job *job, GByteArray *out, Failure *failure)
{
	amqp_put_string(out, "session-state");
	amqp_put_bytes(out, AMQP_BINARY, row_bytes((Row){job_result(job, 0), 0}, 0));
	return STATUS_OK;
}

/*
 * The last time of all asks for the sessions that have messages or a state.
 * Any other asks for those with a state that have changed since then.
 */
static bool
prepare_list(const Request *request, Job *job, Failure *failure)
{
	int64_t since;
	int64_t skip;
	int64_t top;

	if (!field_time(&request->body, "last-updated-time", &since, failure) ||
		!field_integer(&request->body, "skip", 0, INT32_MAX, &skip, failure) ||
		!field_integer(&request->body, "top", 0, INT32_MAX, &top, failure))
		return false;

	job_query(job, sql_check_peek_right);
	job_text(job, request->entity);

	job_query(job, sql_list_sessions);
	job_text(job, request->entity);
	job_bool(job, since == LAST_TIME);
	job_time(job, since);
	job_int(job, skip);
	job_int(job, MIN(top, MAX_LISTED_SESSIONS + 1));
	return true;
}

static int
answer_list(Request *request, const Job *job, GByteArray *out, Failure *failure)
{
	const PGresult *result = job_result(job, 1);
	int count = PQntuples(result);
	const char **ids;
	int64_t skip = (int64_t) amqp_lookup(&request->body, "skip").bits;

	if (count == 0)
		return STATUS_NO_CONTENT;

	/* The SDKs would take a shortened page for the last one. */
	if (count > MAX_LISTED_SESSIONS)
		return failure_set(failure, FAILURE_BAD_ARGUMENT,
						   "One page lists at most %d sessions. Ask for smaller pages.",
						   MAX_LISTED_SESSIONS);

	ids = g_new(const char *, count);
	for (Row row = {result, 0}; row.number < count; row.number++)
		ids[row.number] = row_text(row, 0);
	amqp_put_string(out, "sessions-ids"); /* as the protocol spells it */
	amqp_put_text_array(out, AMQP_STRING, ids, count);
	g_free(ids);
	amqp_put_string(out, "skip");
	amqp_put_integer(out, AMQP_INT, MIN(skip + count, INT32_MAX));
	return STATUS_OK;
}

const Operation session_operations[] = {
	{"com.microsoft:renew-session-lock", prepare_renew, answer_renew, .may_share = true,
	 .timing = AT_ONCE},
	{"com.microsoft:set-session-state", prepare_set_state, NULL, .may_share = true,
	 .timing = AT_COMMIT},
	{"com.microsoft:get-session-state", prepare_get_state, answer_get_state, .may_share = false,
	 .timing = AT_ONCE},
	{"com.microsoft:get-message-sessions", prepare_list, answer_list, .may_share = false,
	 .timing = AT_ONCE},
	{0},
};
