/*
 * producer.c
 *		A link on which a client sends to a queue or topic.
 *
 * Each transfer, a whole batch included, is one job, and is answered after its
 * commit.  In a transaction it is answered as soon as it is enlisted.
 */
#include "amqp/intake.h"
#include "amqp/producer.h"
#include "db/row.h"
#include "db/watch.h"
#include "sql/inbound.h"
#include "sql/statements.h"
#include "wire/sections.h"

#define SINGLE_FORMAT 0
#define BATCH_FORMAT 0x80013700

static const char *
destination_of(const Link *link)
{
	return link->destination ? link->destination : link->path;
}

/*
 * Gives the job the rights with which to send.  A message that is sent via an entity goes straight
 * to its destination, but takes the right to send to both, and each may have its own token.
 */
static bool
add_passage(Job *job, const Link *link, Failure *failure)
{
	const char *token;

	if (link->destination == NULL)
		return true;
	job_query(job, sql_try_sending);
	job_text(job, link->path);
	if (!intake_destination_token(link, &token, failure))
		return false;
	job_use_token(job, token);
	return true;
}

/*
 * SDKs size their batches by the limit that is announced, and some allocate that
 * much for each.  It is the database that enforces it, since it may be changed.
 */
static void
on_probed(const Job *job, const Failure *failure, void *context)
{
	Link *link = context;

	if (failure != NULL)
		link_end(link, failure);
	else if (!link->has_ended)
		intake_open(link, row_int((Row){job_last_result(job), 0}, 0), settings.max_message_size);
}

static void
attach(Link *link)
{
	Job *job = job_new(link_token(link), on_probed, link);
	Failure failure;

	if (!add_passage(job, link, &failure))
	{
		job_free(job);
		link_end(link, &failure);
		return;
	}
	job_query(job, sql_try_sending);
	job_text(job, destination_of(link));
	job_query(job, sql_max_message_bytes);
	job_text(job, destination_of(link));
	job_allow_sharing(job);
	link_submit(link, job);
}

/* A message or batch that awaits its answer. */
typedef struct Send
{
	Link *link;
	Receipt receipt;
} Send;

static void
answer(Send *send, const Failure *failure)
{
	Link *link = send->link;

	/* A client that waits for no answer can be told only by a detach. */
	if (failure != NULL && send->receipt.client_has_settled)
		link_end(link, failure);
	if (link->endpoint != NULL)
		endpoint_answer(link->endpoint, send->receipt, failure);
	g_free(send);
}

static void
on_sent(const Job *job, const Failure *failure, void *context)
{
	Send *send = context;

	if (failure == NULL)
		watches_note_send(destination_of(send->link));
	answer(send, failure);
}

static bool
add_send(Job *job, const Link *link, uint32_t format, Bytes payload, Failure *failure)
{
	g_autoptr(GArray) messages = NULL;

	if (format == SINGLE_FORMAT)
		return inbound_add_send(job, destination_of(link), &payload, 1, failure);
	if (format != BATCH_FORMAT)
		return failure_set(failure, FAILURE_NOT_IMPLEMENTED, "Message format %#x is unknown.",
						   format);

	messages = g_array_new(false, false, sizeof(Bytes));
	return sections_split_batch(payload, messages, failure) &&
		   inbound_add_send(job, destination_of(link), (const Bytes *) messages->data,
							messages->len, failure);
}

static void
enlist(Send *send, Transaction *transaction, Job *job)
{
	g_autoptr(GByteArray) state = g_byte_array_new();
	Failure failure;

	if (!transaction_enlist(transaction, job, &failure))
	{
		answer(send, &failure);
		return;
	}
	transaction_note_send(transaction, destination_of(send->link));
	transactional_state_put(state, transaction_id(transaction), DELIVERY_ACCEPTED);
	endpoint_answer_with(send->link->endpoint, send->receipt, bytes_of_array(state));
	g_free(send);
}

static void
take_transfer(Link *link, const Transfer *transfer)
{
	g_autoptr(GByteArray) payload = intake_read(link, transfer);
	Transaction *transaction;
	Send *send;
	Failure failure;
	Job *job;

	if (payload == NULL)
		return;
	send = g_new(Send, 1);
	*send = (Send){link, transfer->receipt};
	job = job_new(link_token(link), on_sent, send);
	if (!intake_transaction(link, &transaction, &failure) || !add_passage(job, link, &failure) ||
		!add_send(job, link, transfer->message_format, bytes_of_array(payload), &failure))
	{
		job_free(job);
		if (transaction != NULL)
			transaction_doom(transaction, &failure);
		answer(send, &failure);
		return;
	}
	job_allow_sharing(job);
	if (transaction != NULL)
	{
		enlist(send, transaction, job);
		return;
	}
	if (transfer->message_format == SINGLE_FORMAT && link->destination == NULL)
		inbound_allow_merging(job);
	link_submit(link, job);
}

const LinkKind producer_kind = {
	.size = sizeof(Link), .right = "Send", .attach = attach, .transfer = take_transfer};
