/*
 * intake.c
 *		Putting a client's messages together from their frames.
 *
 * Credit is plentiful, since SDKs give up quickly without it.  What slows a
 * client down is that its connection is no longer read.
 */
#include "amqp/intake.h"

#include "amqp/cbs.h"
#include "wire/writer.h"

#define CREDIT 2000

/*
 * Unless it is told a batch's limit apart from a message's, an SDK may build one of up to this
 * size.
 */
#define ASSUMED_BATCH_SIZE MIB

static void
put_batch_limit(GByteArray *properties, size_t limit)
{
	size_t map = amqp_open(properties, AMQP_MAP);

	amqp_put_symbol(properties, "com.microsoft:max-message-batch-size");
	amqp_put_integer(properties, AMQP_ULONG, limit);
	amqp_close(properties, map);
}

void
intake_open(Link *link, size_t announced_size, size_t max_message_size)
{
	g_autoptr(GByteArray) properties = g_byte_array_new();
	AttachAnswer answer = {.max_message_size = MIN(announced_size, max_message_size)};

	if (answer.max_message_size < ASSUMED_BATCH_SIZE)
	{
		put_batch_limit(properties, answer.max_message_size);
		answer.properties = bytes_of_array(properties);
	}
	intake_open_with(link, &answer, max_message_size);
}

void
intake_open_with(Link *link, const AttachAnswer *answer, size_t max_message_size)
{
	link->max_message_size = max_message_size;
	link_open(link, answer);
	endpoint_give_credit(link->endpoint, CREDIT);
}

static bool
check_room(const Link *link, size_t more, Failure *failure)
{
	size_t limit = link->max_message_size;

	if (!link->is_open)
		return failure_set(failure, FAILURE_NOT_ALLOWED, "A message was sent without credit.");
	if ((link->partial ? link->partial->len : 0) + more > limit)
		return failure_set(failure, FAILURE_TOO_LARGE,
						   "A message or batch may have at most %zu bytes.", limit);
	if (link->connection->partial_size + more > 2 * MAX((size_t) settings.max_message_size, MIB))
		return failure_set(failure, FAILURE_LIMIT_EXCEEDED,
						   "Too many large messages are arriving at once.");
	return true;
}

bool
intake_transaction(const Link *link, Transaction **transaction, Failure *failure)
{
	*transaction = link->is_transactional
					   ? transaction_find(link->connection, &link->transaction_id, failure)
					   : NULL;
	return *transaction != NULL || !link->is_transactional;
}

bool
intake_destination_token(const Link *link, const char **token, Failure *failure)
{
	*token = credentials_find(link->connection->credentials, link->destination);
	return *token != NULL || refuse_without_token(link->destination, failure);
}

/*
 * Any of a message's frames may be the first to name its transaction.  That then awaits the
 * message, and so cannot commit if the link ends before all of it has come.
 */
static void
note_transaction(Link *link, const Transfer *transfer)
{
	Transaction *transaction;
	TransactionId id;
	Failure ignored;

	link->is_transactional &= !transfer->is_first;
	if (!transactional_state_read(&transfer->state, &id, NULL))
		return;
	if (!link->is_transactional)
	{
		link->is_transactional = true;
		link->transaction_id = id;
		if (intake_transaction(link, &transaction, &ignored))
			transaction_await_piece(transaction);
	}
	else if (memcmp(&id, &link->transaction_id, sizeof(id)) != 0)
		transaction_doom_named(link->connection, &transfer->state);
}

GByteArray *
intake_read(Link *link, const Transfer *transfer)
{
	g_autoptr(GByteArray) message = NULL;
	Transaction *transaction;
	Failure failure;

	note_transaction(link, transfer);
	intake_transaction(link, &transaction, &failure);
	if (!check_room(link, transfer->payload.size, &failure))
	{
		if (transaction != NULL)
			transaction_doom(transaction, &failure);
		endpoint_answer(link->endpoint, transfer->receipt, &failure);
		link_end(link, &failure);
		return NULL;
	}

	if (transfer->is_first)
		link->partial = g_byte_array_new();
	g_byte_array_append(link->partial, transfer->payload.data, transfer->payload.size);
	link->connection->partial_size += transfer->payload.size;
	if (!transfer->is_last)
		return NULL;

	if (transaction != NULL)
		transaction_stop_awaiting(transaction);
	message = g_steal_pointer(&link->partial);
	link->connection->partial_size -= message->len;
	if (link->endpoint->credit < CREDIT / 2)
		endpoint_give_credit(link->endpoint, CREDIT);
	return transfer->is_aborted ? NULL : g_steal_pointer(&message);
}
