/*
 * events.c
 *		Acting on what the client does with its links.
 */
#include "amqp/address.h"
#include "amqp/browser.h"
#include "amqp/cbs.h"
#include "amqp/consumer.h"
#include "amqp/coordinator.h"
#include "amqp/events.h"
#include "amqp/management.h"
#include "amqp/opening.h"
#include "amqp/producer.h"
#include "amqp/source.h"
#include "amqp/subscription.h"
#include "amqp/tie.h"
#include "amqp/transaction.h"

#define DESTINATION_PROPERTY "com.microsoft:transfer-destination-address"

#define DELETE_ON_CLOSE 0x2b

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
choose_kind(const AmqpValue *node, const char *path, AddressKind address, bool client_sends)
{
	if (address == ADDRESS_ENTITY && client_sends)
		return &producer_kind;
	if (node->type == AMQP_NULL)
		return &unsubscriber_kind;
	if (address == ADDRESS_ENTITY)
		return source_use(node, path) == SOURCE_TO_BROWSE ? &browser_kind : &consumer_kind;
	if (!client_sends)
		return &reply_kind;
	return address == ADDRESS_CBS ? &cbs_kind : &management_kind;
}

/* Gives a new string, or NULL unless the link is to send via its address to another entity. */
static bool
read_destination(const Endpoint *endpoint, char **destination, Failure *failure)
{
	AmqpValue properties = endpoint_field(endpoint, ATTACH_PROPERTIES);
	AmqpValue property = amqp_lookup(&properties, DESTINATION_PROPERTY);
	g_autofree char *address = amqp_text(&property);
	AddressKind kind;

	if (!endpoint->client_sends || property.type == AMQP_NULL)
		return true;
	*destination = address_parse(address, &kind, failure);
	if (*destination != NULL && kind != ADDRESS_ENTITY)
		return failure_set(failure, FAILURE_BAD_ARGUMENT,
						   "The property " DESTINATION_PROPERTY " must name a queue or topic.");
	return *destination != NULL;
}

/* A dynamic node is a temporary entity, which ends with the link that made it. */
static bool
check_dynamic(const AmqpValue *node, Failure *failure)
{
	AmqpValue properties = amqp_field(node, TERMINUS_DYNAMIC_PROPERTIES);
	AmqpValue policy = amqp_lookup(&properties, "lifetime-policy");

	if (amqp_field(node, TERMINUS_DURABLE).bits == 0 &&
		(policy.type == AMQP_NULL ||
		 amqp_is_described_as(&policy, DELETE_ON_CLOSE, "amqp:delete-on-close:list")))
		return true;
	return failure_set(failure, FAILURE_NOT_IMPLEMENTED,
					   "A dynamic node that outlasts its link is not implemented.");
}

/*
 * Returns a new string, or NULL with a failure: the path that the link begins with.  One that will
 * find its entity by other means than its address has the path below which that must be.
 */
static char *
read_path(const Endpoint *endpoint, const AmqpValue *node, AddressKind *kind, Failure *failure)
{
	AmqpValue address_field = amqp_field(node, TERMINUS_ADDRESS);
	g_autofree char *address = amqp_text(&address_field);

	*kind = ADDRESS_ENTITY;
	if (amqp_field(node, TERMINUS_DYNAMIC).bits != 0)
		return check_dynamic(node, failure) ? g_strdup(TEMPORARY_PATH) : NULL;
	if (!endpoint->client_sends && node->type == AMQP_NULL)
		return g_strdup("");
	return address_parse(address, kind, failure);
}

static bool
is_relay(const AmqpValue *target)
{
	return target->type == AMQP_LIST && amqp_field(target, TERMINUS_ADDRESS).type == AMQP_NULL &&
		   amqp_field(target, TERMINUS_DYNAMIC).bits == 0;
}

/*
 * A coordinator, a relay and the links of $cbs need no token.  Every other link gets its token
 * here, and has one for good.
 */
static bool
start_link(Connection *connection, Endpoint *endpoint, Failure *failure)
{
	AmqpValue node =
		endpoint_field(endpoint, endpoint->client_sends ? ATTACH_TARGET : ATTACH_SOURCE);
	g_autofree char *path = NULL;
	g_autofree char *audience = NULL;
	g_autofree char *destination = NULL;
	const char *token = NULL;
	const LinkKind *link_kind;
	AddressKind kind;
	Link *link;

	if (connection->transport->link_count > link_limit(connection))
		return failure_set(failure, FAILURE_LIMIT_EXCEEDED,
						   "A connection may have at most %d links.", link_limit(connection));
	if (!read_destination(endpoint, &destination, failure))
		return false;
	if (destination != NULL && (target_is_coordinator(&node) || is_relay(&node)))
		return failure_set(failure, FAILURE_BAD_ARGUMENT,
						   "A link with the property " DESTINATION_PROPERTY
						   " needs the address of the entity to send via.");
	if (endpoint->client_sends && target_is_coordinator(&node))
	{
		link = link_new(connection, endpoint, &coordinator_kind, NULL, NULL, NULL);
		link->kind->attach(link);
		return true;
	}
	if (endpoint->client_sends && is_relay(&node))
	{
		if (peer_is_stranger(connection->peer))
			return refuse_without_token("", failure);
		link = link_new(connection, endpoint, &relay_kind, NULL, NULL, NULL);
		link->kind->attach(link);
		return true;
	}
	path = read_path(endpoint, &node, &kind, failure);
	if (path == NULL || (!endpoint->client_sends && !source_check(&node, path, kind, failure)))
		return false;
	audience = address_audience(path, kind);
	if (kind != ADDRESS_CBS &&
		(token = credentials_find(connection->credentials, audience)) == NULL)
		return refuse_without_token(audience, failure);

	link_kind = choose_kind(&node, path, kind, endpoint->client_sends);
	link = link_new(connection, endpoint, link_kind, g_steal_pointer(&path),
					g_steal_pointer(&audience), token);
	link->destination = g_steal_pointer(&destination);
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
	Failure failure;

	if (amqp_lookup(&flow->properties, "txn-id").type != AMQP_NULL)
	{
		failure_set(&failure, FAILURE_NOT_IMPLEMENTED,
					"Receiving cannot be part of a transaction. Settle the message in it instead.");
		link_end(link, &failure);
	}
	if (!link->has_ended && link->kind->flow != NULL)
		link->kind->flow(link, flow);
	link_wake(link);
}

static void
on_dropped(void *connection, const AmqpValue *state)
{
	transaction_doom_named(connection, state);
}

static void
on_transferred(Endpoint *endpoint, const Transfer *transfer)
{
	Link *link = endpoint->owner;

	if (!link->has_ended)
		link->kind->transfer(link, transfer);
	else
		on_dropped(link->connection, &transfer->state);
}

static void
on_disposed(Delivery *delivery, const Disposition *disposition)
{
	Link *link = delivery->endpoint->owner;

	if (!link->has_ended)
		link->kind->disposition(link, delivery, disposition);
	else
		on_dropped(link->connection, &disposition->state);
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

static void
on_opened(void *connection, const Frame *open)
{
	opening_begin(connection, open);
}

const TransportHandler link_events = {on_attached,	 on_flowed, on_transferred, on_disposed,
									  on_progressed, on_left,	on_dropped,		on_opened};
