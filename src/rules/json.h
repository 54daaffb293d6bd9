/*
 * json.h
 *		Parsing JSON without errors, and working with flat objects.
 */
#ifndef SBMSG_JSON_H
#define SBMSG_JSON_H

#include "utils/jsonb.h"

#define MAX_JSON_DEPTH 1000

/*
 * PostgreSQL stores 1e131071 in a few bytes, but prints every zero.  So a limit on stored bytes
 * bounds nothing unless numbers are limited too.  This many digits on either side of the point
 * admit every double.
 */
#define MAX_NUMBER_DIGITS 500
#define NUMBER_DIGITS_HINT \
	"Give at most " CppAsString2( \
		MAX_NUMBER_DIGITS) " digits on either side of the point, or use a string."

extern Jsonb *sbmsg_json_parse(const char *data, int length);

extern bool sbmsg_json_number_is_long(Numeric number);
extern bool sbmsg_json_token_is_long_number(const char *token);
extern Size sbmsg_json_least_digits(Jsonb *json);

/* In these, NULL is the empty object. */
extern JsonbIterator *sbmsg_json_members(Jsonb *object);
extern bool sbmsg_json_next_member(JsonbIterator **members, JsonbValue *name, JsonbValue *value);
extern bool sbmsg_json_find_member(Jsonb *object, const JsonbValue *name, JsonbValue *value);
extern void sbmsg_json_add_member(JsonbParseState **object, JsonbValue name, JsonbValue value);
extern Jsonb *sbmsg_json_finish_object(JsonbParseState *object);

extern char *sbmsg_excerpt(const char *string, int length);
extern char *sbmsg_json_excerpt(const JsonbValue *string);

#endif
