/*
 * json.h
 *		Reading a client's JSON piece by piece, and writing strings that are safe in a header.
 */
#ifndef SBMSG_GATEWAY_REST_JSON_H
#define SBMSG_GATEWAY_REST_JSON_H

#include "wire/flat_json.h"

/* After the first mistake in the text, is_malformed is set and nothing more is taken. */
typedef struct JsonReader
{
	Bytes rest;
	bool is_malformed;
} JsonReader;

/*
 * Steps through the array or object that comes next; "count" must start at 0.  True if an element,
 * or a member's value, is to be taken now.  False at the end, and at a mistake.
 */
extern bool json_next_element(JsonReader *reader, size_t *count);
extern bool json_next_member(JsonReader *reader, size_t *count, GString *name);

/*
 * Takes a value that is no array or object.  A string comes as valid UTF-8, which may hold a NUL,
 * and anything else as it is spelt.
 */
extern bool json_take_scalar(JsonReader *reader, JsonKind *kind, GString *text);

/* Takes a null if that comes next.  Anything else is no mistake. */
extern bool json_take_null(JsonReader *reader);

/* Takes any value, nested at most 32 deep. */
extern void json_skip(JsonReader *reader);

/* True if there was no mistake, and nothing but white space is left. */
extern bool json_finish(JsonReader *reader);

/* Appends a string in quotes, in printable ASCII.  A byte that is not UTF-8 becomes U+FFFD. */
extern void json_put_string(GString *out, const char *string);

#endif
