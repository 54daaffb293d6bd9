/*
 * management_fields.c
 *		Reading the fields of a management request, with their shapes checked.
 */
#include <inttypes.h>

#include "amqp/management_fields.h"

static const char *const type_names[] = {
	[AMQP_BOOLEAN] = "a boolean", [AMQP_TIMESTAMP] = "a timestamp",
	[AMQP_BINARY] = "a binary",	  [AMQP_STRING] = "a string",
	[AMQP_MAP] = "a map",
};

static bool
refuse(const char *key, const AmqpValue *value, const char *expected, Failure *failure)
{
	if (value->type == AMQP_NULL)
		return failure_set(failure, FAILURE_BAD_ARGUMENT,
						   "The request lacks \"%s\", which must be %s.", key, expected);
	return failure_set(failure, FAILURE_BAD_ARGUMENT, "The request's \"%s\" must be %s.", key,
					   expected);
}

bool
field_of_type(const AmqpValue *map, const char *key, AmqpType type, Presence presence,
			  AmqpValue *value, Failure *failure)
{
	*value = amqp_lookup(map, key);
	if (value->type == type || (value->type == AMQP_NULL && presence == OPTIONAL))
		return true;
	return refuse(key, value, type_names[type], failure);
}

bool
field_text(const AmqpValue *map, const char *key, Presence presence, char **text, Failure *failure)
{
	AmqpValue value = amqp_lookup(map, key);

	*text = amqp_text(&value);
	if (*text != NULL || (value.type == AMQP_NULL && presence == OPTIONAL))
		return true;
	return refuse(key, &value, "a string of UTF-8 without a NUL", failure);
}

bool
field_integer(const AmqpValue *map, const char *key, int64_t min, int64_t max, int64_t *integer,
			  Failure *failure)
{
	AmqpValue value = amqp_lookup(map, key);
	g_autofree char *expected = NULL;

	if (amqp_integer(&value, integer) && *integer >= min && *integer <= max)
		return true;
	expected = g_strdup_printf("an integer from %" PRId64 " to %" PRId64, min, max);
	return refuse(key, &value, expected, failure);
}

bool
field_time(const AmqpValue *map, const char *key, int64_t *time, Failure *failure)
{
	AmqpValue value;

	if (!field_of_type(map, key, AMQP_TIMESTAMP, REQUIRED, &value, failure))
		return false;
	*time = CLAMP((int64_t) value.bits, 0, LAST_TIME);
	return true;
}

bool
field_elements(const AmqpValue *map, const char *key, uint32_t max_count, AmqpIterator *elements,
			   Failure *failure)
{
	AmqpValue value = amqp_lookup(map, key);
	g_autofree char *expected = NULL;

	*elements = amqp_elements(&value);
	if ((value.type == AMQP_LIST || value.type == AMQP_ARRAY) && value.count >= 1 &&
		value.count <= max_count)
		return true;
	expected = g_strdup_printf("a list or array of 1 to %" PRIu32 " elements", max_count);
	return refuse(key, &value, expected, failure);
}
