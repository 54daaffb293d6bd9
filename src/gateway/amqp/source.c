/*
 * source.c
 *		What a receiver's attach asks of its source, besides the address.
 *
 * The standard lets a server leave out of its answer what it does not serve, but
 * clients do not look.  One that asked for some messages only would go on to
 * consume them all.  So such a link is refused.
 */
#include "amqp/source.h"
#include "transport/endpoint.h"

/* The fields of a source that are read, by their places. */
enum
{
	SOURCE_DISTRIBUTION_MODE = 6,
	SOURCE_FILTERS = 7,
	SOURCE_DEFAULT_OUTCOME = 8,
	SOURCE_CAPABILITIES = 10,
};

#define MODIFIED_UNDELIVERABLE_HERE 1

#define SELECTOR_DESCRIPTOR UINT64_C(0x0000468C00000004)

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

bool
source_has_capability(const AmqpValue *source, const char *capability)
{
	AmqpValue capabilities = amqp_field(source, SOURCE_CAPABILITIES);

	return amqp_has_symbol(&capabilities, capability);
}

static bool
is_taken_for_topic(const AmqpValue *source)
{
	return source_has_capability(source, "topic") ||
		   source_has_capability(source, "temporary-topic");
}

/* A receiver that takes a subscription for a topic has the copies of its own that it expects. */
SourceUse
source_use(const AmqpValue *source, const char *path)
{
	AmqpValue mode = amqp_field(source, SOURCE_DISTRIBUTION_MODE);

	if (amqp_field(source, TERMINUS_DYNAMIC).bits != 0)
		return SOURCE_TO_CONSUME;
	if (is_taken_for_topic(source))
		return strstr(path, "/subscriptions/") != NULL ? SOURCE_TO_CONSUME : SOURCE_TO_SUBSCRIBE;
	return is_word(&mode, "copy") ? SOURCE_TO_BROWSE : SOURCE_TO_CONSUME;
}

static bool
check_distribution_mode(const AmqpValue *source, SourceUse use, Failure *failure)
{
	AmqpValue mode = amqp_field(source, SOURCE_DISTRIBUTION_MODE);

	if (mode.type == AMQP_NULL || is_word(&mode, "move") ||
		(is_word(&mode, "copy") && use != SOURCE_TO_CONSUME))
		return true;
	return refuse("distribution mode", &mode,
				  "Only a queue's browser and a topic's subscriber get copies.", failure);
}

static bool
is_selector(const AmqpValue *filter)
{
	return amqp_is_described_as(filter, SELECTOR_DESCRIPTOR, "apache.org:selector-filter:string");
}

static bool
check_filters(const AmqpValue *source, AddressKind kind, SourceUse use, Failure *failure)
{
	AmqpValue filters = amqp_field(source, SOURCE_FILTERS);
	AmqpIterator entries = amqp_elements(&filters);
	bool may_want_session = kind == ADDRESS_ENTITY && use == SOURCE_TO_CONSUME &&
							amqp_field(source, TERMINUS_DYNAMIC).bits == 0;
	int selectors = 0;
	AmqpValue name;
	AmqpValue value;

	if (filters.type != AMQP_NULL && filters.type != AMQP_MAP)
		return failure_set(failure, FAILURE_BAD_ARGUMENT, "A source's filters must be a map.");
	while (amqp_next(&entries, &name) && amqp_next(&entries, &value))
	{
		g_autofree char *text = amqp_text(&value);

		if (is_word(&name, SESSION_FILTER) && may_want_session)
			continue;
		if (!is_selector(&value) || is_word(&name, SESSION_FILTER))
			return refuse("link filter", &name, "Use a selector, or the rules of a subscription.",
						  failure);
		if (use == SOURCE_TO_CONSUME)
			return refuse("link filter", &name,
						  "Only a topic's subscriber and a browser can have a selector.", failure);
		if (text == NULL || ++selectors > 1)
			return failure_set(failure, FAILURE_BAD_ARGUMENT,
							   "A source may have one selector, which is a string without a NUL.");
	}
	return true;
}

/*
 * A message whose gateway has died returns when its lock lapses, so we serve only the defaults
 * that return it.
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

static bool
check_capability(const AmqpValue *capability, SourceUse use, Failure *failure)
{
	if (is_word(capability, "queue") || is_word(capability, "temporary-queue") ||
		is_word(capability, "topic") || is_word(capability, "temporary-topic") ||
		(use == SOURCE_TO_SUBSCRIBE &&
		 (is_word(capability, "shared") || is_word(capability, "global"))))
		return true;
	return refuse("source capability", capability,
				  "Receive from a queue or a subscription by its path, or subscribe to a topic.",
				  failure);
}

/* The field holds one symbol, or an array of them. */
static bool
check_capabilities(const AmqpValue *source, SourceUse use, Failure *failure)
{
	AmqpValue capabilities = amqp_field(source, SOURCE_CAPABILITIES);
	AmqpIterator elements = amqp_elements(&capabilities);
	AmqpValue capability;

	if (capabilities.type != AMQP_NULL && !amqp_is_compound(&capabilities))
		return check_capability(&capabilities, use, failure);
	while (amqp_next(&elements, &capability))
	{
		if (!check_capability(&capability, use, failure))
			return false;
	}
	return true;
}

bool
source_check(const AmqpValue *source, const char *path, AddressKind kind, Failure *failure)
{
	SourceUse use = kind == ADDRESS_ENTITY ? source_use(source, path) : SOURCE_TO_CONSUME;

	return check_distribution_mode(source, use, failure) &&
		   check_filters(source, kind, use, failure) && check_default_outcome(source, failure) &&
		   check_capabilities(source, use, failure);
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

char *
source_selector(const AmqpValue *source)
{
	AmqpValue filters = amqp_field(source, SOURCE_FILTERS);
	AmqpIterator entries = amqp_elements(&filters);
	AmqpValue name;
	AmqpValue value;

	while (amqp_next(&entries, &name) && amqp_next(&entries, &value))
	{
		if (is_selector(&value))
			return amqp_text(&value);
	}
	return NULL;
}

Bytes
source_filters(const AmqpValue *source)
{
	AmqpValue filters = amqp_field(source, SOURCE_FILTERS);

	return filters.count > 0 ? filters.encoded : (Bytes){0};
}

bool
source_default_outcome(const AmqpValue *source, SettlementKind *kind)
{
	AmqpValue outcome = amqp_field(source, SOURCE_DEFAULT_OUTCOME);

	*kind = amqp_is_described_as(&outcome, DELIVERY_RELEASED, "amqp:released:list")
				? SETTLE_RELEASE
				: SETTLE_ABANDON;
	return outcome.type != AMQP_NULL;
}

bool
source_is_durable(const AmqpValue *source)
{
	return amqp_field(source, TERMINUS_DURABLE).bits != 0;
}
