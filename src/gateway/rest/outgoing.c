/*
 * outgoing.c
 *		From a row of sb.message to an HTTP response.
 *
 * Whatever a sender chose goes out as JSON in printable ASCII.  So it cannot end
 * its header, and a string cannot be taken for a number.
 */
#include <inttypes.h>

#include "http/date.h"
#include "rest/headers.h"
#include "rest/json.h"
#include "rest/outgoing.h"
#include "wire/scalar.h"
#include "wire/times.h"

/* Python's client refuses a response with more than 100 headers. */
#define MAX_PROPERTY_HEADERS 80

/* What Service Bus gives for a message that never expires: .NET's longest TimeSpan. */
#define ENDLESS_TTL "922337203685.47754"

#define TICKS_PER_SECOND 10000000
#define TICKS_PER_MILLISECOND 10000

static const struct
{
	const char *key;
	const char *column;
} text_columns[] = {
	{"MessageId", "message_id"},
	{"CorrelationId", "correlation_id"},
	{"SessionId", "session_id"},
	{"Label", "subject"},
	{"To", "to_address"},
	{"ReplyTo", "reply_to"},
	{"ReplyToSessionId", "reply_to_session_id"},
	{"PartitionKey", "partition_key"},
	{"DeadLetterSource", "dead_letter_source"},
};

static int
column(Row row, const char *name)
{
	int number = PQfnumber(row.result, name);

	g_assert(number >= 0);
	return number;
}

static int64_t
bounded_time(Row row, const char *name)
{
	int64_t time = row_time(row, column(row, name));

	return CLAMP(time, EARLIEST_TIME, LATEST_TIME);
}

/* Begins a member of an object that starts out empty, and returns the object for the value to be
 * appended. */
static GString *
member(GString *object, const char *key)
{
	g_string_append_c(object, object->len == 0 ? '{' : ',');
	json_put_string(object, key);
	return g_string_append_c(object, ':');
}

static void
put_date(GString *out, int64_t unix_milliseconds)
{
	g_autofree char *date = http_date_spell(unix_milliseconds);

	json_put_string(out, date);
}

static void
put_seconds(GString *out, int64_t ticks)
{
	uint64_t size = ticks < 0 ? -(uint64_t) ticks : (uint64_t) ticks;

	g_string_append_printf(out, "%s%" PRIu64, ticks < 0 ? "-" : "", size / TICKS_PER_SECOND);
	if (size % TICKS_PER_SECOND == 0)
		return;
	g_string_append_printf(out, ".%07" PRIu64, size % TICKS_PER_SECOND);
	while (out->str[out->len - 1] == '0')
		g_string_truncate(out, out->len - 1);
}

static void
add_header(GPtrArray *headers, const char *name, const char *value)
{
	g_ptr_array_add(headers, g_strdup(name));
	g_ptr_array_add(headers, g_strdup(value));
}

static void
add_object(GPtrArray *headers, const char *name, GString *object)
{
	if (object->len > 0)
		add_header(headers, name, g_string_append_c(object, '}')->str);
}

/* Would a client read the same text from a header? */
static bool
is_plain(const char *text)
{
	size_t length = 0;

	while (g_ascii_isprint(text[length]))
		length++;
	return length > 0 && text[length] == '\0' && text[0] != ' ' && text[length - 1] != ' ';
}

static void
put_lifetime(GString *object, Row row)
{
	int64_t start = bounded_time(row, "enqueued_at");

	put_date(member(object, "EnqueuedTimeUtc"), start);
	if (!row_is_null(row, column(row, "scheduled_at")))
	{
		put_date(member(object, "ScheduledEnqueueTimeUtc"), bounded_time(row, "scheduled_at"));
		start = MAX(start, bounded_time(row, "scheduled_at"));
	}
	member(object, "TimeToLive");
	if (row_is_null(row, column(row, "expires_at")))
		g_string_append(object, ENDLESS_TTL);
	else
		put_seconds(object,
					MAX(bounded_time(row, "expires_at") - start, 1) * TICKS_PER_MILLISECOND);
}

static void
put_number(GString *object, const char *key, Row row, const char *name)
{
	if (!row_is_null(row, column(row, name)))
		g_string_append_printf(member(object, key), "%" PRId64, row_int(row, column(row, name)));
}

static void
add_lock(GPtrArray *headers, GString *object, Row row, const char *entity_url)
{
	g_autoptr(GString) token = g_string_new(NULL);
	g_autofree char *location = NULL;
	AmqpValue uuid = {.type = AMQP_UUID, .content = row_bytes(row, column(row, "lock_token"))};

	scalar_from_amqp(&uuid, &(Scalar){.text = token});
	json_put_string(member(object, "LockToken"), token->str);
	put_date(member(object, "LockedUntilUtc"), bounded_time(row, "locked_until"));
	location = g_strdup_printf("%s/messages/%" PRId64 "/%s", entity_url,
							   row_int(row, column(row, "sequence_number")), token->str);
	add_header(headers, "Location", location);
}

static void
add_broker_properties(GPtrArray *headers, Row row, const char *entity_url)
{
	g_autoptr(GString) object = g_string_new(NULL);
	const char *content_type = row_text(row, column(row, "content_type"));

	for (size_t i = 0; i < G_N_ELEMENTS(text_columns); i++)
	{
		const char *text = row_text(row, column(row, text_columns[i].column));

		if (text != NULL)
			json_put_string(member(object, text_columns[i].key), text);
	}
	if (content_type != NULL && is_plain(content_type))
		add_header(headers, "Content-Type", content_type);
	else if (content_type != NULL)
		json_put_string(member(object, "ContentType"), content_type);

	put_number(object, "SequenceNumber", row, "sequence_number");
	put_number(object, "EnqueuedSequenceNumber", row, "enqueued_sequence_number");
	put_number(object, "DeliveryCount", row, "delivery_count");
	json_put_string(member(object, "State"), "Active");
	put_lifetime(object, row);
	if (entity_url != NULL)
		add_lock(headers, object, row, entity_url);
	add_object(headers, BROKER_PROPERTIES, object);
}

/* Returns a new table of types by the names of their properties. */
static GHashTable *
index_types(const char *json)
{
	GHashTable *types = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	g_autoptr(GString) name = g_string_new(NULL);
	g_autoptr(GString) type = g_string_new(NULL);
	JsonKind kind;

	while (flat_json_next(&json, name, &kind, type))
		g_hash_table_replace(types, g_strdup(name->str), g_strdup(type->str));
	return types;
}

static void
put_value(GString *out, JsonKind kind, const char *text, const char *type)
{
	int64_t number;

	if (kind != KIND_STRING && is_plain(text))
		g_string_append(out, text);
	else if (g_strcmp0(type, "timestamp") == 0 && times_parse_timestamp(text, &number))
		put_date(out, number);
	else if (g_strcmp0(type, "duration") == 0 && times_parse_duration(text, &number))
		put_seconds(out, number);
	else
		json_put_string(out, text);
}

/* Service Bus leaves out a property that cannot be a header.  We gather those in one more. */
static void
add_properties(GPtrArray *headers, Row row)
{
	g_autoptr(GHashTable) types = index_types(row_jsonb(row, column(row, "property_types")));
	g_autoptr(GHashTable) used_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GString) name = g_string_new(NULL);
	g_autoptr(GString) text = g_string_new(NULL);
	g_autoptr(GString) value = g_string_new(NULL);
	g_autoptr(GString) others = g_string_new(NULL);
	const char *properties = row_jsonb(row, column(row, "properties"));
	JsonKind kind;

	while (flat_json_next(&properties, name, &kind, text))
	{
		put_value(g_string_truncate(value, 0), kind, text->str,
				  g_hash_table_lookup(types, name->str));
		if (g_hash_table_size(used_names) < MAX_PROPERTY_HEADERS && header_is_property(name->str) &&
			g_hash_table_add(used_names, g_ascii_strdown(name->str, -1)))
			add_header(headers, name->str, value->str);
		else
			g_string_append(member(others, name->str), value->str);
	}
	add_object(headers, USER_PROPERTIES, others);
}

char **
outgoing_headers(Row row, const char *entity_url)
{
	GPtrArray *headers = g_ptr_array_new();

	add_broker_properties(headers, row, entity_url);
	add_properties(headers, row);
	g_ptr_array_add(headers, NULL);
	return (char **) g_ptr_array_free(headers, false);
}

Bytes
outgoing_body(Row row)
{
	Bytes text = row_bytes(row, column(row, "body"));

	return text.data != NULL ? text : row_bytes(row, column(row, "body_bytes"));
}
