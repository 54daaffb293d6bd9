/*
 * producer.c
 *		A link on which a client sends to a queue or topic.
 *
 * Each transfer, a whole batch included, is one job, and is answered after its
 * commit.
 */
#include "amqp/intake.h"
#include "amqp/producer.h"
#include "wire/inbound.h"
#include "wire/sections.h"

#define BATCH_FORMAT 0x80013700

static void
on_probed(const Job *job, const Failure *failure, void *context)
{
	Link *link = context;

	if (failure != NULL)
		link_end(link, failure);
	else if (!link->has_ended)
		intake_open(link, settings.max_message_size);
}

static void
attach(Link *link)
{
	AmqpValue properties = amqp_field(&link->connection->frame->performative, ATTACH_PROPERTIES);
	Failure failure;
	Job *job;

	/* SDKs send via another entity only within a transaction. */
	if (amqp_lookup(&properties, "com.microsoft:transfer-destination-address").type != AMQP_NULL)
	{
		refuse_transactions(&failure);
		link_end(link, &failure);
		return;
	}

	/* This sends nothing, but fails as a send would. */
	job = job_new(link_token(link), on_probed, link);
	job_query(job, "SELECT FROM sb.send_batch($1, NULL::text[])");
	job_text(job, link->path);
	job_allow_sharing(job);
	link_submit(link, job);
}

typedef struct Transfer
{
	Link *link;
	pn_delivery_t *delivery; /* gone, if the link is severed */
	size_t size;			 /* of the buffer that Proton keeps with it */
} Transfer;

static void
answer(Transfer *transfer, const Failure *failure)
{
	Link *link = transfer->link;

	if (link->pn != NULL)
	{
		/* A client that waits for no answer can be told only by a detach. */
		if (failure != NULL && pn_delivery_settled(transfer->delivery))
			link_end(link, failure);
		delivery_answer(transfer->delivery, failure);
	}
	link_end_work(link, transfer->size);
	g_free(transfer);
}

static void
on_sent(const Job *job, const Failure *failure, void *context)
{
	answer(context, failure);
}

static bool
add_send(Job *job, const Link *link, Bytes payload, Failure *failure)
{
	g_autoptr(GArray) messages = NULL;

	if (link->message_format == 0)
		return inbound_add_send(job, link->path, &payload, 1, failure);
	if (link->message_format != BATCH_FORMAT)
		return failure_set(failure, FAILURE_NOT_IMPLEMENTED, "Message format %#x is unknown.", link->message_format);

	messages = g_array_new(false, false, sizeof(Bytes));
	return sections_split_batch(payload, messages, failure) &&
		   inbound_add_send(job, link->path, (const Bytes *) messages->data, messages->len, failure);
}

static void
take_delivery(Link *link, pn_delivery_t *delivery)
{
	g_autoptr(GByteArray) payload = intake_read(link, delivery);
	Transfer *transfer;
	Failure failure;
	Job *job;

	if (payload == NULL)
		return;
	transfer = g_new(Transfer, 1);
	*transfer = (Transfer){link, delivery, MIN(payload->len, MAX_FRAME_SIZE)};
	link_begin_work(link, transfer->size);
	job = job_new(link_token(link), on_sent, transfer);
	if (!add_send(job, link, bytes_of_array(payload), &failure))
	{
		job_free(job);
		answer(transfer, &failure);
		return;
	}
	job_allow_sharing(job);
	link_submit(link, job);
}

const LinkKind producer_kind = {.size = sizeof(Link), .attach = attach, .delivery = take_delivery};
