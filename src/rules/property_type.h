/*
 * property_type.h
 *		The types that property_types can name, and their spelling in JSON.
 */
#ifndef SBMSG_PROPERTY_TYPE_H
#define SBMSG_PROPERTY_TYPE_H

#include "utils/jsonb.h"

#include "rules/value.h"

typedef struct PropertyType
{
	const char *name;
	ValueKind kind;
	int bits; /* of a number; 1 for a single character; else 0 */
	bool is_unsigned;
	const char *hint; /* how to write one */
} PropertyType;

extern const PropertyType *sbmsg_type_named(const char *name, int length);
extern const PropertyType *sbmsg_type_needed_for(Value value);

/* In these, a NULL type stands for the one that the JSON implies. */
extern bool sbmsg_value_from_json(const JsonbValue *json, const PropertyType *type, Value *result);
extern JsonbValue sbmsg_value_to_json(Value value);
extern bool sbmsg_value_fits(Value value, const PropertyType *type);

static inline JsonbValue
json_string(const char *bytes, int length)
{
	return (JsonbValue){.type = jbvString,
						.val.string = {.len = length, .val = unconstify(char *, bytes)}};
}

#endif
