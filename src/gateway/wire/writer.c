/*
 * writer.c
 *		Appending AMQP 1.0 values to a buffer, each in its shortest form.
 */
#include "wire/writer.h"

#include "wire/codes.h"

/* The code that can hold any value of a type, and one for values that fit a byte. */
static const struct
{
	uint8_t full;
	uint8_t small;
} codes[] = {
	[AMQP_NULL] = {CODE_NULL},
	[AMQP_BOOLEAN] = {CODE_BOOLEAN},
	[AMQP_UBYTE] = {CODE_UBYTE},
	[AMQP_USHORT] = {CODE_USHORT},
	[AMQP_UINT] = {CODE_UINT, CODE_SMALL_UINT},
	[AMQP_ULONG] = {CODE_ULONG, CODE_SMALL_ULONG},
	[AMQP_BYTE] = {CODE_BYTE},
	[AMQP_SHORT] = {CODE_SHORT},
	[AMQP_INT] = {CODE_INT, CODE_SMALL_INT},
	[AMQP_LONG] = {CODE_LONG, CODE_SMALL_LONG},
	[AMQP_FLOAT] = {CODE_FLOAT},
	[AMQP_DOUBLE] = {CODE_DOUBLE},
	[AMQP_DECIMAL32] = {CODE_DECIMAL32},
	[AMQP_DECIMAL64] = {CODE_DECIMAL64},
	[AMQP_DECIMAL128] = {CODE_DECIMAL128},
	[AMQP_CHAR] = {CODE_CHAR},
	[AMQP_TIMESTAMP] = {CODE_TIMESTAMP},
	[AMQP_UUID] = {CODE_UUID},
	[AMQP_BINARY] = {CODE_BINARY32, CODE_BINARY8},
	[AMQP_STRING] = {CODE_STRING32, CODE_STRING8},
	[AMQP_SYMBOL] = {CODE_SYMBOL32, CODE_SYMBOL8},
	[AMQP_LIST] = {CODE_LIST32, CODE_LIST8},
	[AMQP_MAP] = {CODE_MAP32, CODE_MAP8},
	[AMQP_ARRAY] = {CODE_ARRAY32, CODE_ARRAY8},
};

static void
store_number(uint8_t *place, size_t width, uint64_t number)
{
	for (size_t i = width; i > 0; i--, number >>= 8)
		place[i - 1] = (uint8_t) number;
}

static void
put_number(GByteArray *out, size_t width, uint64_t number)
{
	uint8_t bytes[sizeof(number)];

	store_number(bytes, width, number);
	g_byte_array_append(out, bytes, width);
}

/* The number is the value itself, or its size. */
static void
put_code_and_number(GByteArray *out, uint8_t code, uint64_t number)
{
	uint8_t bytes[1 + sizeof(number)] = {code};

	store_number(bytes + 1, code_width(code), number);
	g_byte_array_append(out, bytes, 1 + code_width(code));
}

void
amqp_put_raw(GByteArray *out, Bytes bytes)
{
	g_byte_array_append(out, bytes.data, bytes.size);
}

void
amqp_put_null(GByteArray *out)
{
	put_number(out, 1, CODE_NULL);
}

void
amqp_put_string(GByteArray *out, const char *string)
{
	amqp_put_bytes(out, AMQP_STRING, bytes_of_string(string));
}

void
amqp_put_symbol(GByteArray *out, const char *symbol)
{
	amqp_put_bytes(out, AMQP_SYMBOL, bytes_of_string(symbol));
}

void
amqp_put_bytes(GByteArray *out, AmqpType type, Bytes bytes)
{
	if (bytes.data == NULL)
	{
		amqp_put_null(out);
		return;
	}
	if (codes[type].full < CODE_BINARY8)
		put_number(out, 1, codes[type].full);
	else
		put_code_and_number(out, bytes.size <= UINT8_MAX ? codes[type].small : codes[type].full,
							bytes.size);
	amqp_put_raw(out, bytes);
}

void
amqp_put_integer(GByteArray *out, AmqpType type, int64_t value)
{
	bool is_signed = type == AMQP_INT || type == AMQP_LONG;
	bool is_small =
		is_signed ? value >= INT8_MIN && value <= INT8_MAX : value >= 0 && value <= UINT8_MAX;

	if (type == AMQP_BOOLEAN)
		put_number(out, 1, value ? CODE_TRUE : CODE_FALSE);
	else
		put_code_and_number(
			out, is_small && codes[type].small ? codes[type].small : codes[type].full, value);
}

void
amqp_put_value(GByteArray *out, const AmqpValue *value)
{
	if (value->encoded.data == NULL)
		amqp_put_null(out);
	else
		amqp_put_raw(out, value->encoded);
}

void
amqp_put_descriptor(GByteArray *out, uint64_t code)
{
	put_number(out, 1, CODE_DESCRIBED);
	amqp_put_integer(out, AMQP_ULONG, (int64_t) code);
}

void
amqp_put_named_descriptor(GByteArray *out, const char *name)
{
	put_number(out, 1, CODE_DESCRIBED);
	amqp_put_symbol(out, name);
}

void
amqp_put_encoded_descriptor(GByteArray *out, Bytes descriptor)
{
	if (descriptor.data == NULL)
		return;
	put_number(out, 1, CODE_DESCRIBED);
	amqp_put_raw(out, descriptor);
}

size_t
amqp_open(GByteArray *out, AmqpType type)
{
	size_t opened = out->len;

	put_code_and_number(out, codes[type].full, 0);
	if (type != AMQP_BINARY)
		put_number(out, sizeof(uint32_t), 0);
	return opened;
}

static uint32_t
count_values(Bytes content)
{
	AmqpIterator iterator = {.rest = content, .remaining = UINT32_MAX};
	AmqpValue element;

	while (amqp_next(&iterator, &element))
		;
	return UINT32_MAX - iterator.remaining;
}

/* Where the content of what was opened begins, if its size and count are this wide. */
static size_t
content_offset(uint8_t code, size_t width)
{
	return 1 + (code < CODE_LIST8 ? width : 2 * width);
}

/* Fills in the size and count, and narrows them to a byte each if they fit. */
static void
finish(GByteArray *out, size_t opened, uint32_t count)
{
	uint8_t *start = out->data + opened;
	size_t width = sizeof(uint32_t);
	size_t size = out->len - opened - content_offset(start[0], width);

	if (size < UINT8_MAX)
	{
		memmove(start + content_offset(start[0], 1), start + content_offset(start[0], width), size);
		start[0] -= CODE_LIST32 - CODE_LIST8; /* as for maps, arrays and binaries */
		width = 1;
		g_byte_array_set_size(out, opened + content_offset(start[0], width) + size);
	}
	store_number(start + 1, width, out->len - opened - 1 - width);
	if (start[0] >= CODE_LIST8)
		store_number(start + 1 + width, width, count);
}

void
amqp_close(GByteArray *out, size_t opened)
{
	uint8_t code = out->data[opened];
	size_t content = opened + content_offset(code, sizeof(uint32_t));

	finish(out, opened,
		   code == CODE_BINARY32 ? 0
								 : count_values((Bytes){out->data + content, out->len - content}));
}

void
amqp_close_padded(GByteArray *out, size_t opened, uint32_t min_count)
{
	size_t content = opened + content_offset(CODE_LIST32, sizeof(uint32_t));
	uint32_t count = count_values((Bytes){out->data + content, out->len - content});

	for (; count < min_count; count++)
		amqp_put_null(out);
	finish(out, opened, count);
}

void
amqp_close_trimmed(GByteArray *out, size_t opened)
{
	size_t end = opened + content_offset(CODE_LIST32, sizeof(uint32_t));
	AmqpIterator iterator = {.rest = {out->data + end, out->len - end}, .remaining = UINT32_MAX};
	AmqpValue element;
	uint32_t count = 0;

	while (amqp_next(&iterator, &element))
	{
		if (element.encoded.data[0] == CODE_NULL)
			continue;
		end = element.encoded.data + element.encoded.size - out->data;
		count = UINT32_MAX - iterator.remaining;
	}
	g_byte_array_set_size(out, end);
	finish(out, opened, count);
}

void
amqp_put_integer_array(GByteArray *out, AmqpType type, const int64_t *values, size_t count)
{
	size_t opened = amqp_open(out, AMQP_ARRAY);

	put_number(out, 1, codes[type].full);
	for (size_t i = 0; i < count; i++)
		put_number(out, code_width(codes[type].full), values[i]);
	finish(out, opened, count);
}

void
amqp_put_text_array(GByteArray *out, AmqpType type, const char *const *values, size_t count)
{
	size_t opened = amqp_open(out, AMQP_ARRAY);

	put_number(out, 1, codes[type].full);
	for (size_t i = 0; i < count; i++)
	{
		put_number(out, sizeof(uint32_t), strlen(values[i]));
		amqp_put_raw(out, bytes_of_string(values[i]));
	}
	finish(out, opened, count);
}
