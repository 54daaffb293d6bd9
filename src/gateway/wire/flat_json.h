/*
 * flat_json.h
 *		JSON objects of scalars, as jsonb reads and prints them.
 *
 * json-c will not do: it cuts whole numbers to 64 bits, and jsonb prints every
 * large number as a whole one.
 */
#ifndef SBMSG_GATEWAY_FLAT_JSON_H
#define SBMSG_GATEWAY_FLAT_JSON_H

#include "base/bytes.h"

typedef enum JsonKind
{
	KIND_NULL,
	KIND_BOOLEAN,
	KIND_NUMBER,
	KIND_STRING,
} JsonKind;

/*
 * Takes the next member; the cursor starts at the opening brace, or is NULL.
 * A string comes without its quotes and escapes.  False at the end, and at
 * anything unexpected.
 */
extern bool flat_json_next(const char **cursor, GString *name, JsonKind *kind, GString *text);

/* Adds a member to an object, which starts as NULL. */
extern void flat_json_add(GString **object, const char *name, JsonKind kind, const char *text);

/* Frees the object and gives its text; NULL if it has no members. */
extern char *flat_json_finish(GString **object);

#endif
