/*
 * reference.h
 *		A rule's mention of a user or system property, and reading it from a
 *		message.
 */
#ifndef SBMSG_REFERENCE_H
#define SBMSG_REFERENCE_H

#include "rules/property_set.h"
#include "rules/rule_types.h"

/* The system properties begin with the text fields, under the same numbers. */
typedef enum Source
{
	SOURCE_TIME_TO_LIVE = NUM_TEXT_FIELDS,
	SOURCE_SCHEDULED_AT, /* the last that an action can set */
	SOURCE_SEQUENCE_NUMBER,
	SOURCE_ENQUEUED_SEQUENCE_NUMBER,
	SOURCE_ENQUEUED_AT,
	SOURCE_EXPIRES_AT,
	SOURCE_DELIVERY_COUNT,
	SOURCE_LOCK_TOKEN,
	SOURCE_LOCKED_UNTIL,
	SOURCE_STATE,
	SOURCE_DEAD_LETTER_SOURCE,
	SOURCE_SIZE,
	SOURCE_VIA_PARTITION_KEY,
	SOURCE_FORCE_PERSISTENCE,
	SOURCE_USER,
	SOURCE_UNKNOWN /* sys. and a name that does not exist */
} Source;

#define NUM_SYSTEM_SOURCES SOURCE_USER

/*
 * Service Bus has no null times or durations.  It uses the limits of .NET's
 * types for "none", and so rules see these.
 */
#define EARLIEST_TIME INT64CONST(-63082281600000000) /* 0001-01-01 00:00:00 */
#define LATEST_TIME INT64CONST(252455615999999999)	 /* 9999-12-31 23:59:59.999999 */
#define LONGEST_TTL (PG_INT64_MAX / 10)				 /* .NET counts tenths of a microsecond */

typedef struct Reference
{
	Source source;
	PropertyName name;
} Reference;

static inline bool
source_is_settable(Source source)
{
	return source <= SOURCE_SCHEDULED_AT || source == SOURCE_USER;
}

extern Source sbmsg_system_source(const PropertyName *name);
extern Value sbmsg_system_value(const RuleInput *input, Source source);
extern PropertySet *sbmsg_input_properties(RuleInput *input);
extern Value sbmsg_reference_value(RuleInput *input, const Reference *reference);

#endif
