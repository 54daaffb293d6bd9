/*
 * sections.h
 *		The sections of an encoded AMQP message.
 */
#ifndef SBMSG_GATEWAY_SECTIONS_H
#define SBMSG_GATEWAY_SECTIONS_H

#include "base/failure.h"
#include "wire/value.h"

#define MAX_BATCH_MESSAGES 100000

/* Of all but the body, encoded.  The extension has tighter limits on what it reads. */
#define MAX_HEADER_BYTES ((size_t) 256 * 1024)

/* Their descriptors. */
typedef enum SectionCode
{
	SECTION_HEADER = 0x70,
	SECTION_DELIVERY_ANNOTATIONS,
	SECTION_MESSAGE_ANNOTATIONS,
	SECTION_PROPERTIES,
	SECTION_APPLICATION_PROPERTIES,
	SECTION_DATA,
	SECTION_SEQUENCE,
	SECTION_VALUE,
	SECTION_FOOTER,
} SectionCode;

typedef enum HeaderField
{
	HEADER_DURABLE,
	HEADER_PRIORITY,
	HEADER_TTL,
	HEADER_FIRST_ACQUIRER,
	HEADER_DELIVERY_COUNT,
	NUM_HEADER_FIELDS,
} HeaderField;

/* The fields of the properties section. */
typedef enum PropertiesField
{
	FIELD_MESSAGE_ID,
	FIELD_USER_ID,
	FIELD_TO,
	FIELD_SUBJECT,
	FIELD_REPLY_TO,
	FIELD_CORRELATION_ID,
	FIELD_CONTENT_TYPE,
	FIELD_CONTENT_ENCODING,
	FIELD_ABSOLUTE_EXPIRY_TIME,
	FIELD_CREATION_TIME,
	FIELD_GROUP_ID,
	FIELD_GROUP_SEQUENCE,
	FIELD_REPLY_TO_GROUP_ID,
	NUM_PROPERTIES_FIELDS,
} PropertiesField;

/* Each is without its descriptor.  A section that the message lacks is a null. */
typedef struct Sections
{
	AmqpValue header;
	AmqpValue delivery_annotations;
	AmqpValue message_annotations;
	AmqpValue properties;
	AmqpValue application_properties;
	AmqpValue footer;
	AmqpValue first_body; /* the first of the body's sections */
	SectionCode body_kind;
	Bytes body; /* all of them, encoded; absent if there is none */
} Sections;

extern bool sections_read(Bytes message, Sections *sections, Failure *failure);

/* Appends the messages of a batch to an array of Bytes. */
extern bool sections_split_batch(Bytes batch, GArray *messages, Failure *failure);

#endif
