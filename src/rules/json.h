/*
 * json.h
 *		Parsing JSON without errors, and working with flat objects.
 */
#ifndef SBMSG_JSON_H
#define SBMSG_JSON_H

#include "utils/jsonb.h"

#define MAX_JSON_DEPTH 1000

extern Jsonb *sbmsg_json_parse(const char *data, int length);

/* In these, NULL is the empty object. */
extern JsonbIterator *sbmsg_json_members(Jsonb *object);
extern bool sbmsg_json_next_member(JsonbIterator **members, JsonbValue *name, JsonbValue *value);
extern bool sbmsg_json_find_member(Jsonb *object, const JsonbValue *name, JsonbValue *value);
extern void sbmsg_json_add_member(JsonbParseState **object, JsonbValue name, JsonbValue value);
extern Jsonb *sbmsg_json_finish_object(JsonbParseState *object);

extern char *sbmsg_excerpt(const char *string, int length);
extern char *sbmsg_json_excerpt(const JsonbValue *string);

#endif
