/*
 * events.c
 *		Acting on what the client does with its links.
 */
#include "amqp/address.h"
#include "amqp/cbs.h"
#include "amqp/consumer.h"
#include "amqp/events.h"
#include "amqp/management.h"
#include "amqp/producer.h"
#include "amqp/source.h"

#define COORDINATOR_DESCRIPTOR 0x30

/* Enough to put a token. */
#define MAX_LINKS_OF_STRANGER 16

/* Links and sessions that were refused count until the client lets go of them. */
#define SLACK 64
#define SLACK_OF_STRANGER 16

static int
link_limit(const Connection *connection)
{
	return peer_is_stranger(connection->peer) ? MIN(MAX_LINKS_OF_STRANGER, settings.max_links)
											  : settings.max_links;
}

bool
events_check_counts(const Connection *connection, Failure *failure)
{
	int limit =
		link_limit(connection) + (peer_is_stranger(connection->peer) ? SLACK_OF_STRANGER : SLACK);

	if (connection->transport->link_count > limit)
		return failure_set(failure, FAILURE_LIMIT_EXCEEDED, "The connection has too many links.");
	if (g_hash_table_size(connection->transport->sessions) > (unsigned) limit)
		return failure_set(failure, FAILURE_LIMIT_EXCEEDED,
						   "The connection has too many sessions.");
	return true;
}

static const LinkKind *
choose_kind(AddressKind address, bool client_sends)
{
	if (address == ADDRESS_ENTITY)
		return client_sends ? &producer_kind : &consumer_kind;
	if (!client_sends)
		return &reply_kind;
	return address == ADDRESS_CBS ? &cbs_kind : &management_kind;
}

/* Every link but those of $cbs gets its token here, and has one for good. */
static bool
start_link(Connection *connection, Endpoint *endpoint, Failure *failure)
{
	AmqpValue node =
		endpoint_field(endpoint, endpoint->client_sends ? ATTACH_TARGET : ATTACH_SOURCE);
	AmqpValue address_field = amqp_field(&node, TERMINUS_ADDRESS);
	g_autofree char *address = amqp_text(&address_field);
	g_autofree char *path = NULL;
	g_autofree char *audience = NULL;
	const char *token = NULL;
	AddressKind kind;
	Link *link;

	if (connection->transport->link_count > link_limit(connection))
		return failure_set(failure, FAILURE_LIMIT_EXCEEDED,
						   "A connection may have at most %d links.", link_limit(connection));
	if (amqp_is_described_as(&node, COORDINATOR_DESCRIPTOR, "amqp:coordinator:list"))
		return refuse_transactions(failure);
	if (amqp_field(&node, TERMINUS_DYNAMIC).bits != 0)
		return failure_set(failure, FAILURE_NOT_IMPLEMENTED,
						   "Dynamic nodes, or temporary queues, are not implemented.");
	path = address_parse(address, &kind, failure);
	if (path == NULL || (!endpoint->client_sends && !source_check(&node, path, kind, failure)))
		return false;
	audience = address_audience(path, kind);
	if (kind != ADDRESS_CBS &&
		(token = credentials_find(connection->credentials, audience)) == NULL)
		return refuse_without_token(audience, failure);

	link = link_new(connection, endpoint, choose_kind(kind, endpoint->client_sends),
					g_steal_pointer(&path), g_steal_pointer(&audience), token);
	link->kind->attach(link);
	return true;
}

static void
on_attached(void *connection, Endpoint *endpoint)
{
	Failure failure;

	if (start_link(connection, endpoint, &failure))
		return;
	endpoint_set_error(endpoint, &failure);
	endpoint_release(endpoint);
}

static void
on_flowed(Endpoint *endpoint, const Flow *flow)
{
	Link *link = endpoint->owner;

	if (!link->has_ended && link->kind->flow != NULL)
		link->kind->flow(link, flow);
	link_wake(link);
}

static void
on_transferred(Endpoint *endpoint, const Transfer *transfer)
{
	Link *link = endpoint->owner;

	if (!link->has_ended)
		link->kind->transfer(link, transfer);
}

static void
on_disposed(Delivery *delivery, const Disposition *disposition)
{
	Link *link = delivery->endpoint->owner;

	if (!link->has_ended)
		link->kind->disposition(link, delivery, disposition);
}

static void
on_progressed(Endpoint *endpoint)
{
	link_wake(endpoint->owner);
}

static void
on_left(Endpoint *endpoint)
{
	link_end(endpoint->owner, NULL);
	link_wake(endpoint->owner);
}

const TransportHandler link_events = {on_attached, on_flowed,	  on_transferred,
									  on_disposed, on_progressed, on_left};
