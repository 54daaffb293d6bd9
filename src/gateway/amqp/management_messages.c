/*
 * management_messages.c
 *		The management operations on messages.
 */
#include "amqp/identifier.h"
#include "amqp/management_fields.h"
#include "amqp/management_operations.h"
#include "base/program.h"
#include "db/array.h"
#include "sql/inbound.h"
#include "sql/outbound.h"
#include "sql/settlement.h"
#include "sql/statements.h"
#include "wire/writer.h"

/* The most messages in one request, or in one peek. */
#define MAX_MESSAGES 10000
#define MAX_PEEK_BYTES (4 * MIB)

/* The bytes are those of bodies and envelopes.  The count bounds the other fields. */
#define MAX_DEFERRED_MESSAGES 1000
#define MAX_DEFERRED_BYTES (32 * MIB)

/* A new array parameter, or NULL for a failure. */
static GByteArray *
read_lock_tokens(const Request *request, Failure *failure)
{
	g_autoptr(GByteArray) tokens = array_new(ELEMENT_UUID);
	AmqpIterator elements;
	AmqpValue element;

	if (!field_elements(&request->body, "lock-tokens", MAX_MESSAGES, &elements, failure))
		return NULL;
	while (amqp_next(&elements, &element))
	{
		if (element.type != AMQP_UUID)
		{
			failure_set(failure, FAILURE_BAD_ARGUMENT,
						"Each of the request's \"lock-tokens\" must be a uuid.");
			return NULL;
		}
		array_add(tokens, element.content);
	}
	return g_steal_pointer(&tokens);
}

static bool
add_sequence_numbers(const Request *request, uint32_t max_count, Job *job, Failure *failure)
{
	g_autoptr(GByteArray) numbers = array_new(ELEMENT_INT8);
	AmqpIterator elements;
	AmqpValue element;

	if (!field_elements(&request->body, "sequence-numbers", max_count, &elements, failure))
		return false;
	while (amqp_next(&elements, &element))
	{
		int64_t number;

		if (!amqp_integer(&element, &number))
			return failure_set(failure, FAILURE_BAD_ARGUMENT,
							   "Each of the request's \"sequence-numbers\" must be a long.");
		array_add_int8(numbers, number);
	}
	job_array(job, g_steal_pointer(&numbers));
	return true;
}

/* The Go SDK does not name the session, but only the link that holds it. */
static bool
read_session_id(const Request *request, char **session_id, Failure *failure)
{
	if (!field_text(&request->body, "session-id", OPTIONAL, session_id, failure))
		return false;
	if (*session_id == NULL)
		*session_id = request_associated_session(request);
	return true;
}

/* Puts a result's first column as an array of longs or of timestamps. */
static void
put_column(GByteArray *out, const PGresult *result, AmqpType type)
{
	int count = PQntuples(result);
	int64_t *values = g_new(int64_t, count);

	for (Row row = {result, 0}; row.number < count; row.number++)
		values[row.number] = type == AMQP_TIMESTAMP ? row_time(row, 0) : row_int(row, 0);
	amqp_put_integer_array(out, type, values, count);
	g_free(values);
}

static void
put_messages(GByteArray *out, const Request *request, const PGresult *result, OutboundKind kind)
{
	size_t list;

	amqp_put_string(out, "messages");
	list = amqp_open(out, AMQP_LIST);
	for (Row row = {result, 0}; row.number < PQntuples(result); row.number++)
	{
		size_t entry = amqp_open(out, AMQP_MAP);
		size_t message;

		amqp_put_string(out, "message");
		message = amqp_open(out, AMQP_BINARY);
		outbound_encode(out, row, kind, request->dialect);
		amqp_close(out, message);
		if (kind == OUTBOUND_RECEIVED_DEFERRED)
		{
			amqp_put_string(out, "lock-token");
			amqp_put_bytes(out, AMQP_UUID, row_bytes(row, OUTBOUND_LOCK_TOKEN));
		}
		amqp_close(out, entry);
	}
	amqp_close(out, list);
}

static bool
prepare_renew_lock(const Request *request, Job *job, Failure *failure)
{
	GByteArray *tokens = read_lock_tokens(request, failure);

	if (tokens == NULL)
		return false;
	job_query(job, sql_renew_locks);
	job_array(job, tokens);
	return true;
}

static int
answer_renew_lock(Request *request, const Job *job, GByteArray *out, Failure *failure)
{
	amqp_put_string(out, "expirations");
	put_column(out, job_result(job, 0), AMQP_TIMESTAMP);
	return STATUS_OK;
}

/* A peek may return fewer messages than were asked for; the SDKs go on from the last. */
static bool
prepare_peek(const Request *request, Job *job, Failure *failure)
{
	const AmqpValue *body = &request->body;
	g_autofree char *session_id = NULL;
	AmqpValue omit_body;
	int64_t from;
	int64_t count;

	if (!field_integer(body, "from-sequence-number", INT64_MIN, INT64_MAX, &from, failure) ||
		!field_integer(body, "message-count", 1, INT32_MAX, &count, failure) ||
		!read_session_id(request, &session_id, failure) ||
		!field_of_type(body, "omit-message-body", AMQP_BOOLEAN, OPTIONAL, &omit_body, failure))
		return false;

	job_query(job, sql_peek);
	job_text(job, request->entity);
	job_int(job, MIN(count, MAX_MESSAGES));
	job_int(job, MAX(from, 0));
	job_text(job, session_id);
	job_int(job, MAX_PEEK_BYTES);
	return true;
}

static int
answer_peek(Request *request, const Job *job, GByteArray *out, Failure *failure)
{
	bool omit_body = amqp_lookup(&request->body, "omit-message-body").bits != 0;

	if (PQntuples(job_result(job, 0)) == 0)
		return STATUS_NO_CONTENT;
	put_messages(out, request, job_result(job, 0),
				 omit_body ? OUTBOUND_PEEKED_WITHOUT_BODY : OUTBOUND_PEEKED);
	return STATUS_OK;
}

/* A new array of Bytes, or NULL for a failure.  An entry's other keys only repeat its message. */
static GArray *
read_messages(const Request *request, Failure *failure)
{
	g_autoptr(GArray) messages = g_array_new(false, false, sizeof(Bytes));
	AmqpIterator entries;
	AmqpValue entry;

	if (!field_elements(&request->body, "messages", MAX_MESSAGES, &entries, failure))
		return NULL;
	while (amqp_next(&entries, &entry))
	{
		AmqpValue message;

		if (entry.type != AMQP_MAP)
		{
			failure_set(failure, FAILURE_BAD_ARGUMENT,
						"Each of the request's \"messages\" must be a map.");
			return NULL;
		}
		if (!field_of_type(&entry, "message", AMQP_BINARY, REQUIRED, &message, failure))
			return NULL;
		g_array_append_val(messages, message.content);
	}
	return g_steal_pointer(&messages);
}

static bool
prepare_schedule(const Request *request, Job *job, Failure *failure)
{
	g_autoptr(GArray) messages = read_messages(request, failure);

	return messages != NULL &&
		   inbound_add_send(job, request->entity, &g_array_index(messages, Bytes, 0), messages->len,
							failure);
}

static bool
prepare_reserve_numbers(const Request *request, Job *job, Failure *failure)
{
	g_autoptr(GArray) messages = read_messages(request, failure);

	if (messages == NULL)
		return false;
	job_query(job, sql_reserve_numbers);
	job_text(job, request->entity);
	job_int(job, messages->len);
	return true;
}

static bool
prepare_schedule_reserved(const Request *request, const Job *reservation, Job *job,
						  Failure *failure)
{
	g_autoptr(GArray) messages = read_messages(request, failure);
	Row row = {job_result(reservation, 0), 0};

	g_assert(messages != NULL && PQntuples(row.result) == (int) messages->len);
	for (; row.number < PQntuples(row.result); row.number++)
	{
		if (!inbound_add_reserved_send(job, request->entity,
									   g_array_index(messages, Bytes, row.number),
									   row_bytes(row, 1), failure))
			return false;
	}
	return true;
}

static int
answer_schedule(Request *request, const Job *job, GByteArray *out, Failure *failure)
{
	amqp_put_string(out, "sequence-numbers");
	put_column(out, job_result(job, 0), AMQP_LONG);
	return STATUS_OK;
}

static bool
prepare_cancel(const Request *request, Job *job, Failure *failure)
{
	job_query(job, sql_cancel_scheduled);
	job_text(job, request->entity);
	return add_sequence_numbers(request, MAX_MESSAGES, job, failure);
}

/* It is all or none, so several messages that are too large together are not received. */
static bool
prepare_receive_deferred(const Request *request, Job *job, Failure *failure)
{
	g_autofree char *session_id = NULL;
	int64_t takes_locks;

	if (!field_integer(&request->body, "receiver-settle-mode", 0, 1, &takes_locks, failure) ||
		!read_session_id(request, &session_id, failure))
		return false;

	identifier_add_query(job, request_associated_link(request));
	job_query(job, sql_receive_deferred);
	job_text(job, request->entity);
	job_int(job, MAX_DEFERRED_BYTES);
	if (!add_sequence_numbers(request, MAX_DEFERRED_MESSAGES, job, failure))
		return false;
	if (session_id != NULL)
		return add_session_token(request, session_id, job, failure);
	job_text(job, NULL);
	return true;
}

static GByteArray *
lock_tokens_of(const PGresult *messages)
{
	GByteArray *tokens = g_byte_array_new();

	for (Row row = {messages, 0}; row.number < PQntuples(messages); row.number++)
		g_byte_array_append(tokens, row_bytes(row, OUTBOUND_LOCK_TOKEN).data, UUID_SIZE);
	return tokens;
}

static int
answer_receive_deferred(Request *request, const Job *job, GByteArray *out, Failure *failure)
{
	const PGresult *messages = job_result(job, 1);
	bool deletes = amqp_lookup(&request->body, "receiver-settle-mode").bits == 0;

	if (row_bool((Row){messages, 0}, PQfnumber(messages, "is_too_large")))
		return failure_set(
			failure, FAILURE_TOO_LARGE,
			"The deferred messages are larger than %zu MiB together. Receive fewer at a time.",
			MAX_DEFERRED_BYTES / MIB);

	/* An SDK would take an empty answer to mean that the messages are gone. */
	if (row_is_null((Row){messages, 0}, OUTBOUND_SEQUENCE_NUMBER))
		return failure_set(failure, FAILURE_BUSY,
						   "\"%s\" is paused, or has reached its max_rate. Try again later.",
						   request->entity);
	put_messages(out, request, messages,
				 deletes ? OUTBOUND_DELETED_DEFERRED : OUTBOUND_RECEIVED_DEFERRED);
	if (deletes)
		request->to_delete = lock_tokens_of(messages);
	return STATUS_OK;
}

static bool
read_disposition(const Request *request, SettlementKind *kind, Failure *failure)
{
	g_autofree char *status = NULL;

	if (!field_text(&request->body, "disposition-status", REQUIRED, &status, failure))
		return false;
	if (strcmp(status, "completed") == 0)
		*kind = SETTLE_COMPLETE;
	else if (strcmp(status, "abandoned") == 0)
		*kind = SETTLE_ABANDON;
	else if (strcmp(status, "defered") == 0) /* as the protocol spells it */
		*kind = SETTLE_DEFER;
	else if (strcmp(status, "suspended") == 0)
		*kind = SETTLE_DEAD_LETTER;
	else
		return failure_set(
			failure, FAILURE_BAD_ARGUMENT,
			"The request's \"disposition-status\" must be completed, abandoned, defered or suspended.");
	return true;
}

/* A lock token names its own entity and session, and the database checks the right to those. */
static bool
prepare_update_disposition(const Request *request, Job *job, Failure *failure)
{
	const AmqpValue *body = &request->body;
	Settlement settlement = {0};
	GByteArray *tokens;

	if (!read_disposition(request, &settlement.kind, failure) ||
		!field_of_type(body, "properties-to-modify", AMQP_MAP, OPTIONAL, &settlement.changes,
					   failure) ||
		!field_of_type(body, "deadletter-reason", AMQP_STRING, OPTIONAL, &settlement.reason,
					   failure) ||
		!field_of_type(body, "deadletter-description", AMQP_STRING, OPTIONAL,
					   &settlement.description, failure))
		return false;
	tokens = read_lock_tokens(request, failure);
	return tokens != NULL && settlement_add_all(job, &settlement, tokens, failure);
}

static bool
prepare_batch_delete(const Request *request, Job *job, Failure *failure)
{
	g_autofree char *session_id = NULL;
	int64_t count;
	int64_t before;

	if (!field_integer(&request->body, "message-count", 1, INT32_MAX, &count, failure) ||
		!field_time(&request->body, "enqueued-time-utc", &before, failure) ||
		!read_session_id(request, &session_id, failure))
		return false;

	job_query(job, sql_delete_messages);
	job_text(job, request->entity);
	job_time(job, before);
	job_int(job, MIN(count, MAX_MESSAGES));
	job_text(job, session_id);
	return true;
}

static int
answer_batch_delete(Request *request, const Job *job, GByteArray *out, Failure *failure)
{
	int64_t deleted = row_int((Row){job_result(job, 0), 0}, 0);

	if (deleted == 0)
		return STATUS_NO_CONTENT;
	amqp_put_string(out, "message-count");
	amqp_put_integer(out, AMQP_INT, deleted);
	return STATUS_OK;
}

const Operation message_operations[] = {
	{"com.microsoft:renew-lock", prepare_renew_lock, answer_renew_lock, .may_share = true,
	 .timing = AT_ONCE},
	{"com.microsoft:peek-message", prepare_peek, answer_peek, .may_share = false,
	 .timing = AT_ONCE},
	{"com.microsoft:schedule-message", prepare_schedule, answer_schedule, .may_share = true,
	 .timing = AT_COMMIT, .prepare_ahead = prepare_reserve_numbers,
	 .prepare_for_commit = prepare_schedule_reserved},
	{"com.microsoft:cancel-scheduled-message", prepare_cancel, NULL, .may_share = true,
	 .timing = AT_COMMIT},
	{"com.microsoft:receive-by-sequence-number", prepare_receive_deferred, answer_receive_deferred,
	 .may_share = false, .timing = AT_ONCE},
	{"com.microsoft:update-disposition", prepare_update_disposition, NULL, .may_share = true,
	 .timing = AT_COMMIT},
	{"com.microsoft:batch-delete-messages", prepare_batch_delete, answer_batch_delete,
	 .may_share = false},
	{0},
};
