/*
 * sections.c
 *		The sections of an encoded AMQP message.
 *
 * They may come in any order, since the JavaScript SDK puts the footer before
 * the body.  But the body's own sections must be together.
 */
#include "wire/sections.h"

typedef struct SectionKind
{
	const char *name;
	SectionCode code;
	AmqpType type; /* AMQP_NULL for any */
	size_t offset; /* in Sections */
} SectionKind;

static const SectionKind kinds[] = {
	{"amqp:header:list", SECTION_HEADER, AMQP_LIST, offsetof(Sections, header)},
	{"amqp:delivery-annotations:map", SECTION_DELIVERY_ANNOTATIONS, AMQP_MAP,
	 offsetof(Sections, delivery_annotations)},
	{"amqp:message-annotations:map", SECTION_MESSAGE_ANNOTATIONS, AMQP_MAP,
	 offsetof(Sections, message_annotations)},
	{"amqp:properties:list", SECTION_PROPERTIES, AMQP_LIST, offsetof(Sections, properties)},
	{"amqp:application-properties:map", SECTION_APPLICATION_PROPERTIES, AMQP_MAP,
	 offsetof(Sections, application_properties)},
	{"amqp:data:binary", SECTION_DATA, AMQP_BINARY, offsetof(Sections, first_body)},
	{"amqp:amqp-sequence:list", SECTION_SEQUENCE, AMQP_LIST, offsetof(Sections, first_body)},
	{"amqp:amqp-value:*", SECTION_VALUE, AMQP_NULL, offsetof(Sections, first_body)},
	{"amqp:footer:map", SECTION_FOOTER, AMQP_MAP, offsetof(Sections, footer)},
};

static const SectionKind *
kind_of(const AmqpValue *section)
{
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
	{
		if (amqp_is_described_as(section, kinds[i].code, kinds[i].name))
			return &kinds[i];
	}
	return NULL;
}

static bool
is_body(const SectionKind *kind)
{
	return kind->offset == offsetof(Sections, first_body);
}

static bool
has_right_type(const SectionKind *kind, const AmqpValue *content)
{
	if (kind->code == SECTION_VALUE)
		return true;
	return content->descriptor.data == NULL &&
		   (content->type == kind->type || (content->type == AMQP_NULL && !is_body(kind)));
}

static bool
continues_body(const Sections *sections, const SectionKind *kind, const AmqpValue *section)
{
	return kind->code == sections->body_kind && kind->code != SECTION_VALUE &&
		   section->encoded.data == sections->body.data + sections->body.size;
}

bool
sections_read(Bytes message, Sections *sections, Failure *failure)
{
	*sections = (Sections){0};

	while (message.size > 0)
	{
		const SectionKind *kind;
		AmqpValue section;
		AmqpValue content;
		AmqpValue *place;

		if (!amqp_read(&message, &section))
			return failure_set(failure, FAILURE_MALFORMED,
							   "The message is not valid AMQP, or is nested more than %d deep.",
							   AMQP_MAX_DEPTH);
		kind = kind_of(&section);
		if (kind == NULL)
			return failure_set(failure, FAILURE_MALFORMED,
							   "The message holds a value that is not a section.");
		content = amqp_described_value(&section);
		if (!has_right_type(kind, &content))
			return failure_set(failure, FAILURE_MALFORMED,
							   "The message's section %s has the wrong type.", kind->name);

		place = (AmqpValue *) ((char *) sections + kind->offset);
		if (place->encoded.data == NULL)
		{
			*place = content;
			if (is_body(kind))
			{
				sections->body_kind = kind->code;
				sections->body = section.encoded;
			}
		}
		else if (continues_body(sections, kind, &section))
			sections->body.size += section.encoded.size;
		else
			return failure_set(failure, FAILURE_MALFORMED,
							   "The message's section %s is repeated or out of place.", kind->name);
	}
	return true;
}

bool
sections_split_batch(Bytes batch, GArray *messages, Failure *failure)
{
	Sections sections;
	AmqpValue data;

	if (!sections_read(batch, &sections, failure))
		return false;
	if (sections.body.data != NULL && sections.body_kind != SECTION_DATA)
		return failure_set(failure, FAILURE_MALFORMED,
						   "The body of a batch must be data sections.");

	for (int count = 0; amqp_read(&sections.body, &data); count++)
	{
		if (count == MAX_BATCH_MESSAGES)
			return failure_set(failure, FAILURE_TOO_LARGE, "A batch can hold at most %d messages.",
							   MAX_BATCH_MESSAGES);
		g_array_append_val(messages, data.content);
	}
	return true;
}
