/*
 * properties.h
 *		Checking and merging a message's properties.
 */
#ifndef SBMSG_PROPERTIES_H
#define SBMSG_PROPERTIES_H

#include "model/content.h"
#include "rules/property_type.h"

#define MAX_ID_CHARACTERS 128
#define MAX_PROPERTY_BYTES 32768
#define MAX_ALL_PROPERTIES_BYTES 65536

extern const char *const sbmsg_text_field_names[NUM_TEXT_FIELDS];

extern Properties sbmsg_properties_make(Jsonb *values, Jsonb *types);
extern Properties sbmsg_properties_merge(Properties base, Properties changes);
extern Properties sbmsg_properties_remove(Properties base, const char *name);
extern Size sbmsg_properties_bytes(Properties properties);
extern Size sbmsg_content_check_limits(const Content *content);

/* The rest serves the rule modules. */

typedef struct LimitBreach
{
	int sqlstate;
	char *message;
	const char *hint;
} LimitBreach;

extern bool sbmsg_content_within_limits(const Content *content, Size *bytes, LimitBreach *breach);
extern void sbmsg_check_flat_object(Jsonb *object, const char *argument);
extern void sbmsg_check_numbers(Jsonb *object, const char *argument, int sqlstate);
extern const PropertyType *sbmsg_checked_type(const JsonbValue *name, const JsonbValue *type_name);
extern Value sbmsg_checked_value(const JsonbValue *name, const JsonbValue *json,
								 const PropertyType *type);

#endif
