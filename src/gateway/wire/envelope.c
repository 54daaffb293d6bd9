/*
 * envelope.c
 *		What an AMQP message holds that sbmsg has no column for.
 */
#include "wire/envelope.h"

#include "wire/annotations.h"
#include "wire/fields.h"
#include "wire/writer.h"

static const uint8_t magic_and_version[] = {'A', 'M', 'Q', 'P', 1};

#define PREFIX_SIZE (sizeof(magic_and_version) + 1)

bool
envelope_from_message(Bytes message, Envelope *envelope, Failure *failure)
{
	Sections *sections = &envelope->sections;

	envelope->body_form = BODY_DATA;
	if (!sections_read(message, sections, failure))
		return false;
	if (message.size - sections->body.size > MAX_HEADER_BYTES)
		return failure_set(
			failure, FAILURE_TOO_LARGE,
			"The message's properties and annotations take %zu bytes, over the limit of %zu.",
			message.size - sections->body.size, MAX_HEADER_BYTES);

	amqp_fields(&sections->header, envelope->header, NUM_HEADER_FIELDS);
	amqp_fields(&sections->properties, envelope->fields, NUM_PROPERTIES_FIELDS);
	return fields_check(envelope->header, envelope->fields, failure) &&
		   annotations_check(&sections->delivery_annotations, failure) &&
		   annotations_check(&sections->message_annotations, failure) &&
		   annotations_check(&sections->footer, failure);
}

static bool
keeps_header_field(const AmqpValue *value, int field)
{
	return value->type != AMQP_NULL && field != HEADER_TTL && field != HEADER_DELIVERY_COUNT;
}

static bool
keeps_properties_field(const AmqpValue *value, int field)
{
	if (field == FIELD_CONTENT_ENCODING)
		return value->type != AMQP_NULL;
	return field != FIELD_ABSOLUTE_EXPIRY_TIME && field_needs_original(value);
}

/* A section with the fields that are kept, unless there are none. */
static void
put_list_section(GByteArray *out, SectionCode code, const AmqpValue *values, int count,
				 bool (*keeps)(const AmqpValue *value, int field))
{
	size_t list;

	while (count > 0 && !keeps(&values[count - 1], count - 1))
		count--;
	if (count == 0)
		return;

	amqp_put_descriptor(out, code);
	list = amqp_open(out, AMQP_LIST);
	for (int i = 0; i < count; i++)
	{
		if (keeps(&values[i], i))
			amqp_put_value(out, &values[i]);
		else
			amqp_put_null(out);
	}
	amqp_close(out, list);
}

void
envelope_write(GByteArray *out, const Envelope *envelope, Bytes originals)
{
	const Sections *sections = &envelope->sections;

	g_byte_array_set_size(out, PREFIX_SIZE);
	memcpy(out->data, magic_and_version, sizeof(magic_and_version));
	out->data[PREFIX_SIZE - 1] = envelope->body_form;

	put_list_section(out, SECTION_HEADER, envelope->header, NUM_HEADER_FIELDS, keeps_header_field);
	annotations_put_section(out, SECTION_DELIVERY_ANNOTATIONS, &sections->delivery_annotations);
	annotations_put_section(out, SECTION_MESSAGE_ANNOTATIONS, &sections->message_annotations);
	put_list_section(out, SECTION_PROPERTIES, envelope->fields, NUM_PROPERTIES_FIELDS,
					 keeps_properties_field);
	if (originals.size > 0)
	{
		size_t map;

		amqp_put_descriptor(out, SECTION_APPLICATION_PROPERTIES);
		map = amqp_open(out, AMQP_MAP);
		amqp_put_raw(out, originals);
		amqp_close(out, map);
	}
	annotations_put_section(out, SECTION_FOOTER, &sections->footer);

	if (out->len == PREFIX_SIZE && envelope->body_form == BODY_DATA)
		g_byte_array_set_size(out, 0);
}

/* The sections are never longer than the message's own were, so the same limit serves. */
void
envelope_read(Bytes stored, Envelope *envelope)
{
	Failure ignored;

	if (stored.size >= PREFIX_SIZE &&
		memcmp(stored.data, magic_and_version, sizeof(magic_and_version)) == 0 &&
		stored.data[PREFIX_SIZE - 1] <= BODY_SECTIONS &&
		envelope_from_message((Bytes){stored.data + PREFIX_SIZE, stored.size - PREFIX_SIZE},
							  envelope, &ignored))
		envelope->body_form = stored.data[PREFIX_SIZE - 1];
	else
		*envelope = (Envelope){0};
}
