/*
 * fuzz_round_trip.c
 *		Valid messages, built from the input's choices.  Each must be accepted,
 *		and come back the same.
 */
#include "fuzz.h"
#include "wire/writer.h"

#define MAX_NESTING 3

static const char *const descriptors[] = {"com.microsoft:uri", "com.microsoft:timespan",
										  "com.microsoft:datetime-offset", "example:other"};

static void put_any(GByteArray *out, Bytes *input, int depth);

static bool
draw_choice(Bytes *input)
{
	return draw(input, 1) % 2 != 0;
}

static void
put_text(GByteArray *out, Bytes *input, AmqpType type)
{
	g_autofree char *text = text_of(draw_bytes(input, draw(input, 1) % 16));
	size_t size = strlen(text);

	g_strdelimit(text, "~", '\0');
	amqp_put_bytes(out, type, (Bytes){(const uint8_t *) text, size});
}

static void
put_simple(GByteArray *out, Bytes *input, AmqpType type)
{
	uint8_t fixed[UUID_SIZE] = {0};
	size_t size = type == AMQP_DECIMAL32 ? 4 : (type == AMQP_DECIMAL64 ? 8 : UUID_SIZE);
	uint64_t bits;

	if (type == AMQP_NULL)
		amqp_put_null(out);
	else if (type == AMQP_STRING || type == AMQP_SYMBOL)
		put_text(out, input, type);
	else if (type == AMQP_BINARY)
		amqp_put_bytes(out, type, draw_bytes(input, draw(input, 1)));
	else if (type == AMQP_UUID || (type >= AMQP_DECIMAL32 && type <= AMQP_DECIMAL128))
	{
		for (size_t i = 0; i < size; i++)
			fixed[i] = draw(input, 1);
		amqp_put_bytes(out, type, (Bytes){fixed, size});
	}
	else
	{
		bits = draw(input, 1 + draw(input, 1) % sizeof(bits));
		amqp_put_integer(out, type, (int64_t) (draw_choice(input) ? ~bits : bits));
	}
}

static void
put_compound(GByteArray *out, Bytes *input, AmqpType type, int depth)
{
	size_t opened = amqp_open(out, type);

	for (int i = 0; i < 8 && draw_choice(input); i++)
	{
		if (type == AMQP_MAP)
			amqp_put_symbol(out, (char[]){(char) ('a' + i), '"', '\\', '\n', '\0'});
		put_any(out, input, depth + 1);
	}
	amqp_close(out, opened);
}

static void
put_any(GByteArray *out, Bytes *input, int depth)
{
	AmqpType type = draw(input, 1) % (depth < MAX_NESTING ? AMQP_ARRAY : AMQP_LIST);
	uint64_t descriptor = draw(input, 1) % (2 * G_N_ELEMENTS(descriptors));

	if (descriptor >= G_N_ELEMENTS(descriptors))
		amqp_put_named_descriptor(out, descriptors[descriptor - G_N_ELEMENTS(descriptors)]);
	if (type == AMQP_LIST || type == AMQP_MAP)
		put_compound(out, input, type, depth);
	else
		put_simple(out, input, type);
}

static void
put_map_section(GByteArray *out, Bytes *input, SectionCode code)
{
	if (!draw_choice(input))
		return;
	amqp_put_descriptor(out, code);
	put_compound(out, input, AMQP_MAP, code == SECTION_APPLICATION_PROPERTIES ? MAX_NESTING : 0);
}

static void
put_list_section(GByteArray *out, Bytes *input, SectionCode code, const AmqpType *types,
				 size_t count)
{
	size_t list;

	if (!draw_choice(input))
		return;
	amqp_put_descriptor(out, code);
	list = amqp_open(out, AMQP_LIST);
	for (size_t i = 0; i < count; i++)
		put_simple(out, input, draw_choice(input) ? types[i] : AMQP_NULL);
	amqp_close(out, list);
}

static void
put_body(GByteArray *out, Bytes *input)
{
	SectionCode code = SECTION_DATA + draw(input, 1) % 3;

	for (uint64_t count = draw(input, 1) % (code == SECTION_VALUE ? 2 : 4); count > 0; count--)
	{
		amqp_put_descriptor(out, code);
		if (code == SECTION_DATA)
			put_simple(out, input, AMQP_BINARY);
		else if (code == SECTION_SEQUENCE)
			put_compound(out, input, AMQP_LIST, 0);
		else
			put_any(out, input, 0);
	}
}

static AmqpType
draw_id_type(Bytes *input)
{
	static const AmqpType types[] = {AMQP_STRING, AMQP_ULONG, AMQP_UUID, AMQP_BINARY};

	return types[draw(input, 1) % G_N_ELEMENTS(types)];
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const AmqpType header[] = {AMQP_BOOLEAN, AMQP_UBYTE, AMQP_UINT, AMQP_BOOLEAN, AMQP_UINT};
	AmqpType fields[] = {AMQP_STRING, AMQP_BINARY, AMQP_STRING, AMQP_STRING,	AMQP_STRING,
						 AMQP_STRING, AMQP_SYMBOL, AMQP_SYMBOL, AMQP_TIMESTAMP, AMQP_TIMESTAMP,
						 AMQP_STRING, AMQP_UINT,   AMQP_STRING};
	g_autoptr(GByteArray) message = g_byte_array_new();
	Bytes input = {data, size};

	/* The properties get the first choices, since they have the most ways to go wrong. */
	put_map_section(message, &input, SECTION_APPLICATION_PROPERTIES);
	put_body(message, &input);
	fields[FIELD_MESSAGE_ID] = draw_id_type(&input);
	fields[FIELD_CORRELATION_ID] = draw_id_type(&input);
	put_list_section(message, &input, SECTION_PROPERTIES, fields, G_N_ELEMENTS(fields));
	put_list_section(message, &input, SECTION_HEADER, header, G_N_ELEMENTS(header));
	put_map_section(message, &input, SECTION_DELIVERY_ANNOTATIONS);
	put_map_section(message, &input, SECTION_MESSAGE_ANNOTATIONS);
	put_map_section(message, &input, SECTION_FOOTER);

	g_assert_true(check_round_trip(bytes_of_array(message)));
	return 0;
}
