/*
 * incoming.c
 *		From an HTTP request to sb.send().
 *
 * Each message is first put in AMQP's form.  So it is checked and stored by the
 * same code, and in the same way, as one from an SDK.
 */
#include <math.h>

#include "http/date.h"
#include "rest/headers.h"
#include "rest/incoming.h"
#include "rest/json.h"
#include "sql/inbound.h"
#include "wire/annotations.h"
#include "wire/scalar.h"
#include "wire/times.h"
#include "wire/writer.h"

#define BATCH_TYPE "application/vnd.microsoft.servicebus.json"

#define TICKS_PER_SECOND 1e7

/* The keys of BrokerProperties that are text fields. */
static const char *const field_keys[NUM_PROPERTIES_FIELDS] = {
	[FIELD_MESSAGE_ID] = "MessageId",
	[FIELD_TO] = "To",
	[FIELD_SUBJECT] = "Label",
	[FIELD_REPLY_TO] = "ReplyTo",
	[FIELD_CORRELATION_ID] = "CorrelationId",
	[FIELD_CONTENT_TYPE] = "ContentType",
	[FIELD_GROUP_ID] = "SessionId",
	[FIELD_REPLY_TO_GROUP_ID] = "ReplyToSessionId",
};

/* A message apart from its body, while it is being read. */
typedef struct Draft
{
	char *fields[NUM_PROPERTIES_FIELDS];
	char *partition_key;
	int64_t ttl; /* in milliseconds; 0 if it has none */
	bool is_scheduled;
	int64_t scheduled_at;
	GByteArray *properties; /* their names and values, encoded */
} Draft;

static void
draft_clear(Draft *draft)
{
	for (int i = 0; i < NUM_PROPERTIES_FIELDS; i++)
		g_free(draft->fields[i]);
	g_free(draft->partition_key);
	g_byte_array_unref(draft->properties);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Draft, draft_clear)

static Bytes
bytes_of_text(const GString *text)
{
	return (Bytes){(const uint8_t *) text->str, text->len};
}

static bool
has_nul(const GString *text)
{
	return strlen(text->str) != text->len;
}

static bool
is_key(const GString *name, const char *key)
{
	return key != NULL && !has_nul(name) && g_ascii_strcasecmp(name->str, key) == 0;
}

/* BrokerProperties */

/* Returns where the value of this key goes, or NULL if that is not text. */
static char **
find_text(Draft *draft, const GString *name)
{
	for (int i = 0; i < NUM_PROPERTIES_FIELDS; i++)
	{
		if (is_key(name, field_keys[i]))
			return &draft->fields[i];
	}
	return is_key(name, "PartitionKey") ? &draft->partition_key : NULL;
}

/* Some clients put every value in quotes. */
static bool
parse_seconds(const GString *text, double *seconds)
{
	g_autoptr(GString) number = g_string_new(NULL);
	JsonReader reader = {.rest = bytes_of_text(text)};
	JsonKind kind;
	int64_t ticks;

	if (json_take_scalar(&reader, &kind, number) && json_finish(&reader) && kind == KIND_NUMBER)
		*seconds = g_ascii_strtod(number->str, NULL);
	else if (times_parse_duration(text->str, &ticks))
		*seconds = (double) ticks / TICKS_PER_SECOND;
	else
		return false;
	return true;
}

static bool
read_broker_property(JsonReader *reader, const GString *name, Draft *draft, Failure *failure)
{
	g_autoptr(GString) text = g_string_new(NULL);
	char **field = find_text(draft, name);
	bool is_ttl = is_key(name, "TimeToLive") || is_key(name, "TimeToLiveTimeSpan");
	bool is_scalar;
	JsonKind kind;
	double seconds;

	/* As in Service Bus, so that a message can be sent on with all that it came with. */
	if (field == NULL && !is_ttl && !is_key(name, "ScheduledEnqueueTimeUtc"))
	{
		json_skip(reader);
		return true;
	}

	is_scalar = json_take_scalar(reader, &kind, text) && !has_nul(text);
	if (field != NULL)
	{
		if (!is_scalar || kind == KIND_BOOLEAN)
			return failure_set(failure, FAILURE_BAD_ARGUMENT,
							   "%s must be a JSON string without a NUL", name->str);
		g_free(*field);
		*field = g_strdup(text->str);
	}
	else if (is_ttl)
	{
		if (!is_scalar || !parse_seconds(text, &seconds) || seconds <= 0)
			return failure_set(failure, FAILURE_BAD_ARGUMENT,
							   "%s must be a positive number of seconds, or a TimeSpan", name->str);
		draft->ttl = llround(CLAMP(seconds * 1000, 1, (double) LATEST_TIME));
	}
	else if (is_scalar && kind == KIND_STRING &&
			 (http_date_parse(text->str, &draft->scheduled_at) ||
			  times_parse_timestamp(text->str, &draft->scheduled_at)))
		draft->is_scheduled = true;
	else
		return failure_set(failure, FAILURE_BAD_ARGUMENT,
						   "%s must be a time such as \"Sun, 06 Nov 2044 08:49:37 GMT\"",
						   name->str);
	return true;
}

/* A mistake in the JSON is left for the caller to report. */
static bool
read_broker_properties(JsonReader *reader, Draft *draft, Failure *failure)
{
	g_autoptr(GString) name = g_string_new(NULL);
	size_t count = 0;

	while (json_next_member(reader, &count, name))
	{
		if (!json_take_null(reader) && !read_broker_property(reader, name, draft, failure))
			return false;
	}
	return true;
}

/* Application properties */

static bool
add_property(Draft *draft, Bytes name, JsonKind kind, GString *text, Failure *failure)
{
	if (kind == KIND_NUMBER && !isfinite(g_ascii_strtod(text->str, NULL)))
		return failure_set(failure, FAILURE_BAD_ARGUMENT,
						   "the number in the property \"%.100s\" is too large", name.data);
	amqp_put_bytes(draft->properties, AMQP_STRING, name);
	if (kind == KIND_STRING)
		amqp_put_bytes(draft->properties, AMQP_STRING, bytes_of_text(text));
	else
		scalar_put(draft->properties, &(Scalar){.kind = kind, .text = g_string_ascii_down(text)},
				   DIALECT_STANDARD);
	if (draft->properties->len > MAX_HEADER_BYTES)
		return failure_set(failure, FAILURE_TOO_LARGE, "the properties take more than %zu bytes",
						   MAX_HEADER_BYTES);
	return true;
}

/* As with read_broker_properties(). */
static bool
read_user_properties(JsonReader *reader, Draft *draft, Failure *failure)
{
	g_autoptr(GString) name = g_string_new(NULL);
	g_autoptr(GString) text = g_string_new(NULL);
	size_t count = 0;
	JsonKind kind;

	while (json_next_member(reader, &count, name))
	{
		if (!json_take_scalar(reader, &kind, text))
			return failure_set(
				failure, FAILURE_BAD_ARGUMENT,
				"the property \"%.100s\" must be a JSON string, number, boolean or null",
				name->str);
		if (!add_property(draft, bytes_of_text(name), kind, text, failure))
			return false;
	}
	return true;
}

/* Only the exact spelling is a time, so that whoever receives it over HTTP sees the same text. */
static bool
is_quoted_date(const char *value, const GString *text, int64_t *time)
{
	g_autofree char *spelt = NULL;

	if (strchr(value, '\\') != NULL || !http_date_parse(text->str, time))
		return false;
	spelt = http_date_spell(*time);
	return strcmp(spelt, text->str) == 0;
}

static bool
read_property_header(const char *name, const char *value, Draft *draft, Failure *failure)
{
	g_autoptr(GString) text = g_string_new(NULL);
	JsonReader reader = {.rest = bytes_of_string(value)};
	JsonKind kind;
	int64_t time;

	if (!json_take_scalar(&reader, &kind, text) || !json_finish(&reader))
	{
		if (!g_utf8_validate(value, -1, NULL))
			return failure_set(
				failure, FAILURE_BAD_ARGUMENT,
				"the header \"%.100s\" is not in UTF-8. Many clients send headers in "
				"Latin-1, so give it as a JSON string with \\u escapes",
				name);
		if (value[0] == '"')
			return failure_set(
				failure, FAILURE_BAD_ARGUMENT,
				"the header \"%.100s\" begins with a quote, but is not a JSON string", name);
		kind = KIND_STRING;
		g_string_assign(text, value);
	}
	else if (kind == KIND_STRING && is_quoted_date(value, text, &time))
	{
		amqp_put_string(draft->properties, name);
		amqp_put_integer(draft->properties, AMQP_TIMESTAMP, time);
		return true;
	}
	return add_property(draft, bytes_of_string(name), kind, text, failure);
}

/* The message in AMQP's form */

static void
put_annotations(GByteArray *out, const Draft *draft)
{
	size_t map;

	amqp_put_descriptor(out, SECTION_MESSAGE_ANNOTATIONS);
	map = amqp_open(out, AMQP_MAP);
	if (draft->partition_key != NULL)
	{
		amqp_put_symbol(out, ANNOTATION_PARTITION_KEY);
		amqp_put_string(out, draft->partition_key);
	}
	if (draft->is_scheduled)
	{
		amqp_put_symbol(out, ANNOTATION_SCHEDULED_TIME);
		amqp_put_integer(out, AMQP_TIMESTAMP, draft->scheduled_at);
	}
	amqp_close(out, map);
}

/* A ttl that the header cannot hold goes as the SDKs send it: see set_ttl() in sql/inbound.c. */
static void
put_fields(GByteArray *out, const Draft *draft)
{
	bool has_span = draft->ttl >= UINT32_MAX;
	int64_t now = g_get_real_time() / 1000;
	size_t list;

	amqp_put_descriptor(out, SECTION_PROPERTIES);
	list = amqp_open(out, AMQP_LIST);
	for (PropertiesField field = 0; field < NUM_PROPERTIES_FIELDS; field++)
	{
		if (has_span && field == FIELD_CREATION_TIME)
			amqp_put_integer(out, AMQP_TIMESTAMP, now);
		else if (has_span && field == FIELD_ABSOLUTE_EXPIRY_TIME)
			amqp_put_integer(out, AMQP_TIMESTAMP, now + MAX(draft->ttl, UINT32_MAX + INT64_C(1)));
		else
			amqp_put_string(out, draft->fields[field]);
	}
	amqp_close_trimmed(out, list);
}

static void
put_message(GByteArray *out, const Draft *draft, Bytes body)
{
	size_t opened;

	amqp_put_descriptor(out, SECTION_HEADER);
	opened = amqp_open(out, AMQP_LIST);
	for (int field = 0; field < HEADER_TTL; field++)
		amqp_put_null(out);
	amqp_put_integer(out, AMQP_UINT, MIN(draft->ttl, UINT32_MAX));
	amqp_close(out, opened);

	put_annotations(out, draft);
	put_fields(out, draft);

	amqp_put_descriptor(out, SECTION_APPLICATION_PROPERTIES);
	opened = amqp_open(out, AMQP_MAP);
	amqp_put_raw(out, bytes_of_array(draft->properties));
	amqp_close(out, opened);

	amqp_put_descriptor(out, SECTION_DATA);
	amqp_put_bytes(out, AMQP_BINARY, body);
}

/* One message */

static bool
read_header(const char *name, const char *value, Draft *draft, Failure *failure)
{
	JsonReader reader = {.rest = bytes_of_string(value)};
	bool is_read;

	if (header_is_property(name))
		return read_property_header(name, value, draft, failure);
	if (g_ascii_strcasecmp(name, "Content-Type") == 0 && *value != '\0')
	{
		if (!g_utf8_validate(value, -1, NULL))
			return failure_set(failure, FAILURE_BAD_ARGUMENT, "Content-Type must be in UTF-8");
		if (draft->fields[FIELD_CONTENT_TYPE] == NULL)
			draft->fields[FIELD_CONTENT_TYPE] = g_strdup(value);
		return true;
	}

	if (g_ascii_strcasecmp(name, BROKER_PROPERTIES) == 0)
		is_read = read_broker_properties(&reader, draft, failure);
	else if (g_ascii_strcasecmp(name, USER_PROPERTIES) == 0)
		is_read = read_user_properties(&reader, draft, failure);
	else
		return true;
	return is_read &&
		   (json_finish(&reader) || failure_set(failure, FAILURE_BAD_ARGUMENT,
												"the header %s must be a JSON object", name));
}

static bool
add_single(Job *job, const char *entity, const HttpRequest *request, Failure *failure)
{
	g_auto(Draft) draft = {.properties = g_byte_array_new()};
	g_autoptr(GByteArray) encoded = g_byte_array_new();
	const GPtrArray *headers = request->all_headers;
	Bytes message;

	for (unsigned i = 0; i < headers->len; i += 2)
	{
		if (!read_header(headers->pdata[i], headers->pdata[i + 1], &draft, failure))
			return false;
	}
	put_message(encoded, &draft, bytes_of_array(request->body));
	message = bytes_of_array(encoded);
	return inbound_add_send(job, entity, &message, 1, failure);
}

/* A batch */

/* GLib's decoder passes over what it does not know, which would store something else. */
static bool
decode_base64(GString *text)
{
	size_t digits = strspn(text->str, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+/");
	size_t padding = strspn(text->str + digits, "=");
	gsize size = 0;

	if (digits + padding != text->len || text->len % 4 != 0 || padding > 2)
		return false;
	if (text->len > 0)
		g_base64_decode_inplace(text->str, &size);
	g_string_truncate(text, size);
	return true;
}

/* Appends the message that comes next.  As with read_broker_properties(). */
static bool
read_batch_message(JsonReader *reader, GByteArray *out, Failure *failure)
{
	g_auto(Draft) draft = {.properties = g_byte_array_new()};
	g_autoptr(GString) name = g_string_new(NULL);
	g_autoptr(GString) body = g_string_new(NULL);
	g_autoptr(GString) flag = g_string_new(NULL);
	bool has_body = false;
	size_t count = 0;
	JsonKind kind;

	while (json_next_member(reader, &count, name))
	{
		bool is_read;

		if (json_take_null(reader))
			continue;
		if (is_key(name, "Body"))
			is_read = has_body =
				(json_take_scalar(reader, &kind, body) && kind == KIND_STRING) ||
				failure_set(failure, FAILURE_BAD_ARGUMENT, "Body must be a JSON string");
		else if (is_key(name, "IsBodyBase64"))
			is_read =
				(json_take_scalar(reader, &kind, flag) && kind == KIND_BOOLEAN) ||
				failure_set(failure, FAILURE_BAD_ARGUMENT, "IsBodyBase64 must be true or false");
		else if (is_key(name, BROKER_PROPERTIES))
			is_read = read_broker_properties(reader, &draft, failure);
		else if (is_key(name, USER_PROPERTIES))
			is_read = read_user_properties(reader, &draft, failure);
		else
			is_read = failure_set(failure, FAILURE_BAD_ARGUMENT,
								  "\"%.100s\" is not Body, IsBodyBase64, " BROKER_PROPERTIES
								  " or " USER_PROPERTIES,
								  name->str);
		if (!is_read)
			return false;
	}
	if (reader->is_malformed)
		return true;
	if (!has_body)
		return failure_set(failure, FAILURE_BAD_ARGUMENT, "Body is missing");
	if (strcmp(flag->str, "true") == 0 && !decode_base64(body))
		return failure_set(failure, FAILURE_BAD_ARGUMENT, "Body is not in base64");
	put_message(out, &draft, bytes_of_text(body));
	return true;
}

static bool
add_batch(Job *job, const char *entity, Bytes json, size_t *count, Failure *failure)
{
	g_autoptr(GByteArray) encoded = g_byte_array_new();
	g_autoptr(GArray) messages = g_array_new(false, false, sizeof(Bytes));
	JsonReader reader = {.rest = json};
	size_t start = 0;

	*count = 0;
	while (json_next_element(&reader, count))
	{
		Bytes message = {0};
		Failure mistake;

		if (*count > MAX_BATCH_MESSAGES)
			return failure_set(failure, FAILURE_TOO_LARGE, "a batch may have at most %d messages",
							   MAX_BATCH_MESSAGES);
		if (!read_batch_message(&reader, encoded, &mistake))
			return failure_set(failure, mistake.kind, "in message %zu of the batch, %s", *count,
							   mistake.description);
		message.size = encoded->len - start;
		start = encoded->len;
		g_array_append_val(messages, message);
	}
	if (!json_finish(&reader))
		return failure_set(failure, FAILURE_BAD_ARGUMENT,
						   "a batch must be a JSON array of objects, but is malformed at byte %td",
						   reader.rest.data - json.data + 1);

	/* The buffer has moved as it grew, so only now can anything point into it. */
	start = 0;
	for (size_t i = 0; i < *count; i++)
	{
		Bytes *message = &g_array_index(messages, Bytes, i);

		message->data = encoded->data + start;
		start += message->size;
	}
	return inbound_add_send(job, entity, (const Bytes *) messages->data, *count, failure);
}

static bool
is_batch(const HttpRequest *request)
{
	const GPtrArray *headers = request->all_headers;

	for (unsigned i = 0; i < headers->len; i += 2)
	{
		const char *value = headers->pdata[i + 1];

		if (g_ascii_strcasecmp(headers->pdata[i], "Content-Type") == 0)
			return strcspn(value, "; \t") == strlen(BATCH_TYPE) &&
				   g_ascii_strncasecmp(value, BATCH_TYPE, strlen(BATCH_TYPE)) == 0;
	}
	return false;
}

bool
incoming_add_send(Job *job, const char *entity, const HttpRequest *request, size_t *count,
				  Failure *failure)
{
	if (is_batch(request))
		return add_batch(job, entity, bytes_of_array(request->body), count, failure);
	*count = 1;
	return add_single(job, entity, request, failure);
}
