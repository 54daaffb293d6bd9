/*
 * intake.c
 *		Putting a client's messages together from their frames.
 *
 * Credit is plentiful, since SDKs give up quickly without it.  What slows a
 * client down is that its connection is no longer read.
 */
#include "amqp/intake.h"

#define CREDIT 2000

void
intake_open(Link *link, size_t max_message_size)
{
	link_echo(link);
	pn_link_set_max_message_size(link->pn, max_message_size);
	link_open(link);
	pn_link_flow(link->pn, CREDIT);
}

/* Settled with no outcome, some clients would take it for sent. */
void
intake_refuse(pn_delivery_t *delivery)
{
	if (!pn_delivery_readable(delivery))
		return;
	pn_condition_copy(pn_disposition_condition(pn_delivery_local(delivery)), pn_link_condition(pn_delivery_link(delivery)));
	pn_delivery_update(delivery, PN_REJECTED);
	pn_delivery_settle(delivery);
}

static bool
check_room(const Link *link, size_t more, Failure *failure)
{
	size_t limit = pn_link_max_message_size(link->pn);

	if (!link->is_open)
		return failure_set(failure, FAILURE_NOT_ALLOWED, "A message was sent without credit.");
	if ((link->partial ? link->partial->len : 0) + more > limit)
		return failure_set(failure, FAILURE_TOO_LARGE, "A message or batch may have at most %zu bytes.", limit);
	if (link->connection->partial_size + more > 2 * MAX((size_t) settings.max_message_size, MIB))
		return failure_set(failure, FAILURE_LIMIT_EXCEEDED, "Too many large messages are arriving at once.");
	return true;
}

GByteArray *
intake_read(Link *link, pn_delivery_t *delivery)
{
	Connection *connection = link->connection;
	size_t more = pn_delivery_pending(delivery);
	GByteArray *message;
	Failure failure;

	if (!pn_delivery_readable(delivery) || connection->frame == NULL)
		return NULL;
	if (!check_room(link, more, &failure))
	{
		delivery_answer(delivery, &failure);
		link_end(link, &failure);
		return NULL;
	}

	if (link->partial == NULL)
	{
		/* Later frames need not repeat the format. */
		link->partial = g_byte_array_new();
		link->message_format = (uint32_t) frame_number(connection->frame, TRANSFER_MESSAGE_FORMAT);
	}
	message = g_byte_array_set_size(link->partial, link->partial->len + more);
	connection->partial_size += more;
	if (more > 0)
		pn_link_recv(link->pn, (char *) message->data + message->len - more, more);
	if (pn_delivery_partial(delivery))
		return NULL;

	link->partial = NULL;
	connection->partial_size -= message->len;
	pn_link_advance(link->pn);
	if (pn_link_credit(link->pn) < CREDIT / 2)
		pn_link_flow(link->pn, CREDIT / 2);

	if (pn_delivery_aborted(delivery))
		pn_delivery_settle(delivery);
	else if (pn_delivery_remote_state(delivery) == TRANSACTIONAL_STATE)
	{
		refuse_transactions(&failure);
		delivery_answer(delivery, &failure);
	}
	else
		return message;
	g_byte_array_unref(message);
	return NULL;
}
