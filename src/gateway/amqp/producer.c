/*
 * producer.c
 *		A link on which a client sends to a queue or topic.
 *
 * Each transfer, a whole batch included, is one job, and is answered after its
 * commit.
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
		intake_open(link, row_int((Row){job_result(job, 1), 0}, 0), settings.max_message_size);
}

static void
attach(Link *link)
{
	AmqpValue properties = endpoint_field(link->endpoint, ATTACH_PROPERTIES);
	Failure failure;
	Job *job;

	/* SDKs send via another entity only within a transaction. */
	if (amqp_lookup(&properties, "com.microsoft:transfer-destination-address").type != AMQP_NULL)
	{
		refuse_transactions(&failure);
		link_end(link, &failure);
		return;
	}

	job = job_new(link_token(link), on_probed, link);
	job_query(job, sql_try_sending);
	job_text(job, link->path);
	job_query(job, sql_max_message_bytes);
	job_text(job, link->path);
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
		watches_note_send(send->link->path);
	answer(send, failure);
}

static bool
add_send(Job *job, const Link *link, uint32_t format, Bytes payload, Failure *failure)
{
	g_autoptr(GArray) messages = NULL;

	if (format == SINGLE_FORMAT)
		return inbound_add_send(job, link->path, &payload, 1, failure);
	if (format != BATCH_FORMAT)
		return failure_set(failure, FAILURE_NOT_IMPLEMENTED, "Message format %#x is unknown.",
						   format);

	messages = g_array_new(false, false, sizeof(Bytes));
	return sections_split_batch(payload, messages, failure) &&
		   inbound_add_send(job, link->path, (const Bytes *) messages->data, messages->len,
							failure);
}

static void
take_transfer(Link *link, const Transfer *transfer)
{
	g_autoptr(GByteArray) payload = intake_read(link, transfer);
	Send *send;
	Failure failure;
	Job *job;

	if (payload == NULL)
		return;
	send = g_new(Send, 1);
	*send = (Send){link, transfer->receipt};
	job = job_new(link_token(link), on_sent, send);
	if (!add_send(job, link, transfer->message_format, bytes_of_array(payload), &failure))
	{
		job_free(job);
		answer(send, &failure);
		return;
	}
	job_allow_sharing(job);
	if (transfer->message_format == SINGLE_FORMAT)
		inbound_allow_merging(job);
	link_submit(link, job);
}

const LinkKind producer_kind = {
	.size = sizeof(Link), .right = "Send", .attach = attach, .transfer = take_transfer};
