/*
 * management_fields.h
 *		Reading the fields of a management request, with their shapes checked.
 *
 * Each function takes a map and a key.  A key whose value is null is missing.
 */
#ifndef SBMSG_GATEWAY_MANAGEMENT_FIELDS_H
#define SBMSG_GATEWAY_MANAGEMENT_FIELDS_H

#include "base/failure.h"
#include "wire/value.h"

/* The end of the year 9999, which is as far as the SDKs' clocks go. */
#define LAST_TIME INT64_C(253402300799999)

typedef enum Presence
{
	OPTIONAL,
	REQUIRED,
} Presence;

/* A boolean, timestamp, binary, string or map.  A missing one is a null. */
extern bool field_of_type(const AmqpValue *map, const char *key, AmqpType type, Presence presence,
						  AmqpValue *value, Failure *failure);

/* A new string, or NULL if it is missing. */
extern bool field_text(const AmqpValue *map, const char *key, Presence presence, char **text,
					   Failure *failure);

/* The rest are required. */
extern bool field_integer(const AmqpValue *map, const char *key, int64_t min, int64_t max,
						  int64_t *integer, Failure *failure);

/* In Unix milliseconds, brought within 0 to LAST_TIME. */
extern bool field_time(const AmqpValue *map, const char *key, int64_t *time, Failure *failure);

/* A list or array, of 1 to max_count elements. */
extern bool field_elements(const AmqpValue *map, const char *key, uint32_t max_count,
						   AmqpIterator *elements, Failure *failure);

#endif
