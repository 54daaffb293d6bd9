/*
 * jms_header.c
 *		The headers that a JMS selector can name, with the values that a JMS client would show.
 *
 * Some have no column, and are read from the envelope that the gateway stores: a prefix, and then
 * AMQP sections.  Any sender can write an envelope, so what cannot be read counts as absent.
 */
#include "postgres.h"

#include "fmgr.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "compat.h"
#include "rules/jms_header.h"

/* The magic and the version.  A byte for the form of the body follows them. */
#define ENVELOPE_MAGIC "AMQP\1"
#define ENVELOPE_PREFIX_SIZE 6

/* AMQP's format codes, descriptors and places of fields */
#define CODE_DESCRIBED 0x00
#define CODE_NULL 0x40
#define CODE_TRUE 0x41
#define CODE_UUID 0x98
#define CODE_BINARY8 0xa0
#define CODE_BINARY32 0xb0
#define CODE_LIST8 0xc0
#define CODE_LIST32 0xd0
#define SECTION_HEADER 0x70
#define SECTION_PROPERTIES 0x73
#define PLACE_DURABLE 0
#define PLACE_PRIORITY 1
#define PLACE_MESSAGE_ID 0
#define PLACE_USER_ID 1
#define PLACE_CORRELATION_ID 5
#define PLACE_CREATION_TIME 9
#define PLACE_GROUP_SEQUENCE 11

#define DEFAULT_PRIORITY 4
#define HIGHEST_PRIORITY 9

static const char *const header_names[] = {
	[JMS_CORRELATION_ID] = "JMSCorrelationID",
	[JMS_DELIVERY_MODE] = "JMSDeliveryMode",
	[JMS_MESSAGE_ID] = "JMSMessageID",
	[JMS_PRIORITY] = "JMSPriority",
	[JMS_TIMESTAMP] = "JMSTimestamp",
	[JMS_TYPE] = "JMSType",
	[JMS_GROUP_ID] = "JMSXGroupID",
	[JMS_GROUP_SEQUENCE] = "JMSXGroupSeq",
	[JMS_USER_ID] = "JMSXUserID",
};

/* An encoded value: its format code, and what follows that and its size. */
typedef struct Encoded
{
	uint8 code;
	const uint8 *bytes;
	size_t size;
} Encoded;

/* Finds the header of exactly that name, if a selector can read it. */
bool
sbmsg_jms_header_named(const char *name, int length, JmsHeader *header)
{
	for (*header = 0; *header < lengthof(header_names); ++*header)
	{
		if (strlen(header_names[*header]) == (size_t) length &&
			memcmp(header_names[*header], name, length) == 0)
			return true;
	}
	return false;
}

static uint64
number_in(Encoded value)
{
	uint64 number = value.code == CODE_TRUE;

	for (size_t i = 0; i < value.size; i++)
		number = number << 8 | value.bytes[i];
	return number;
}

static bool
take_bytes(Encoded *input, size_t size, Encoded *taken)
{
	if (size > input->size)
		return false;
	taken->bytes = input->bytes;
	taken->size = size;
	input->bytes += size;
	input->size -= size;
	return true;
}

/* A code's high four bits give the width of its value, or from CODE_BINARY8 on, of its size. */
static bool
take_value(Encoded *input, Encoded *value)
{
	static const uint8 widths[16] = {0, 0, 0, 0, 0, 1, 2, 4, 8, 16, 1, 4, 1, 4, 1, 4};

	if (!take_bytes(input, 1, value))
		return false;
	value->code = value->bytes[0];
	return take_bytes(input, widths[value->code >> 4], value) &&
		   (value->code < CODE_BINARY8 || take_bytes(input, number_in(*value), value));
}

static bool
find_section(const bytea *envelope, uint64 wanted, Encoded *section)
{
	Encoded input = {.bytes = (const uint8 *) VARDATA_ANY(envelope),
					 .size = VARSIZE_ANY_EXHDR(envelope)};
	Encoded part;

	if (!take_bytes(&input, ENVELOPE_PREFIX_SIZE, &part) ||
		memcmp(part.bytes, ENVELOPE_MAGIC, strlen(ENVELOPE_MAGIC)) != 0)
		return false;
	while (take_value(&input, &part) && part.code == CODE_DESCRIBED && take_value(&input, &part) &&
		   take_value(&input, section))
	{
		if (number_in(part) == wanted)
			return true;
	}
	return false;
}

/* Gives CODE_NULL for a field that the envelope lacks. */
static Encoded
envelope_field(const Content *content, uint64 section, int place)
{
	const Encoded absent = {CODE_NULL};
	Encoded list;
	Encoded field;

	if (content->envelope == NULL ||
		!find_section(DatumGetByteaPP(PointerGetDatum(content->envelope)), section, &list) ||
		(list.code != CODE_LIST8 && list.code != CODE_LIST32) ||
		!take_bytes(&list, list.code == CODE_LIST8 ? 1 : 4, &field))
		return absent;
	for (int i = 0; i <= place; i++)
	{
		if (!take_value(&list, &field))
			return absent;
	}
	return field;
}

static Value
field_value(const Content *content, TextField field)
{
	const text *value = content->fields[field];

	return value != NULL ? bytes_value(VALUE_STRING, VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value))
						 : unknown_value();
}

static bool
is_binary(Encoded value)
{
	return value.code == CODE_BINARY8 || value.code == CODE_BINARY32;
}

/*
 * A JMS id is a string that begins with "ID:".  The client spells any other with a prefix that
 * names its type, except that a correlation id may be any string.
 */
static Value
id_value(const Content *content, TextField field, int place)
{
	Encoded original = envelope_field(content, SECTION_PROPERTIES, place);
	Value id = field_value(content, field);
	const char *type = "NO_PREFIX";

	if (id.kind == VALUE_UNKNOWN)
		return id;
	if (is_binary(original))
	{
		char *digits = palloc(2 * original.size + 1);

		id = bytes_value(VALUE_STRING, digits,
						 (int) hex_encode((const char *) original.bytes, original.size, digits));
		for (int i = 0; i < id.length; i++)
			digits[i] = (char) pg_ascii_toupper(digits[i]);
		type = "BINARY";
	}
	else if (original.code != CODE_NULL && original.code < CODE_BINARY8)
		type = original.code == CODE_UUID ? "UUID" : "ULONG";
	else if (field == FIELD_CORRELATION_ID || (id.length >= 3 && memcmp(id.bytes, "ID:", 3) == 0))
		return id;
	return string_value(psprintf("ID:AMQP_%s:%.*s", type, id.length, id.bytes));
}

/* A user id may be any bytes, but whatever reads a string counts on its characters being whole. */
static Value
user_id_value(const Content *content)
{
	Encoded id = envelope_field(content, SECTION_PROPERTIES, PLACE_USER_ID);

	if (!is_binary(id) || !pg_verifymbstr((const char *) id.bytes, (int) id.size, true))
		return unknown_value();
	return bytes_value(VALUE_STRING, (const char *) id.bytes, (int) id.size);
}

/* Returns a header's value, which is UNKNOWN if the message lacks it. */
Value
sbmsg_jms_header_value(const Content *content, JmsHeader header)
{
	Encoded field;

	switch (header)
	{
		case JMS_MESSAGE_ID:
			return id_value(content, FIELD_MESSAGE_ID, PLACE_MESSAGE_ID);
		case JMS_CORRELATION_ID:
			return id_value(content, FIELD_CORRELATION_ID, PLACE_CORRELATION_ID);
		case JMS_TYPE:
			return field_value(content, FIELD_SUBJECT);
		case JMS_GROUP_ID:
			return field_value(content, FIELD_SESSION_ID);
		case JMS_DELIVERY_MODE:
			field = envelope_field(content, SECTION_HEADER, PLACE_DURABLE);
			return string_value(number_in(field) != 0 ? "PERSISTENT" : "NON_PERSISTENT");
		case JMS_PRIORITY:
			field = envelope_field(content, SECTION_HEADER, PLACE_PRIORITY);
			return integer_value(VALUE_INTEGER, field.code == CODE_NULL
													? DEFAULT_PRIORITY
													: Min(number_in(field), HIGHEST_PRIORITY));
		case JMS_TIMESTAMP:
			field = envelope_field(content, SECTION_PROPERTIES, PLACE_CREATION_TIME);
			return integer_value(VALUE_INTEGER, (int64) number_in(field));
		case JMS_GROUP_SEQUENCE:
			field = envelope_field(content, SECTION_PROPERTIES, PLACE_GROUP_SEQUENCE);
			return field.code == CODE_NULL ? unknown_value()
										   : integer_value(VALUE_INTEGER, (int32) number_in(field));
		case JMS_USER_ID:
			return user_id_value(content);
	}
	pg_unreachable();
}
