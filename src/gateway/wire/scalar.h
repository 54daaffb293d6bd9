/*
 * scalar.h
 *		One property's value, between AMQP and JSON with a type's name.
 */
#ifndef SBMSG_GATEWAY_SCALAR_H
#define SBMSG_GATEWAY_SCALAR_H

#include "wire/dialect.h"
#include "wire/flat_json.h"
#include "wire/value.h"

typedef struct Scalar
{
	JsonKind kind;
	GString *text;
	const char *type; /* for property_types; NULL if the JSON says it all */
} Scalar;

/* The value must not be a list, map or array.  The scalar's text is overwritten. */
extern void scalar_from_amqp(const AmqpValue *value, Scalar *scalar);

/*
 * The same where no original can be kept: a DateTimeOffset is spelt so that scalar_put() knows it
 * for one.
 */
extern void scalar_from_amqp_alone(const AmqpValue *value, Scalar *scalar);

/*
 * What is not of its type is put as its JSON alone would be, and a decimal that the reader cannot
 * take as a string.
 */
extern void scalar_put(GByteArray *out, const Scalar *scalar, Dialect dialect);

/* Whether they are the same to jsonb. */
extern bool scalar_equal(const Scalar *a, const Scalar *b);

#endif
