/*
 * producer.c
 *		A link on which a client sends to a queue or topic.
 *
 * Each transfer, a whole batch included, is one job, and is answered after its
 * commit.  In a transaction it is answered as soon as it is enlisted.
 */
#include "amqp/address.h"
#include "amqp/cbs.h"
#include "amqp/intake.h"
#include "amqp/producer.h"
#include "amqp/tie.h"
#include "db/row.h"
#include "db/watch.h"
#include "sql/inbound.h"
#include "sql/statements.h"
#include "wire/sections.h"

#define SINGLE_FORMAT 0
#define BATCH_FORMAT 0x80013700

typedef struct Producer
{
	Link link;
	Tie *tie; /* NULL unless its target is dynamic */
} Producer;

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
probe(Link *link)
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

static void
on_tied(Link *link)
{
	g_autoptr(GByteArray) target = g_byte_array_new();

	endpoint_put_terminus(target, false, bytes_of_string(link->path), (Bytes){0});
	intake_open_with(link,
					 &(AttachAnswer){.max_message_size = settings.max_message_size,
									 .target = bytes_of_array(target)},
					 settings.max_message_size);
}

static void
attach(Link *link)
{
	AmqpValue target = endpoint_field(link->endpoint, ATTACH_TARGET);
	AmqpValue capabilities = amqp_field(&target, TARGET_CAPABILITIES);

	if (amqp_field(&target, TERMINUS_DYNAMIC).bits != 0)
		((Producer *) link)->tie =
			tie_to_temporary(link, amqp_has_symbol(&capabilities, "temporary-topic"), on_tied);
	else
		probe(link);
}

static void
attach_relay(Link *link)
{
	intake_open(link, settings.max_message_size, settings.max_message_size);
}

/* A message or batch that awaits its answer. */
typedef struct Send
{
	Link *link;
	Receipt receipt;
	char *relayed_to; /* NULL unless the link is a relay */
} Send;

static const char *
entity_of(const Send *send)
{
	return send->relayed_to ? send->relayed_to : destination_of(send->link);
}

static void
free_send(Send *send)
{
	g_free(send->relayed_to);
	g_free(send);
}

static void
answer(Send *send, const Failure *failure)
{
	Link *link = send->link;

	/* A client that waits for no answer can be told only by a detach. */
	if (failure != NULL && send->receipt.client_has_settled)
		link_end(link, failure);
	if (link->endpoint != NULL)
		endpoint_answer(link->endpoint, send->receipt, failure);
	free_send(send);
}

static void
on_sent(const Job *job, const Failure *failure, void *context)
{
	Send *send = context;

	if (failure == NULL)
		watches_note_send(entity_of(send));
	answer(send, failure);
}

/* Finds where a message on a relay is to go, and gives the job the token for that. */
static bool
add_relay(Job *job, Send *send, uint32_t format, Bytes payload, Failure *failure)
{
	g_autofree char *address = NULL;
	const char *token;
	Sections sections;
	AddressKind kind;
	AmqpValue to;

	if (!sections_read(payload, &sections, failure))
		return false;
	to = amqp_field(&sections.properties, FIELD_TO);
	address = amqp_text(&to);
	if (format != SINGLE_FORMAT || address == NULL)
		return failure_set(failure, FAILURE_BAD_ARGUMENT,
						   "A link without an address takes single messages that have a \"to\".");
	send->relayed_to = address_parse(address, &kind, failure);
	if (send->relayed_to == NULL)
		return false;
	if (kind != ADDRESS_ENTITY)
		return failure_set(failure, FAILURE_BAD_ARGUMENT,
						   "A message's \"to\" must name a queue or topic.");
	token = credentials_find(send->link->connection->credentials, send->relayed_to);
	if (token == NULL)
		return refuse_without_token(send->relayed_to, failure);
	job_use_token(job, token);
	return true;
}

static bool
add_send(Job *job, const char *entity, uint32_t format, Bytes payload, Failure *failure)
{
	g_autoptr(GArray) messages = NULL;

	if (format == SINGLE_FORMAT)
		return inbound_add_send(job, entity, &payload, 1, failure);
	if (format != BATCH_FORMAT)
		return failure_set(failure, FAILURE_NOT_IMPLEMENTED, "Message format %#x is unknown.",
						   format);

	messages = g_array_new(false, false, sizeof(Bytes));
	return sections_split_batch(payload, messages, failure) &&
		   inbound_add_send(job, entity, (const Bytes *) messages->data, messages->len, failure);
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
	transaction_note_send(transaction, entity_of(send));
	transactional_state_put(state, transaction_id(transaction), DELIVERY_ACCEPTED);
	endpoint_answer_with(send->link->endpoint, send->receipt, bytes_of_array(state));
	free_send(send);
}

static void
take_transfer(Link *link, const Transfer *transfer)
{
	g_autoptr(GByteArray) payload = intake_read(link, transfer);
	bool is_relay = link->kind == &relay_kind;
	Transaction *transaction;
	Send *send;
	Failure failure;
	Job *job;

	if (payload == NULL)
		return;
	send = g_new(Send, 1);
	*send = (Send){.link = link, .receipt = transfer->receipt};
	job =
		is_relay ? job_new_without_token(on_sent, send) : job_new(link_token(link), on_sent, send);
	if (!intake_transaction(link, &transaction, &failure) || !add_passage(job, link, &failure) ||
		(is_relay &&
		 !add_relay(job, send, transfer->message_format, bytes_of_array(payload), &failure)) ||
		!add_send(job, entity_of(send), transfer->message_format, bytes_of_array(payload),
				  &failure))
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

static void
end(Link *link)
{
	Producer *producer = (Producer *) link;

	if (producer->tie != NULL)
		tie_end(producer->tie);
}

static void
destroy(Link *link)
{
	g_clear_pointer(&((Producer *) link)->tie, tie_free);
}

const LinkKind producer_kind = {
	.size = sizeof(Producer),
	.right = "Send",
	.attach = attach,
	.transfer = take_transfer,
	.end = end,
	.destroy = destroy,
};

const LinkKind relay_kind = {
	.size = sizeof(Link), .attach = attach_relay, .transfer = take_transfer};
