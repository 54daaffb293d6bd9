/*
 * inbound.c
 *		From AMQP messages to sb.send().
 */
#include "sql/inbound.h"

#include "db/merge.h"
#include "db/row.h"
#include "wire/annotations.h"
#include "wire/envelope.h"
#include "wire/fields.h"
#include "wire/properties.h"
#include "wire/times.h"

/* The arguments that differ from message to message, which are $2 onwards. */
enum
{
	ARG_BODY,
	ARG_BODY_BYTES,
	ARG_FIRST_FIELD,
	ARG_PARTITION_KEY = ARG_FIRST_FIELD + NUM_TEXT_FIELDS,
	ARG_PROPERTIES,
	ARG_PROPERTY_TYPES,
	ARG_TTL,
	ARG_SCHEDULED_AT,
	ARG_ENVELOPE,
	NUM_ARGS
};

#define ARGUMENTS_OF_ONE \
	"$1, body => $2::text, body_bytes => $3," \
	" message_id => $4, correlation_id => $5, session_id => $6, subject => $7," \
	" content_type => $8, to_address => $9, reply_to => $10, reply_to_session_id => $11," \
	" partition_key => $12, properties => $13, property_types => $14," \
	" ttl => $15, scheduled_at => $16, envelope => $17"

static const char send_one[] = "SELECT sb.send(" ARGUMENTS_OF_ONE ")";
static const char send_reserved[] = "SELECT sb._send_reserved(" ARGUMENTS_OF_ONE ", ticket => $18)";

/*
 * In a select list the arrays are read in step and in order, without being
 * copied, and one that is short or NULL is filled out with NULLs.
 */
static const char send_many[] =
	"SELECT sb.send($1, body => unnest($2::text[]), body_bytes => unnest($3::bytea[]),"
	" message_id => unnest($4::text[]), correlation_id => unnest($5::text[]),"
	" session_id => unnest($6::text[]), subject => unnest($7::text[]),"
	" content_type => unnest($8::text[]), to_address => unnest($9::text[]),"
	" reply_to => unnest($10::text[]), reply_to_session_id => unnest($11::text[]),"
	" partition_key => unnest($12::text[]),"
	" properties => unnest($13::jsonb[]), property_types => unnest($14::jsonb[]),"
	" ttl => unnest($15::interval[]), scheduled_at => unnest($16::timestamptz[]),"
	" envelope => unnest($17::bytea[]))";

/* PostgreSQL drops a connection that sends it a gigabyte at once. */
#define MAX_QUERY_BYTES ((size_t) 1000 * 1000 * 1000)

/* Of the year 9999, in Unix milliseconds. */
#define START_OF_LAST_YEAR INT64_C(253370764800000)

#define JSONB_VERSION "\1"

/* One message's arguments in binary format, and the memory behind them. */
typedef struct Arguments
{
	Bytes values[NUM_ARGS];
	char *made[NUM_ARGS];
	GByteArray *originals;
	GByteArray *envelope;
	int64_t ttl[2]; /* microseconds; days and months */
	int64_t scheduled_at;
} Arguments;

static void
arguments_reset(Arguments *arguments)
{
	for (int i = 0; i < NUM_ARGS; i++)
	{
		arguments->values[i] = (Bytes){0};
		g_clear_pointer(&arguments->made[i], g_free);
	}
	g_byte_array_set_size(arguments->originals, 0);
}

static ElementType
argument_type(int argument)
{
	switch (argument)
	{
		case ARG_BODY_BYTES:
		case ARG_ENVELOPE:
			return ELEMENT_BYTEA;
		case ARG_PROPERTIES:
		case ARG_PROPERTY_TYPES:
			return ELEMENT_JSONB;
		case ARG_TTL:
			return ELEMENT_INTERVAL;
		case ARG_SCHEDULED_AT:
			return ELEMENT_TIMESTAMPTZ;
		default:
			return ELEMENT_TEXT;
	}
}

static bool
is_sql_text(Bytes bytes)
{
	return g_utf8_validate_len((const char *) bytes.data, bytes.size, NULL);
}

static BodyForm
set_body(Arguments *arguments, const Sections *sections)
{
	const AmqpValue *first = &sections->first_body;
	bool is_alone = sections->body.data != NULL && first->encoded.data + first->encoded.size ==
													   sections->body.data + sections->body.size;

	if (sections->body.data == NULL)
	{
		arguments->values[ARG_BODY] = bytes_of_string("");
		return BODY_NONE;
	}
	if (is_alone && sections->body_kind == SECTION_DATA)
	{
		arguments->values[is_sql_text(first->content) ? ARG_BODY : ARG_BODY_BYTES] = first->content;
		return BODY_DATA;
	}
	if (first->type == AMQP_STRING && first->descriptor.data == NULL && is_sql_text(first->content))
	{
		arguments->values[ARG_BODY] = first->content;
		return BODY_STRING;
	}
	arguments->values[ARG_BODY_BYTES] = sections->body;
	return BODY_SECTIONS;
}

static int64_t
bounded_time(const AmqpValue *value)
{
	return CLAMP((int64_t) value->bits, EARLIEST_TIME, LATEST_TIME);
}

/* The JavaScript SDK turns the times in a raw message that it receives into numbers. */
static bool
is_time(const AmqpValue *value)
{
	int64_t integer;

	return value->type == AMQP_TIMESTAMP || amqp_integer(value, &integer);
}

/* JMS gives only an expiry when that is too far off for the header, or when it is told to. */
static int64_t
ttl_of_jms_expiry(const Envelope *envelope)
{
	const AmqpValue *expiry = &envelope->fields[FIELD_ABSOLUTE_EXPIRY_TIME];

	if (expiry->bits == 0 || bounded_time(expiry) >= START_OF_LAST_YEAR ||
		amqp_lookup(&envelope->sections.message_annotations, ANNOTATION_JMS_TYPE).type == AMQP_NULL)
		return 0;
	return MAX(bounded_time(expiry) - g_get_real_time() / 1000, 1);
}

/* JMS counts a ttl from the send, and we count it from the end of a delivery delay. */
static int64_t
ttl_after_delay(int64_t ttl, const Envelope *envelope)
{
	const AmqpValue *expiry = &envelope->fields[FIELD_ABSOLUTE_EXPIRY_TIME];
	AmqpValue delivery =
		amqp_lookup(&envelope->sections.message_annotations, ANNOTATION_DELIVERY_TIME);

	if (expiry->type == AMQP_NULL || !is_time(&delivery))
		return ttl;
	return CLAMP(bounded_time(expiry) - bounded_time(&delivery), 1, ttl);
}

/*
 * The header holds at most 49 days.  The SDKs give more as the span from creation
 * to expiry.  Without a longer span, or with one that runs to the last year, the
 * largest ttl is no limit: that is how a message that never expires is delivered
 * to some SDKs, and so how it comes back when an application sends it on.
 */
static void
set_ttl(Arguments *arguments, const Envelope *envelope)
{
	const AmqpValue *creation = &envelope->fields[FIELD_CREATION_TIME];
	const AmqpValue *expiry = &envelope->fields[FIELD_ABSOLUTE_EXPIRY_TIME];
	int64_t ttl = (int64_t) envelope->header[HEADER_TTL].bits;

	if (ttl == UINT32_MAX)
	{
		int64_t span = bounded_time(expiry) - bounded_time(creation);
		bool has_span = creation->type != AMQP_NULL && expiry->type != AMQP_NULL;

		ttl = has_span && span > UINT32_MAX && bounded_time(expiry) < START_OF_LAST_YEAR ? span : 0;
	}
	else if (ttl == 0)
		ttl = ttl_of_jms_expiry(envelope);
	if (ttl == 0)
		return;
	ttl = ttl_after_delay(ttl, envelope);
	arguments->ttl[0] = GINT64_TO_BE(ttl * 1000);
	arguments->values[ARG_TTL] = (Bytes){(const uint8_t *) arguments->ttl, sizeof(arguments->ttl)};
}

static bool
set_annotated(Arguments *arguments, const AmqpValue *annotations, Failure *failure)
{
	AmqpValue key = amqp_lookup(annotations, ANNOTATION_PARTITION_KEY);
	AmqpValue time = amqp_lookup(annotations, ANNOTATION_SCHEDULED_TIME);
	AmqpValue delivery = amqp_lookup(annotations, ANNOTATION_DELIVERY_TIME);

	/* The Python SDK reads every string of a message as bytes, and sends it on as a binary. */
	if (key.type == AMQP_BINARY && is_sql_text(key.content))
		key.type = AMQP_STRING;
	if (field_needs_original(&key))
		return failure_set(failure, FAILURE_BAD_ARGUMENT,
						   "The annotation %s must be a string without a NUL.",
						   ANNOTATION_PARTITION_KEY);
	arguments->values[ARG_PARTITION_KEY] = field_spell(&key, &arguments->made[ARG_PARTITION_KEY]);

	/* A message that was received and is sent on may have both times, one of them stale. */
	if (delivery.type != AMQP_NULL && !is_time(&delivery))
		return failure_set(failure, FAILURE_BAD_ARGUMENT, "The annotation %s must be a timestamp.",
						   ANNOTATION_DELIVERY_TIME);
	if (is_time(&delivery) && (time.type == AMQP_NULL ||
							   (is_time(&time) && bounded_time(&delivery) > bounded_time(&time))))
		time = delivery;
	if (is_time(&time))
	{
		arguments->scheduled_at =
			GINT64_TO_BE((bounded_time(&time) - POSTGRES_EPOCH_MILLISECONDS) * 1000);
		arguments->values[ARG_SCHEDULED_AT] =
			(Bytes){(const uint8_t *) &arguments->scheduled_at, sizeof(int64_t)};
	}
	else if (time.type != AMQP_NULL)
		return failure_set(failure, FAILURE_BAD_ARGUMENT, "The annotation %s must be a timestamp.",
						   ANNOTATION_SCHEDULED_TIME);
	return true;
}

static void
set_jsonb(Arguments *arguments, int argument, const char *json)
{
	if (json != NULL)
		arguments->made[argument] = g_strconcat(JSONB_VERSION, json, NULL);
	arguments->values[argument] = bytes_of_string(arguments->made[argument]);
}

static bool
set_arguments(Arguments *arguments, Bytes message, Failure *failure)
{
	g_autofree char *properties = NULL;
	g_autofree char *types = NULL;
	Envelope envelope;

	if (!envelope_from_message(message, &envelope, failure) ||
		!set_annotated(arguments, &envelope.sections.message_annotations, failure) ||
		!properties_to_json_exactly(&envelope.sections.application_properties, arguments->originals,
									&properties, &types, failure))
		return false;

	set_jsonb(arguments, ARG_PROPERTIES, properties);
	set_jsonb(arguments, ARG_PROPERTY_TYPES, types);
	set_ttl(arguments, &envelope);
	for (int i = 0; i < NUM_TEXT_FIELDS; i++)
		arguments->values[ARG_FIRST_FIELD + i] =
			field_spell(&envelope.fields[text_fields[i]], &arguments->made[ARG_FIRST_FIELD + i]);

	envelope.body_form = set_body(arguments, &envelope.sections);
	envelope_write(arguments->envelope, &envelope, bytes_of_array(arguments->originals));
	if (arguments->envelope->len > 0)
		arguments->values[ARG_ENVELOPE] = bytes_of_array(arguments->envelope);
	return true;
}

static bool
add_to_total(size_t *total, const Arguments *arguments, Failure *failure)
{
	for (int i = 0; i < NUM_ARGS; i++)
		*total += sizeof(int32_t) + arguments->values[i].size;
	if (*total > MAX_QUERY_BYTES)
		return failure_set(failure, FAILURE_TOO_LARGE,
						   "The send takes more than %zu bytes in the database's terms.",
						   MAX_QUERY_BYTES);
	return true;
}

static bool
add_one(Job *job, Arguments *arguments, Bytes message, Failure *failure)
{
	size_t total = 0;

	if (!set_arguments(arguments, message, failure) || !add_to_total(&total, arguments, failure))
		return false;
	for (int i = 0; i < NUM_ARGS; i++)
		job_binary(job, arguments->values[i]);
	return true;
}

/* An array goes only as far as the last message that has its argument. */
static void
extend_arrays(GByteArray *arrays[NUM_ARGS], size_t position, const Arguments *arguments)
{
	for (int i = 0; i < NUM_ARGS; i++)
	{
		if (arguments->values[i].data == NULL)
			continue;
		if (arrays[i] == NULL)
			arrays[i] = array_new(argument_type(i));
		while (array_length(arrays[i]) < position)
			array_add(arrays[i], (Bytes){0});
		array_add(arrays[i], arguments->values[i]);
	}
}

static bool
add_many(Job *job, Arguments *arguments, const Bytes *messages, size_t count, Failure *failure)
{
	GByteArray *arrays[NUM_ARGS] = {0};
	size_t total = 0;
	size_t done = 0;

	while (done < count && set_arguments(arguments, messages[done], failure) &&
		   add_to_total(&total, arguments, failure))
	{
		extend_arrays(arrays, done++, arguments);
		arguments_reset(arguments);
	}
	for (int i = 0; i < NUM_ARGS; i++)
	{
		if (arrays[i] != NULL)
			job_array(job, arrays[i]);
		else
			job_binary(job, (Bytes){0});
	}
	return done == count;
}

static bool
add_query(Job *job, const char *sql, const char *entity, const Bytes *messages, size_t count,
		  Failure *failure)
{
	g_autoptr(GByteArray) originals = g_byte_array_new();
	g_autoptr(GByteArray) envelope = g_byte_array_new();
	Arguments arguments = {.originals = originals, .envelope = envelope};
	bool added;

	job_query(job, sql);
	job_text(job, entity);
	if (count == 1)
		added = add_one(job, &arguments, messages[0], failure);
	else
		added = add_many(job, &arguments, messages, count, failure);
	arguments_reset(&arguments);
	return added;
}

bool
inbound_add_send(Job *job, const char *entity, const Bytes *messages, size_t count,
				 Failure *failure)
{
	return add_query(job, count == 1 ? send_one : send_many, entity, messages, count, failure);
}

bool
inbound_add_reserved_send(Job *job, const char *entity, Bytes message, Bytes ticket,
						  Failure *failure)
{
	if (!add_query(job, send_reserved, entity, &message, 1, failure))
		return false;
	job_binary(job, ticket);
	return true;
}

void
inbound_allow_merging(Job *job)
{
	static const MergedForm form = {send_many, argument_type};

	job_allow_merging(job, &form);
}
