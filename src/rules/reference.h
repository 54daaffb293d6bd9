/*
 * reference.h
 *		A rule's mention of a user or system property, and reading it from a
 *		message.
 */
#ifndef SBMSG_REFERENCE_H
#define SBMSG_REFERENCE_H

#include "rules/property_set.h"
#include "rules/rule.h"

/* The system properties begin with the text fields, under the same numbers. */
typedef enum Source
{
	SOURCE_TIME_TO_LIVE = NUM_TEXT_FIELDS,
	SOURCE_SCHEDULED_AT,
	SOURCE_SEQUENCE_NUMBER,
	SOURCE_ENQUEUED_SEQUENCE_NUMBER,
	SOURCE_ENQUEUED_AT,
	SOURCE_EXPIRES_AT,
	SOURCE_DELIVERY_COUNT,
	SOURCE_LOCK,
	SOURCE_STATE,
	SOURCE_DEAD_LETTER_SOURCE,
	SOURCE_SIZE,
	SOURCE_USER,
	SOURCE_UNKNOWN /* sys. and a name that does not exist */
} Source;

#define NUM_SYSTEM_SOURCES SOURCE_USER

typedef struct Reference
{
	Source source;
	PropertyName name;
} Reference;

extern Source sbmsg_system_source(const PropertyName *name);
extern Value sbmsg_system_value(const RuleInput *input, Source source);
extern PropertySet *sbmsg_input_properties(RuleInput *input);
extern Value sbmsg_reference_value(RuleInput *input, const Reference *reference);

#endif
