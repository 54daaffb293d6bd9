/*
 * outbound.c
 *		From rows of sb.message to AMQP messages.
 */
#include "sql/outbound.h"

#include "wire/annotations.h"
#include "wire/envelope.h"
#include "wire/fields.h"
#include "wire/properties.h"
#include "wire/times.h"
#include "wire/writer.h"

/* Of OUTBOUND_COLUMNS. */
enum
{
	COLUMN_ENQUEUED_SEQUENCE_NUMBER = OUTBOUND_SEQUENCE_NUMBER + 1,
	COLUMN_ENTITY,
	COLUMN_STATE,
	COLUMN_DELIVERY_COUNT,
	COLUMN_ENQUEUED_AT,
	COLUMN_LOCKED_UNTIL,
	COLUMN_EXPIRES_AT,
	COLUMN_SCHEDULED_AT,
	COLUMN_DEAD_LETTER_REASON,
	COLUMN_DEAD_LETTER_SOURCE,
	COLUMN_BODY,
	COLUMN_BODY_BYTES,
	COLUMN_PROPERTIES,
	COLUMN_PROPERTY_TYPES,
	COLUMN_ENVELOPE,
	COLUMN_FIRST_FIELD,
	COLUMN_PARTITION_KEY = COLUMN_FIRST_FIELD + NUM_TEXT_FIELDS,
};

G_STATIC_ASSERT(COLUMN_LOCKED_UNTIL == OUTBOUND_LOCKED_UNTIL);
G_STATIC_ASSERT(COLUMN_EXPIRES_AT == OUTBOUND_EXPIRES_AT);

typedef enum MessageState
{
	STATE_ACTIVE,
	STATE_DEFERRED,
	STATE_SCHEDULED,
} MessageState;

/* In milliseconds.  The ttl is 0 if the message never expires. */
typedef struct Lifetime
{
	int64_t start;
	int64_t ttl;
} Lifetime;

static int64_t
bounded_time(Row row, int column)
{
	int64_t time = row_time(row, column);

	return CLAMP(time, EARLIEST_TIME, LATEST_TIME);
}

static Lifetime
lifetime_of(Row row)
{
	int64_t enqueued = bounded_time(row, COLUMN_ENQUEUED_AT);
	int64_t scheduled = bounded_time(row, COLUMN_SCHEDULED_AT);
	int64_t start = MAX(enqueued, scheduled);
	int64_t ttl = bounded_time(row, COLUMN_EXPIRES_AT) - start;

	return (Lifetime){start, row_is_null(row, COLUMN_EXPIRES_AT) ? 0 : MAX(ttl, 1)};
}

static bool
is_dead_letter(Row row)
{
	return g_str_has_suffix(row_text(row, COLUMN_ENTITY), "/$deadletterqueue");
}

/*
 * sbmsg counts a delivery when it begins, and AMQP when it has failed.  A dead
 * letter's count is frozen, and its last delivery did not fail if it was the
 * receiver that dead-lettered it.
 */
static int64_t
failed_deliveries(Row row, OutboundKind kind)
{
	int64_t count = row_int(row, COLUMN_DELIVERY_COUNT);
	Bytes reason = row_bytes(row, COLUMN_DEAD_LETTER_REASON);
	bool all_failed;

	if (is_dead_letter(row))
		all_failed = bytes_spell(reason, "MaxDeliveryCountExceeded") ||
					 bytes_spell(reason, "TTLExpiredException");
	else
		all_failed = (kind == OUTBOUND_PEEKED || kind == OUTBOUND_PEEKED_WITHOUT_BODY) &&
					 row_is_null(row, COLUMN_LOCKED_UNTIL);
	return all_failed || count == 0 ? count : count - 1;
}

/*
 * The Go and Java SDKs take a missing ttl for 0, and the message for expired.
 * The others would take the largest for a true one, in place of the expiry.
 */
static void
put_ttl(GByteArray *out, int64_t ttl, Dialect dialect)
{
	if (ttl > 0 && ttl <= UINT32_MAX)
		amqp_put_integer(out, AMQP_UINT, ttl);
	else if (dialect == DIALECT_GO || dialect == DIALECT_JAVA)
		amqp_put_integer(out, AMQP_UINT, UINT32_MAX);
	else
		amqp_put_null(out);
}

static void
put_header(GByteArray *out, const Envelope *envelope, Lifetime lifetime, int64_t deliveries,
		   Dialect dialect)
{
	size_t list;

	amqp_put_descriptor(out, SECTION_HEADER);
	list = amqp_open(out, AMQP_LIST);
	amqp_put_value(out, &envelope->header[HEADER_DURABLE]);
	amqp_put_value(out, &envelope->header[HEADER_PRIORITY]);
	put_ttl(out, lifetime.ttl, dialect);
	amqp_put_value(out, &envelope->header[HEADER_FIRST_ACQUIRER]);
	amqp_put_integer(out, AMQP_UINT, deliveries);
	amqp_close(out, list);
}

static void
annotate(GByteArray *out, const char *key, AmqpType type, Row row, int column)
{
	if (row_is_null(row, column))
		return;
	amqp_put_symbol(out, key);
	if (type == AMQP_STRING)
		amqp_put_bytes(out, type, row_bytes(row, column));
	else
		amqp_put_integer(out, type,
						 type == AMQP_TIMESTAMP ? bounded_time(row, column) : row_int(row, column));
}

static MessageState
state_of(Row row, OutboundKind kind)
{
	Bytes state = row_bytes(row, COLUMN_STATE);

	if (kind == OUTBOUND_RECEIVED_DEFERRED || kind == OUTBOUND_DELETED_DEFERRED ||
		bytes_spell(state, "deferred"))
		return STATE_DEFERRED;

	/* Service Bus says that a message was scheduled when it delivers it, too. */
	if ((kind == OUTBOUND_RECEIVED || kind == OUTBOUND_DELETED) &&
		!row_is_null(row, COLUMN_SCHEDULED_AT) && !is_dead_letter(row))
		return STATE_SCHEDULED;
	return bytes_spell(state, "scheduled") ? STATE_SCHEDULED : STATE_ACTIVE;
}

static bool
hides_lock(OutboundKind kind)
{
	return kind == OUTBOUND_DELETED || kind == OUTBOUND_DELETED_DEFERRED;
}

/* The lock token is here too, since a deferred message has no delivery tag to hold it. */
static void
put_delivery_annotations(GByteArray *out, const Envelope *envelope, Row row, OutboundKind kind)
{
	const AmqpValue *kept = &envelope->sections.delivery_annotations;
	size_t map;

	if (row_is_null(row, OUTBOUND_LOCK_TOKEN) || hides_lock(kind))
	{
		annotations_put_section(out, SECTION_DELIVERY_ANNOTATIONS, kept);
		return;
	}
	amqp_put_descriptor(out, SECTION_DELIVERY_ANNOTATIONS);
	map = amqp_open(out, AMQP_MAP);
	annotations_put_members(out, SECTION_DELIVERY_ANNOTATIONS, kept);
	amqp_put_symbol(out, ANNOTATION_LOCK_TOKEN);
	amqp_put_bytes(out, AMQP_UUID, row_bytes(row, OUTBOUND_LOCK_TOKEN));
	amqp_close(out, map);
}

static void
put_message_annotations(GByteArray *out, const Envelope *envelope, Row row, OutboundKind kind)
{
	size_t map;

	amqp_put_descriptor(out, SECTION_MESSAGE_ANNOTATIONS);
	map = amqp_open(out, AMQP_MAP);
	annotations_put_members(out, SECTION_MESSAGE_ANNOTATIONS,
							&envelope->sections.message_annotations);
	annotate(out, ANNOTATION_SEQUENCE_NUMBER, AMQP_LONG, row, OUTBOUND_SEQUENCE_NUMBER);
	annotate(out, ANNOTATION_ENQUEUE_SEQUENCE_NUMBER, AMQP_LONG, row,
			 COLUMN_ENQUEUED_SEQUENCE_NUMBER);
	annotate(out, ANNOTATION_ENQUEUED_TIME, AMQP_TIMESTAMP, row, COLUMN_ENQUEUED_AT);
	if (!hides_lock(kind))
		annotate(out, ANNOTATION_LOCKED_UNTIL, AMQP_TIMESTAMP, row, COLUMN_LOCKED_UNTIL);
	annotate(out, ANNOTATION_SCHEDULED_TIME, AMQP_TIMESTAMP, row, COLUMN_SCHEDULED_AT);
	annotate(out, ANNOTATION_DEAD_LETTER_SOURCE, AMQP_STRING, row, COLUMN_DEAD_LETTER_SOURCE);
	annotate(out, ANNOTATION_PARTITION_KEY, AMQP_STRING, row, COLUMN_PARTITION_KEY);
	amqp_put_symbol(out, ANNOTATION_MESSAGE_STATE);
	amqp_put_integer(out, AMQP_INT, state_of(row, kind));
	amqp_close(out, map);
}

/*
 * Given both an expiry and a creation time, the SDKs take their difference for
 * the ttl.  So the sender's creation time goes out without an expiry, which
 * they then work out from the header, unless the ttl is too long for that.
 * JMS would count the header's from when the message reaches it, so it gets both.
 */
static void
put_expiry_and_creation(GByteArray *out, const AmqpValue *creation, Lifetime lifetime,
						Dialect dialect)
{
	if (dialect == DIALECT_JMS && lifetime.ttl != 0 && creation->type != AMQP_NULL)
	{
		amqp_put_integer(out, AMQP_TIMESTAMP, lifetime.start + lifetime.ttl);
		amqp_put_value(out, creation);
	}
	else if (lifetime.ttl == 0 || (creation->type != AMQP_NULL && lifetime.ttl <= UINT32_MAX))
	{
		amqp_put_null(out);
		amqp_put_value(out, creation);
	}
	else
	{
		amqp_put_integer(out, AMQP_TIMESTAMP, lifetime.start + lifetime.ttl);
		amqp_put_integer(out, AMQP_TIMESTAMP, lifetime.start);
	}
}

static void
put_fields(GByteArray *out, const Envelope *envelope, Row row, Lifetime lifetime, Dialect dialect)
{
	const AmqpValue *kept = envelope->fields;
	const AmqpValue *encoding = &kept[FIELD_CONTENT_ENCODING];
	Bytes texts[NUM_PROPERTIES_FIELDS] = {0};
	size_t list;

	for (int i = 0; i < NUM_TEXT_FIELDS; i++)
		texts[text_fields[i]] = row_bytes(row, COLUMN_FIRST_FIELD + i);

	amqp_put_descriptor(out, SECTION_PROPERTIES);
	list = amqp_open(out, AMQP_LIST);
	for (PropertiesField field = 0; field < NUM_PROPERTIES_FIELDS; field++)
	{
		if (field == FIELD_USER_ID || field == FIELD_GROUP_SEQUENCE)
			amqp_put_value(out, &kept[field]);
		else if (field == FIELD_CONTENT_ENCODING)
			amqp_put_bytes(out, AMQP_SYMBOL,
						   amqp_is_text(encoding) ? encoding->content : (Bytes){0});
		else if (field == FIELD_ABSOLUTE_EXPIRY_TIME)
			put_expiry_and_creation(out, &kept[FIELD_CREATION_TIME], lifetime, dialect);
		else if (field != FIELD_CREATION_TIME)
			field_put(out, field, texts[field], &kept[field]);
	}

	/*
	 * Most fields are null, and each costs the client time.  The Python SDK counts on whole lists
	 * in other places.
	 */
	if (dialect == DIALECT_PYTHON)
		amqp_close(out, list);
	else
		amqp_close_trimmed(out, list);
}

static void
put_application_properties(GByteArray *out, const Envelope *envelope, Row row, Dialect dialect)
{
	const char *properties = row_jsonb(row, COLUMN_PROPERTIES);

	if (properties == NULL || strcmp(properties, "{}") == 0)
		return;
	amqp_put_descriptor(out, SECTION_APPLICATION_PROPERTIES);
	properties_put_exactly(out, properties, row_jsonb(row, COLUMN_PROPERTY_TYPES),
						   &envelope->sections.application_properties, dialect);
}

static bool
is_body_sections(Bytes bytes)
{
	Sections sections;
	Failure ignored;

	return bytes.size > 0 && sections_read(bytes, &sections, &ignored) &&
		   sections.body.size == bytes.size;
}

/* A body that is not of the form that the envelope claims goes out as data. */
static void
put_body(GByteArray *out, BodyForm form, Row row)
{
	bool is_text = !row_is_null(row, COLUMN_BODY);
	Bytes body = row_bytes(row, is_text ? COLUMN_BODY : COLUMN_BODY_BYTES);

	if (form == BODY_NONE && body.size == 0)
		return;
	if (form == BODY_SECTIONS && is_body_sections(body))
		amqp_put_raw(out, body);
	else if (form == BODY_STRING && is_text)
	{
		amqp_put_descriptor(out, SECTION_VALUE);
		amqp_put_bytes(out, AMQP_STRING, body);
	}
	else
	{
		amqp_put_descriptor(out, SECTION_DATA);
		amqp_put_bytes(out, AMQP_BINARY, body);
	}
}

void
outbound_encode(GByteArray *out, Row row, OutboundKind kind, Dialect dialect)
{
	Lifetime lifetime = lifetime_of(row);
	Envelope envelope;

	envelope_read(row_bytes(row, COLUMN_ENVELOPE), &envelope);
	put_header(out, &envelope, lifetime, failed_deliveries(row, kind), dialect);
	put_delivery_annotations(out, &envelope, row, kind);
	put_message_annotations(out, &envelope, row, kind);
	put_fields(out, &envelope, row, lifetime, dialect);
	put_application_properties(out, &envelope, row, dialect);
	if (kind != OUTBOUND_PEEKED_WITHOUT_BODY)
		put_body(out, envelope.body_form, row);
	annotations_put_section(out, SECTION_FOOTER, &envelope.sections.footer);
}
