/*
 * reference.c
 *		Reading user and system properties from a message.
 */
#include "postgres.h"

#include "utils/uuid.h"

#include "compat.h"
#include "rules/reference.h"

static const struct
{
	const char *name;
	int source;
} system_names[] = {
	{"messageid", FIELD_MESSAGE_ID},
	{"correlationid", FIELD_CORRELATION_ID},
	{"sessionid", FIELD_SESSION_ID},
	{"label", FIELD_SUBJECT},
	{"subject", FIELD_SUBJECT},
	{"contenttype", FIELD_CONTENT_TYPE},
	{"to", FIELD_TO_ADDRESS},
	{"replyto", FIELD_REPLY_TO},
	{"replytosessionid", FIELD_REPLY_TO_SESSION_ID},
	{"partitionkey", FIELD_PARTITION_KEY},
	{"timetolive", SOURCE_TIME_TO_LIVE},
	{"scheduledenqueuetimeutc", SOURCE_SCHEDULED_AT},
	{"sequencenumber", SOURCE_SEQUENCE_NUMBER},
	{"enqueuedsequencenumber", SOURCE_ENQUEUED_SEQUENCE_NUMBER},
	{"enqueuedtimeutc", SOURCE_ENQUEUED_AT},
	{"expiresatutc", SOURCE_EXPIRES_AT},
	{"deliverycount", SOURCE_DELIVERY_COUNT},
	{"locktoken", SOURCE_LOCK_TOKEN},
	{"lockeduntilutc", SOURCE_LOCKED_UNTIL},
	{"state", SOURCE_STATE},
	{"deadlettersource", SOURCE_DEAD_LETTER_SOURCE},
	{"size", SOURCE_SIZE},
	{"viapartitionkey", SOURCE_VIA_PARTITION_KEY},
	{"forcepersistence", SOURCE_FORCE_PERSISTENCE},
};

/* Returns what a name means after "sys.", which may be SOURCE_UNKNOWN. */
Source
sbmsg_system_source(const PropertyName *name)
{
	for (size_t i = 0; i < lengthof(system_names); i++)
	{
		if (is_word(name->spelling, name->length, system_names[i].name))
			return system_names[i].source;
	}
	return SOURCE_UNKNOWN;
}

static Duration
time_to_live(const RuleInput *input)
{
	return input->ttl != 0 ? Min(input->ttl, LONGEST_TTL) : LONGEST_TTL;
}

/* Returns the value of a known system property.  A field that is not set is null, not missing. */
Value
sbmsg_system_value(const RuleInput *input, Source source)
{
	static const char no_lock_token[UUID_LEN] = {0};

	if (source < NUM_TEXT_FIELDS)
	{
		const text *field = input->content->fields[source];

		if (field == NULL)
			return null_value();
		return bytes_value(VALUE_STRING, VARDATA_ANY(field), (int) VARSIZE_ANY_EXHDR(field));
	}

	switch (source)
	{
		case SOURCE_TIME_TO_LIVE:
			return integer_value(VALUE_DURATION, time_to_live(input));
		case SOURCE_SCHEDULED_AT:
			return integer_value(VALUE_TIMESTAMP, input->scheduled_at != NEVER ? input->scheduled_at
																			   : EARLIEST_TIME);
		case SOURCE_SEQUENCE_NUMBER:
			return integer_value(VALUE_INTEGER, input->sequence_number);
		case SOURCE_ENQUEUED_SEQUENCE_NUMBER:
			return integer_value(VALUE_INTEGER, input->enqueued_sequence_number);
		case SOURCE_ENQUEUED_AT:
			return integer_value(VALUE_TIMESTAMP, input->enqueued_at);
		case SOURCE_EXPIRES_AT:
			return integer_value(VALUE_TIMESTAMP,
								 Min(input->enqueued_at + time_to_live(input), LATEST_TIME));
		case SOURCE_DELIVERY_COUNT:
			/* Service Bus counts the topic's own reading of the message. */
			return integer_value(VALUE_INTEGER, 1);
		case SOURCE_LOCK_TOKEN:
			return bytes_value(VALUE_UUID, no_lock_token, UUID_LEN);
		case SOURCE_LOCKED_UNTIL:
			return integer_value(VALUE_TIMESTAMP, EARLIEST_TIME);
		case SOURCE_STATE:
			return string_value("Active");
		case SOURCE_DEAD_LETTER_SOURCE:
			return input->dead_letter_source != NULL ? string_value(input->dead_letter_source)
													 : null_value();
		case SOURCE_SIZE:
			return integer_value(VALUE_INTEGER, input->size);
		case SOURCE_VIA_PARTITION_KEY:
			return null_value();
		case SOURCE_FORCE_PERSISTENCE:
			return integer_value(VALUE_BOOLEAN, false);
		default:
			elog(ERROR, "unexpected system property: %d", (int) source);
	}
}

/*
 * Returns a message's user properties.  The first call decodes them into the current memory
 * context, which must last as long as the input.
 */
PropertySet *
sbmsg_input_properties(RuleInput *input)
{
	if (input->properties == NULL)
		input->properties = sbmsg_property_set_decode(input->content->properties);
	return input->properties;
}

/* Returns the value of a user or system property of the message, or UNKNOWN if it is missing. */
Value
sbmsg_reference_value(RuleInput *input, const Reference *reference)
{
	Property *property;

	if (reference->source != SOURCE_USER)
		return sbmsg_system_value(input, reference->source);
	property = sbmsg_property_find(sbmsg_input_properties(input), &reference->name);
	return property != NULL ? sbmsg_property_value(input->properties, property) : unknown_value();
}
