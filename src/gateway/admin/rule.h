/*
 * rule.h
 *		Azure's description of a rule.
 */
#ifndef SBMSG_GATEWAY_RULE_H
#define SBMSG_GATEWAY_RULE_H

#include "admin/atom.h"
#include "admin/objects.h"
#include "db/row.h"

#define TRUE_FILTER "1=1"
#define FALSE_FILTER "1=0"

/* The fields of a correlation filter, in Azure's order.  The list ends with NULLs. */
typedef struct CorrelationField
{
	const char *element;
	const char *key;
} CorrelationField;

extern const CorrelationField correlation_fields[];

/* Gives a new JSON object, with the columns of sb.rules that define the rule. */
extern char *rule_read(xmlNode *description, Failure *failure);

/*
 * Values come as an array of [name, type, text], since json-c would round a
 * long number.  A parameter's type may be listed with or without its @.
 */
#define RULE_VALUES(object, type) \
	"(SELECT jsonb_agg(ARRAY[key, coalesce(" type \
	", jsonb_typeof(value)), value #>> '{}']) FROM jsonb_each(" object "))"
#define RULE_PARAMETER_VALUES \
	RULE_VALUES( \
		"parameters", \
		"property_types ->> key, property_types ->> ltrim(key, '@'), property_types ->> ('@' || key)")
#define RULE_PROPERTY_VALUES RULE_VALUES("correlation -> 'properties'", "property_types ->> key")
#define SELECT_RULES \
	"SELECT name, filter, correlation, body_filter::text, action, " RULE_PARAMETER_VALUES \
	", " RULE_PROPERTY_VALUES " FROM sb.rules"

enum
{
	RULE_NAME,
	RULE_FILTER,
	RULE_CORRELATION,
	RULE_BODY_FILTER,
	RULE_ACTION,
	RULE_PARAMETERS,
	RULE_PROPERTIES
};

/* The JavaScript SDK fails on a whole list if one value in it is a long or a duration. */
extern void rule_write(xmlNode *description, Row row, bool is_for_javascript);

#endif
