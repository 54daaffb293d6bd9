/*
 * source.c
 *		What a receiver's attach asks of its source, besides the address.
 *
 * The standard lets a server leave out of its answer what it does not serve, but
 * clients do not look.  One that asked to browse, or for some messages only, would
 * go on to consume them all.  So such a link is refused.
 */
#include "amqp/source.h"
#include "transport/transport.h"

/* The fields of a source that are read, by their places. */
enum
{
	SOURCE_DISTRIBUTION_MODE = 6,
	SOURCE_FILTERS = 7,
	SOURCE_DEFAULT_OUTCOME = 8,
	SOURCE_CAPABILITIES = 10,
};

#define MODIFIED_UNDELIVERABLE_HERE 1

#define MAX_QUOTED_SIZE 100

static bool
is_word(const AmqpValue *value, const char *word)
{
	return amqp_is_text(value) && bytes_spell(value->content, word);
}

static bool
refuse(const char *noun, const AmqpValue *name, const char *advice, Failure *failure)
{
	g_autofree char *text = amqp_text(name);

	return failure_set(failure, FAILURE_NOT_IMPLEMENTED, "The %s \"%.*s\" is not implemented. %s",
					   noun, MAX_QUOTED_SIZE, text ? text : "?", advice);
}

static bool
check_distribution_mode(const AmqpValue *source, Failure *failure)
{
	AmqpValue mode = amqp_field(source, SOURCE_DISTRIBUTION_MODE);

	if (mode.type == AMQP_NULL || is_word(&mode, "move"))
		return true;
	return refuse("distribution mode", &mode, "Peek to see messages without taking them.", failure);
}

static bool
check_filters(const AmqpValue *source, AddressKind kind, Failure *failure)
{
	AmqpValue filters = amqp_field(source, SOURCE_FILTERS);
	AmqpIterator entries = amqp_elements(&filters);
	AmqpValue name;
	AmqpValue value;

	if (filters.type != AMQP_NULL && filters.type != AMQP_MAP)
		return failure_set(failure, FAILURE_BAD_ARGUMENT, "A source's filters must be a map.");
	while (amqp_next(&entries, &name) && amqp_next(&entries, &value))
	{
		if (kind != ADDRESS_ENTITY || !is_word(&name, SESSION_FILTER))
			return refuse("link filter", &name, "Use the rules of a subscription.", failure);
	}
	return true;
}

/*
 * A message that gets no outcome returns when its lock lapses, so we serve only the defaults that
 * return it.
 */
static bool
check_default_outcome(const AmqpValue *source, Failure *failure)
{
	AmqpValue outcome = amqp_field(source, SOURCE_DEFAULT_OUTCOME);
	bool defers = amqp_field(&outcome, MODIFIED_UNDELIVERABLE_HERE).bits != 0;

	if (outcome.type == AMQP_NULL ||
		amqp_is_described_as(&outcome, DELIVERY_RELEASED, "amqp:released:list") ||
		(amqp_is_described_as(&outcome, DELIVERY_MODIFIED, "amqp:modified:list") && !defers))
		return true;
	return failure_set(
		failure, FAILURE_NOT_IMPLEMENTED,
		"A default outcome that does not return the message is not implemented. Settle each message.");
}

/*
 * A receiver that takes its source for a topic expects copies of its own, which only a subscription
 * has.
 */
static bool
check_capability(const AmqpValue *capability, const char *path, Failure *failure)
{
	if (is_word(capability, "queue") ||
		(is_word(capability, "topic") && strstr(path, "/subscriptions/") != NULL))
		return true;
	return refuse("source capability", capability,
				  "Receive from a queue or a subscription, by its path.", failure);
}

/* The field holds one symbol, or an array of them. */
static bool
check_capabilities(const AmqpValue *source, const char *path, Failure *failure)
{
	AmqpValue capabilities = amqp_field(source, SOURCE_CAPABILITIES);
	AmqpIterator elements = amqp_elements(&capabilities);
	AmqpValue capability;

	if (capabilities.type != AMQP_NULL && !amqp_is_compound(&capabilities))
		return check_capability(&capabilities, path, failure);
	while (amqp_next(&elements, &capability))
	{
		if (!check_capability(&capability, path, failure))
			return false;
	}
	return true;
}

bool
source_check(const AmqpValue *source, const char *path, AddressKind kind, Failure *failure)
{
	return check_distribution_mode(source, failure) && check_filters(source, kind, failure) &&
		   check_default_outcome(source, failure) && check_capabilities(source, path, failure);
}

bool
source_wants_session(const AmqpValue *source, AmqpValue *session_id)
{
	AmqpValue filters = amqp_field(source, SOURCE_FILTERS);
	AmqpIterator entries = amqp_elements(&filters);
	AmqpValue name;

	while (amqp_next(&entries, &name) && amqp_next(&entries, session_id))
	{
		if (is_word(&name, SESSION_FILTER))
			return true;
	}
	return false;
}
