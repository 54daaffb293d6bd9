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

static bool
prepare(const Request *request, Job *job, Failure *failure)
{
	const Operation *operation = find_operation(request->operation);

	if (operation == NULL)
		return failure_set(failure, FAILURE_NOT_IMPLEMENTED,
						   "The operation \"%.200s\" is not implemented.", request->operation);
	if (request->body.type != AMQP_MAP)
		return failure_set(failure, FAILURE_BAD_ARGUMENT, "The request's body must be a map.");

	/* Only the operations that do not share a transaction can have large replies. */
	if (operation->answer != NULL && !operation->may_share)
	{
		if (!budget_has_output_room())
			return refuse_for_memory(failure);
		job_expect_bulk(job);
	}
	else if (operation->may_share)
		job_allow_sharing(job);
	return operation->prepare(request, job, failure);
}

static void
serve(Request *request)
{
	Job *job = job_new(request->token, job_finished, request);
	Failure failure;

	if (prepare(request, job, &failure))
		request_submit(request, job);
	else
	{
		job_free(job);
		request_fail(request, &failure);
	}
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
