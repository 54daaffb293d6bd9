/*
 * fields.h
 *		The fields of the properties section that sbmsg holds as text.
 */
#ifndef SBMSG_GATEWAY_FIELDS_H
#define SBMSG_GATEWAY_FIELDS_H

#include "wire/sections.h"

#define NUM_TEXT_FIELDS 8

/* In the order of sb.send()'s arguments and sb.message's columns. */
extern const PropertiesField text_fields[NUM_TEXT_FIELDS];

/* Refuses a field of the header or the properties section that has the wrong type. */
extern bool fields_check(const AmqpValue header[NUM_HEADER_FIELDS],
						 const AmqpValue fields[NUM_PROPERTIES_FIELDS], Failure *failure);

/* Whether field_put() needs the value itself, besides its text. */
extern bool field_needs_original(const AmqpValue *value);

/* Absent for a null.  If the text had to be made, *made is set to it, to be freed. */
extern Bytes field_spell(const AmqpValue *value, char **made);

/* Puts the original, which may be a null, if this is still its text; else the text. */
extern void field_put(GByteArray *out, PropertiesField field, Bytes text,
					  const AmqpValue *original);

#endif
