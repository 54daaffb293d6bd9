/*
 * coordinator.c
 *		A link on which a client begins and ends transactions.
 *
 * It needs no token, since clients may use it before they have put any.  Rights are checked on the
 * work.  Requests are answered in order: Qpid JMS sends the next declare right behind a discharge.
 */
#include "amqp/coordinator.h"

#include "amqp/intake.h"
#include "amqp/transaction.h"

#define MAX_CONTROL_SIZE (4 * KIB)

typedef struct Coordinator
{
	Link link;
	GQueue transactions; /* that it began, and that are open */
	GQueue answers;		 /* that are yet to be given, oldest first */
} Coordinator;

typedef struct Answer
{
	Coordinator *coordinator;
	Receipt receipt;
	bool is_ready;
	bool is_withheld;
	GByteArray *declared; /* the outcome of a declare that succeeded, or NULL */
	bool has_failed;
	Failure failure;
} Answer;

static void
give(const Answer *answer)
{
	Endpoint *endpoint = answer->coordinator->link.endpoint;

	if (endpoint == NULL || answer->is_withheld)
		return;
	if (answer->declared != NULL)
		endpoint_answer_with(endpoint, answer->receipt, bytes_of_array(answer->declared));
	else
		endpoint_answer(endpoint, answer->receipt, answer->has_failed ? &answer->failure : NULL);
}

/* Gives this answer, unless it must wait for an earlier one, and those that waited for it. */
static void
make_ready(Answer *answer, const Failure *failure)
{
	Coordinator *coordinator = answer->coordinator;

	answer->is_ready = true;
	answer->has_failed = failure != NULL;
	if (failure != NULL)
		answer->failure = *failure;
	while ((answer = g_queue_peek_head(&coordinator->answers)) != NULL && answer->is_ready)
	{
		give(g_queue_pop_head(&coordinator->answers));
		g_clear_pointer(&answer->declared, g_byte_array_unref);
		g_free(answer);
		link_end_work(&coordinator->link, sizeof(Answer));
	}
}

/* A rejection would say that it was rolled back, so doubt is told by a detach without an answer. */
static void
on_ended(Ending ending, const Failure *failure, void *context)
{
	Answer *answer = context;
	Failure reworded;

	answer->is_withheld = ending == ENDING_IN_DOUBT;
	if (answer->is_withheld)
		link_end(&answer->coordinator->link, failure);

	/* Qpid JMS reports a commit as rolled back under every condition but the one that says so. */
	if (failure != NULL && failure->kind == FAILURE_ROLLED_BACK &&
		answer->coordinator->link.connection->dialect == DIALECT_JMS)
	{
		failure_set(&reworded, FAILURE_NOT_ALLOWED, "%s", failure->description);
		failure = &reworded;
	}
	make_ready(answer, failure);
}

static bool
declare(Link *link, Answer *answer, Failure *failure)
{
	Transaction *transaction = transaction_begin(link, &answer->coordinator->transactions, failure);

	if (transaction == NULL)
		return false;
	answer->declared = g_byte_array_new();
	declared_put(answer->declared, transaction_id(transaction));
	make_ready(answer, NULL);
	return true;
}

/* If this succeeds, the answer is made ready, now or later. */
static bool
serve(Link *link, Bytes message, Answer *answer, Failure *failure)
{
	Transaction *transaction;
	Control control;

	if (!control_read(message, &control, failure))
		return false;
	if (control.kind == CONTROL_DECLARE)
		return declare(link, answer, failure);
	transaction = transaction_find(link->connection, &control.id, failure);
	if (transaction == NULL)
		return false;
	transaction_end(transaction, link, control.kind == CONTROL_COMMIT, on_ended, answer);
	return true;
}

static void
take_transfer(Link *link, const Transfer *transfer)
{
	g_autoptr(GByteArray) message = intake_read(link, transfer);
	Answer *answer;
	Failure failure;

	if (message == NULL)
		return;
	if (transfer->receipt.client_has_settled)
	{
		failure_set(&failure, FAILURE_NOT_ALLOWED,
					"A declare or a discharge must not be sent settled.");
		link_end(link, &failure);
		return;
	}
	answer = g_new(Answer, 1);
	*answer = (Answer){.coordinator = (Coordinator *) link, .receipt = transfer->receipt};
	g_queue_push_tail(&answer->coordinator->answers, answer);
	link_begin_work(link, sizeof(Answer));
	if (!serve(link, bytes_of_array(message), answer, &failure))
		make_ready(answer, &failure);
}

static void
attach(Link *link)
{
	g_autoptr(GByteArray) target = g_byte_array_new();

	coordinator_target_put(target);
	intake_open_with(
		link,
		&(AttachAnswer){.max_message_size = MAX_CONTROL_SIZE, .target = bytes_of_array(target)},
		MAX_CONTROL_SIZE);
}

static void
end(Link *link)
{
	Transaction *transaction;

	while ((transaction = g_queue_peek_head(&((Coordinator *) link)->transactions)) != NULL)
		transaction_end(transaction, link, false, NULL, NULL);
}

const LinkKind coordinator_kind = {
	.size = sizeof(Coordinator),
	.attach = attach,
	.transfer = take_transfer,
	.end = end,
};
