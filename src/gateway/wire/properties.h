/*
 * properties.h
 *		Application properties, as an AMQP map and as sbmsg's two JSON objects.
 */
#ifndef SBMSG_GATEWAY_PROPERTIES_H
#define SBMSG_GATEWAY_PROPERTIES_H

#include "base/failure.h"
#include "wire/dialect.h"
#include "wire/value.h"

/*
 * Makes new strings for the arguments properties and property_types; each is
 * NULL if it would be empty.  The map may be a null.  Keys in "skip", a list
 * that ends with NULL and may itself be NULL, are left out.
 */
extern bool properties_to_json(const AmqpValue *map, const char *const *skip, char **properties,
							   char **types, Failure *failure);

/* Appends a map.  Either string may be NULL. */
extern void properties_put(GByteArray *out, const char *properties, const char *types,
						   Dialect dialect);

/*
 * JSON and its types cannot say everything: a symbol, a NUL, -0.  The first
 * also appends the key and value of each such property to "originals".  The
 * second is given a map of them, and uses those that still agree with the JSON.
 */
extern bool properties_to_json_exactly(const AmqpValue *map, GByteArray *originals,
									   char **properties, char **types, Failure *failure);
extern void properties_put_exactly(GByteArray *out, const char *properties, const char *types,
								   const AmqpValue *originals, Dialect dialect);

#endif
