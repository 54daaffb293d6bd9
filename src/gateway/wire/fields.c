/*
 * fields.c
 *		The fields of the properties section that sbmsg holds as text.
 */
#include "wire/fields.h"

#include "wire/scalar.h"
#include "wire/writer.h"

#define TYPE(type) (1U << (type))

/* Clients mix the two up, and are given back the one that the standard asks for. */
#define TEXT_TYPES (TYPE(AMQP_STRING) | TYPE(AMQP_SYMBOL))
#define ID_TYPES (TEXT_TYPES | TYPE(AMQP_ULONG) | TYPE(AMQP_UUID) | TYPE(AMQP_BINARY))

typedef struct FieldRule
{
	const char *name;
	unsigned types;
} FieldRule;

static const FieldRule header_rules[NUM_HEADER_FIELDS] = {
	[HEADER_DURABLE] = {"durable", TYPE(AMQP_BOOLEAN)},
	[HEADER_PRIORITY] = {"priority", TYPE(AMQP_UBYTE)},
	[HEADER_TTL] = {"ttl", TYPE(AMQP_UINT)},
	[HEADER_FIRST_ACQUIRER] = {"first-acquirer", TYPE(AMQP_BOOLEAN)},
	[HEADER_DELIVERY_COUNT] = {"delivery-count", TYPE(AMQP_UINT)},
};

static const FieldRule properties_rules[NUM_PROPERTIES_FIELDS] = {
	[FIELD_MESSAGE_ID] = {"message-id", ID_TYPES},
	[FIELD_USER_ID] = {"user-id", TYPE(AMQP_BINARY)},
	[FIELD_TO] = {"to", TEXT_TYPES},
	[FIELD_SUBJECT] = {"subject", TEXT_TYPES},
	[FIELD_REPLY_TO] = {"reply-to", TEXT_TYPES},
	[FIELD_CORRELATION_ID] = {"correlation-id", ID_TYPES},
	[FIELD_CONTENT_TYPE] = {"content-type", TEXT_TYPES},
	[FIELD_CONTENT_ENCODING] = {"content-encoding", TEXT_TYPES},
	[FIELD_ABSOLUTE_EXPIRY_TIME] = {"absolute-expiry-time", TYPE(AMQP_TIMESTAMP)},
	[FIELD_CREATION_TIME] = {"creation-time", TYPE(AMQP_TIMESTAMP)},
	[FIELD_GROUP_ID] = {"group-id", TEXT_TYPES},
	[FIELD_GROUP_SEQUENCE] = {"group-sequence", TYPE(AMQP_UINT)},
	[FIELD_REPLY_TO_GROUP_ID] = {"reply-to-group-id", TEXT_TYPES},
};

const PropertiesField text_fields[NUM_TEXT_FIELDS] = {
	FIELD_MESSAGE_ID, FIELD_CORRELATION_ID,	   FIELD_GROUP_ID,
	FIELD_SUBJECT,	  FIELD_CONTENT_TYPE,	   FIELD_TO,
	FIELD_REPLY_TO,	  FIELD_REPLY_TO_GROUP_ID,
};

static bool
follow_rules(const AmqpValue *values, const FieldRule *rules, size_t count, Failure *failure)
{
	for (size_t i = 0; i < count; i++)
	{
		if (values[i].descriptor.data != NULL ||
			(TYPE(values[i].type) & (rules[i].types | TYPE(AMQP_NULL))) == 0)
			return failure_set(failure, FAILURE_MALFORMED, "The message's %s has the wrong type.",
							   rules[i].name);
	}
	return true;
}

bool
fields_check(const AmqpValue header[NUM_HEADER_FIELDS],
			 const AmqpValue fields[NUM_PROPERTIES_FIELDS], Failure *failure)
{
	return follow_rules(header, header_rules, NUM_HEADER_FIELDS, failure) &&
		   follow_rules(fields, properties_rules, NUM_PROPERTIES_FIELDS, failure);
}

bool
field_needs_original(const AmqpValue *value)
{
	if (amqp_is_text(value))
		return memchr(value->content.data, '\0', value->content.size) != NULL;
	return value->type != AMQP_NULL;
}

Bytes
field_spell(const AmqpValue *value, char **made)
{
	Scalar scalar;

	if (!field_needs_original(value))
		return amqp_is_text(value) ? value->content : (Bytes){0};
	scalar = (Scalar){.text = g_string_new(NULL)};
	scalar_from_amqp(value, &scalar);
	*made = g_string_free(scalar.text, false);
	return bytes_of_string(*made);
}

void
field_put(GByteArray *out, PropertiesField field, Bytes text, const AmqpValue *original)
{
	AmqpType type =
		field == FIELD_CONTENT_TYPE || field == FIELD_CONTENT_ENCODING ? AMQP_SYMBOL : AMQP_STRING;
	g_autofree char *former = NULL;

	field_spell(original, &former);
	if (former == NULL || !bytes_spell(text, former))
		amqp_put_bytes(out, type, text);
	else if (amqp_is_text(original))
		amqp_put_bytes(out, type, original->content);
	else
		amqp_put_value(out, original);
}
