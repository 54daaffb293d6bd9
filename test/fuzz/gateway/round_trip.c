/*
 * round_trip.c
 *		Checks that a message which is sent and then received is the same.
 */
#include "fuzz.h"
#include "wire/decimal.h"
#include "wire/envelope.h"
#include "sql/inbound.h"

static const char *const brokers_keys[] = {"x-opt-sequence-number",
										   "x-opt-enqueue-sequence-number",
										   "x-opt-enqueued-time",
										   "x-opt-locked-until",
										   "x-opt-message-state",
										   "x-opt-deadletter-source",
										   "x-opt-scheduled-enqueue-time",
										   "x-opt-partition-key",
										   "x-opt-lock-token",
										   "__proto__"};

/* A plain value may come back in a shorter encoding. */
static bool
same_value(const AmqpValue *a, const AmqpValue *b)
{
	/* A property in .NET's form comes back in the standard's, which fuzz_decimal.c checks. */
	if (a->type == AMQP_DECIMAL128 && decimal_is_from_dotnet(a->content))
		return b->type == AMQP_DECIMAL128;
	if (a->type != b->type || a->bits != b->bits ||
		(a->descriptor.data == NULL) != (b->descriptor.data == NULL))
		return false;
	if (a->descriptor.data != NULL)
		return same_bytes(a->encoded, b->encoded);
	return a->type <= AMQP_LONG || (a->count == b->count && same_bytes(a->content, b->content));
}

/*
 * Where the standard says which of the two it must be, a string may become a symbol, and the
 * reverse.
 */
static bool
same_name(const AmqpValue *a, const AmqpValue *b)
{
	return amqp_is_text(a) && amqp_is_text(b) ? same_bytes(a->content, b->content)
											  : same_value(a, b);
}

static bool
next_member(AmqpIterator *members, size_t keys_to_skip, const char *const *skip, AmqpValue *key,
			AmqpValue *value)
{
	while (amqp_next(members, key) && amqp_next(members, value))
	{
		bool is_skipped = false;

		for (size_t i = 0; i < keys_to_skip; i++)
			is_skipped |= amqp_is_text(key) && bytes_spell(key->content, skip[i]);
		if (!is_skipped)
			return true;
	}
	return false;
}

static void
check_same_map(const AmqpValue *sent, const AmqpValue *received, size_t keys_to_skip,
			   const char *const *skip)
{
	AmqpIterator members[] = {amqp_elements(sent), amqp_elements(received)};
	AmqpValue keys[2];
	AmqpValue values[2];
	bool more;

	do
	{
		more = next_member(&members[0], keys_to_skip, skip, &keys[0], &values[0]);
		g_assert(more == next_member(&members[1], keys_to_skip, skip, &keys[1], &values[1]));
		g_assert(!more || (same_name(&keys[0], &keys[1]) && same_value(&values[0], &values[1])));
	} while (more);
}

static void
check_same_fields(const Sections *sent, const Sections *received)
{
	AmqpValue ttl = amqp_field(&sent->header, HEADER_TTL);
	AmqpValue schedule = amqp_lookup(&sent->message_annotations, "x-opt-scheduled-enqueue-time");

	for (HeaderField field = 0; field < HEADER_DELIVERY_COUNT; field++)
	{
		AmqpValue before = amqp_field(&sent->header, field);
		AmqpValue after = amqp_field(&received->header, field);

		/* A ttl of 0 is none, the largest is none or more, and time ends with the year 9999. */
		if (field != HEADER_TTL ||
			(ttl.bits > 0 && ttl.bits < UINT32_MAX && schedule.type == AMQP_NULL))
			g_assert(same_value(&before, &after));
	}
	for (PropertiesField field = 0; field < NUM_PROPERTIES_FIELDS; field++)
	{
		AmqpValue before = amqp_field(&sent->properties, field);
		AmqpValue after = amqp_field(&received->properties, field);

		if (field == FIELD_MESSAGE_ID && before.type == AMQP_NULL)
			g_assert(bytes_spell(after.content, "generated"));
		else if (field == FIELD_CREATION_TIME && ttl.bits == UINT32_MAX)
			g_assert(after.type == before.type);
		else if (field == FIELD_CREATION_TIME && ttl.bits > 0 && before.type == AMQP_NULL)
			g_assert(after.type == AMQP_TIMESTAMP);
		else if (field != FIELD_ABSOLUTE_EXPIRY_TIME)
			g_assert(same_name(&before, &after));
	}
}

static void
check_same_body(Sections sent, Sections received)
{
	AmqpValue before;
	AmqpValue after;

	g_assert(sent.body_kind == received.body_kind);
	while (amqp_read(&sent.body, &before))
	{
		g_assert_true(amqp_read(&received.body, &after));
		before = amqp_described_value(&before);
		after = amqp_described_value(&after);
		g_assert(same_value(&before, &after));
	}
	g_assert(received.body.size == 0);
}

void
encode_checked(GByteArray *out, const PGresult *row, OutboundKind kind, Sections *sections)
{
	Envelope parts;
	Failure failure;
	AmqpValue number;

	/* The standard dialect comes last, and is the one that the caller gets. */
	for (int dialect = NUM_DIALECTS - 1; dialect >= DIALECT_STANDARD; dialect--)
	{
		outbound_encode(g_byte_array_set_size(out, 0), (Row){row, 0}, kind, dialect);
		if (!envelope_from_message(bytes_of_array(out), &parts, &failure))
			g_error("%s", failure.description);
	}
	*sections = parts.sections;

	number = amqp_lookup(&sections->message_annotations, "x-opt-sequence-number");
	g_assert(number.type == AMQP_LONG && number.bits == ROW_SEQUENCE_NUMBER);
	g_assert(amqp_lookup(&sections->message_annotations, "x-opt-locked-until").type == AMQP_NULL);
	g_assert(amqp_lookup(&sections->message_annotations, "x-opt-deadletter-source").type ==
			 AMQP_NULL);
	g_assert(amqp_lookup(&sections->delivery_annotations, "x-opt-lock-token").type == AMQP_NULL);
	g_assert(parts.header[HEADER_DELIVERY_COUNT].bits <= 1);
}

bool
check_round_trip(Bytes message)
{
	g_autoptr(Job) job = job_new_without_token(NULL, NULL);
	g_autoptr(PGresult) row = NULL;
	g_autoptr(GByteArray) out = g_byte_array_new();
	AmqpValue keys[2];
	Sections sent;
	Sections received;
	Failure failure;

	if (!inbound_add_send(job, "queue", &message, 1, &failure))
	{
		check_failure(&failure);
		return false;
	}
	row = message_row_of_send(job);
	encode_checked(out, row, OUTBOUND_RECEIVED, &received);
	g_assert_true(sections_read(message, &sent, &failure));

	check_same_fields(&sent, &received);
	check_same_body(sent, received);
	check_same_map(&sent.application_properties, &received.application_properties, 0, NULL);
	check_same_map(&sent.delivery_annotations, &received.delivery_annotations, 1,
				   (const char *[]){"x-opt-lock-token"});
	check_same_map(&sent.message_annotations, &received.message_annotations,
				   G_N_ELEMENTS(brokers_keys), brokers_keys);
	check_same_map(&sent.footer, &received.footer, 0, NULL);

	keys[0] = amqp_lookup(&sent.message_annotations, "x-opt-partition-key");
	keys[1] = amqp_lookup(&received.message_annotations, "x-opt-partition-key");
	g_assert(keys[0].type == AMQP_NULL ? keys[1].type == AMQP_NULL
									   : same_bytes(keys[0].content, keys[1].content));
	return true;
}
