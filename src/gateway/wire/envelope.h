/*
 * envelope.h
 *		What an AMQP message holds that sbmsg has no column for.
 *
 * This is a stored format: "AMQP", a version, a BodyForm, and then AMQP
 * sections other than a body.  Any SQL caller can write one, so it is checked
 * like a message from a client, and never overrules a column.
 */
#ifndef SBMSG_GATEWAY_ENVELOPE_H
#define SBMSG_GATEWAY_ENVELOPE_H

#include "wire/sections.h"

/* What the column body or body_bytes holds.  The numbers are stored. */
typedef enum BodyForm
{
	BODY_DATA = 0,	   /* the content of one data section */
	BODY_NONE = 1,	   /* nothing, for a message without a body */
	BODY_STRING = 2,   /* a value that is a string */
	BODY_SECTIONS = 3, /* the body's sections, encoded */
} BodyForm;

/* Zeroed, it is empty. */
typedef struct Envelope
{
	BodyForm body_form;
	Sections sections;
	AmqpValue header[NUM_HEADER_FIELDS];
	AmqpValue fields[NUM_PROPERTIES_FIELDS];
} Envelope;

/* Reads and checks a whole message.  It does not choose the body's form. */
extern bool envelope_from_message(Bytes message, Envelope *envelope, Failure *failure);

/*
 * Overwrites "out" with what must be stored, which is often nothing.  The
 * originals are those of properties_to_json_exactly().
 */
extern void envelope_write(GByteArray *out, const Envelope *envelope, Bytes originals);

/* Whatever is not a valid envelope of this version reads as an empty one. */
extern void envelope_read(Bytes stored, Envelope *envelope);

#endif
