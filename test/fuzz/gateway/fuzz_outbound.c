/*
 * fuzz_outbound.c
 *		Whatever an SQL caller stores, a client gets a well-formed message with
 *		the broker's own annotations.
 *
 * The input is properties|property_types|body|envelope.
 */
#include "fuzz.h"

static Bytes
draw_part(Bytes *input)
{
	const uint8_t *bar = memchr(input->data, '|', input->size);
	Bytes part = draw_bytes(input, bar ? (size_t) (bar - input->data) : input->size);

	draw_bytes(input, 1);
	return part;
}

static void
set_jsonb(PGresult *row, const char *column, Bytes json)
{
	g_autofree char *text = text_of(json);
	g_autofree char *jsonb = g_strconcat("\1", text, NULL);

	message_row_set(row, column, bytes_of_string(jsonb));
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(PGresult) row = message_row_new();
	g_autoptr(GByteArray) out = g_byte_array_new();
	Bytes input = {data, size};
	Sections sections;
	Bytes body;
	Bytes times;

	set_jsonb(row, "properties", draw_part(&input));
	set_jsonb(row, "property_types", draw_part(&input));
	body = draw_part(&input);
	message_row_set(
		row, g_utf8_validate_len((const char *) body.data, body.size, NULL) ? "body" : "body_bytes",
		body);
	message_row_set(row, "envelope", input);
	message_row_set(row, "correlation_id", bytes_of_string("7"));

	times = body;
	message_row_set_int(row, "expires_at", (int64_t) draw(&times, sizeof(int64_t)));
	message_row_set_int(row, "scheduled_at", (int64_t) draw(&times, sizeof(int64_t)));

	encode_checked(out, row, size % (OUTBOUND_PEEKED_WITHOUT_BODY + 1), &sections);
	return 0;
}
