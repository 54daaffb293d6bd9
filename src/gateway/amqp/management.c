/*
 * management.c
 *		Finds the operation that a request names, runs it, and replies.
 */
#include "amqp/intake.h"
#include "amqp/management.h"
#include "amqp/management_operations.h"
#include "wire/writer.h"

static const Operation *
find_operation(const char *name)
{
	static const Operation *const lists[] = {message_operations, session_operations,
											 rule_operations};

	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
	{
		for (const Operation *operation = lists[i]; operation->name != NULL; operation++)
		{
			if (strcmp(operation->name, name) == 0)
				return operation;
		}
	}
	return NULL;
}

static void
reply_with_answer(Request *request, const Operation *operation, const Job *job)
{
	g_autoptr(GByteArray) body = g_byte_array_new();
	size_t map = amqp_open(body, AMQP_MAP);
	Failure failure;
	int status = operation->answer(request, job, body, &failure);

	amqp_close(body, map);
	if (status == 0)
		request_fail(request, &failure);
	else
		request_reply(request, status, status == STATUS_OK ? g_steal_pointer(&body) : NULL);
}

static void
job_finished(const Job *job, const Failure *failure, void *context)
{
	Request *request = context;
	const Operation *operation = find_operation(request->operation);

	if (failure != NULL)
		request_fail(request, failure);
	else if (operation->answer == NULL)
		request_reply(request, STATUS_OK, NULL);
	else
		reply_with_answer(request, operation, job);
}

/* A sender that sends via another entity means its destination, as when it schedules. */
static bool
redirect(Request *request, Failure *failure)
{
	const char *token;

	if (request->link->destination == NULL)
		return true;
	if (!intake_destination_token(request->link, &token, failure))
		return false;
	request->entity = request->link->destination;
	g_free(request->token);
	request->token = g_strdup(token);
	return true;
}

static bool
check(const Request *request, const Operation *operation, Failure *failure)
{
	if (request->body.type != AMQP_MAP)
		return failure_set(failure, FAILURE_BAD_ARGUMENT, "The request's body must be a map.");
	if (request->is_transactional && operation->timing == NOT_IN_TRANSACTION)
		return failure_set(failure, FAILURE_NOT_ALLOWED,
						   "The operation \"%s\" cannot be part of a transaction.",
						   operation->name);
	return true;
}

/* Frees the job unless it was prepared, and says whether it was. */
static bool
keep_if_prepared(Job *job, const Operation *operation, bool is_prepared)
{
	if (!is_prepared)
		job_free(job);
	else if (operation->may_share)
		job_allow_sharing(job);
	return is_prepared;
}

static bool
run_at_once(Request *request, const Operation *operation, Failure *failure)
{
	/* Only the operations that do not share a transaction can have large replies. */
	bool is_bulky = operation->answer != NULL && !operation->may_share;
	Job *job;

	if (is_bulky && !budget_has_output_room())
		return refuse_for_memory(failure);
	job = job_new(request->token, job_finished, request);
	if (!keep_if_prepared(job, operation, operation->prepare(request, job, failure)))
		return false;
	if (is_bulky)
		job_expect_bulk(job);
	request_submit(request, job);
	return true;
}

/* "ahead" is the finished job of prepare_ahead(), or NULL for an operation that has none. */
static bool
enlist(const Request *request, const Operation *operation, Transaction *transaction,
	   const Job *ahead, Failure *failure)
{
	Job *job = job_new(request->token, NULL, NULL);
	bool is_prepared = ahead ? operation->prepare_for_commit(request, ahead, job, failure)
							 : operation->prepare(request, job, failure);

	return keep_if_prepared(job, operation, is_prepared) &&
		   transaction_enlist(transaction, job, failure);
}

static void
job_ahead_finished(const Job *job, const Failure *job_failure, void *context)
{
	Request *request = context;
	const Operation *operation = find_operation(request->operation);
	Failure failure;
	Transaction *transaction = request_transaction(request, &failure);

	if (transaction != NULL)
		transaction_stop_awaiting(transaction);
	if (job_failure != NULL)
		failure = *job_failure;
	else if (transaction != NULL && enlist(request, operation, transaction, job, &failure))
	{
		reply_with_answer(request, operation, job);
		return;
	}
	request_doom_transaction(request, &failure);
	request_fail(request, &failure);
}

static bool
run_at_commit(Request *request, const Operation *operation, Failure *failure)
{
	Transaction *transaction = request_transaction(request, failure);
	Job *ahead;

	g_assert((operation->answer == NULL) == (operation->prepare_ahead == NULL));
	if (transaction == NULL)
		return false;
	if (operation->prepare_ahead == NULL)
	{
		if (!enlist(request, operation, transaction, NULL, failure))
			return false;
		request_reply(request, STATUS_OK, NULL);
		return true;
	}

	ahead = job_new(request->token, job_ahead_finished, request);
	if (!keep_if_prepared(ahead, operation, operation->prepare_ahead(request, ahead, failure)))
		return false;
	transaction_await_piece(transaction);
	request_submit(request, ahead);
	return true;
}

static void
serve(Request *request)
{
	const Operation *operation = find_operation(request->operation);
	bool is_enlisted =
		request->is_transactional && (operation == NULL || operation->timing != AT_ONCE);
	Failure failure;

	if (operation == NULL)
		failure_set(&failure, FAILURE_NOT_IMPLEMENTED,
					"The operation \"%.200s\" is not implemented.", request->operation);
	else if (check(request, operation, &failure) && redirect(request, &failure) &&
			 (is_enlisted ? run_at_commit : run_at_once)(request, operation, &failure))
		return;
	if (is_enlisted)
		request_doom_transaction(request, &failure);
	request_fail(request, &failure);
}

static void
take_transfer(Link *link, const Transfer *transfer)
{
	Request *request = request_read(link, transfer);

	if (request != NULL)
		serve(request);
}

static void
attach(Link *link)
{
	intake_open(link, settings.max_message_size, settings.max_message_size);
}

const LinkKind management_kind = {
	.size = sizeof(Link), .attach = attach, .transfer = take_transfer};
