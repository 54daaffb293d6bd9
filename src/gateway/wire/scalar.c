/*
 * scalar.c
 *		One property's value, between AMQP and JSON with a type's name.
 */
#include "wire/scalar.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "wire/decimal.h"
#include "wire/times.h"
#include "wire/writer.h"

/* .NET's descriptors. */
#define URI "com.microsoft:uri"
#define TIMESPAN "com.microsoft:timespan"
#define DATETIME_OFFSET "com.microsoft:datetime-offset"

#define REPLACEMENT_CHARACTER 0xfffd

static const struct
{
	const char *name;
	const char *alias;
} integer_types[] = {
	[AMQP_UBYTE] = {"uint8", "ubyte"}, [AMQP_USHORT] = {"uint16", "ushort"},
	[AMQP_UINT] = {"uint32", "uint"},  [AMQP_ULONG] = {"uint64", "ulong"},
	[AMQP_BYTE] = {"int8", "byte"},	   [AMQP_SHORT] = {"int16", "short"},
	[AMQP_INT] = {"int32", "int"},	   [AMQP_LONG] = {"int64", "long"},
};

typedef union Single
{
	float number;
	uint32_t bits;
} Single;

typedef union Double
{
	double number;
	uint64_t bits;
} Double;

static bool
has_type(const Scalar *scalar, const char *type)
{
	return g_strcmp0(scalar->type, type) == 0;
}

/* With no more digits than it takes to read it back. */
static void
spell_floating(double number, bool is_single, Scalar *scalar)
{
	char digits[G_ASCII_DTOSTR_BUF_SIZE];

	scalar->type = is_single ? "float" : "double";
	if (!isfinite(number))
	{
		g_string_append(scalar->text,
						isnan(number) ? "NaN" : (number < 0 ? "-Infinity" : "Infinity"));
		return;
	}

	for (int precision = is_single ? FLT_DIG : DBL_DIG; precision <= DBL_DECIMAL_DIG; precision++)
	{
		char format[sizeof("%.00g")];
		double reread;

		g_snprintf(format, sizeof(format), "%%.%dg", precision);

		/* Jsonb has no -0. */
		g_ascii_formatd(digits, sizeof(digits), format, number == 0 ? 0 : number);
		reread = g_ascii_strtod(digits, NULL);
		if ((is_single ? (float) reread : reread) == number)
			break;
	}
	scalar->kind = KIND_NUMBER;
	g_string_append(scalar->text, digits);
	if (strpbrk(digits, ".e") == NULL)
		g_string_append(scalar->text, ".0");

	/* A point says double, but jsonb prints 1.5e+30 without one. */
	if (!is_single && strchr(digits, '+') == NULL)
		scalar->type = NULL;
}

static void
spell_decimal(Bytes decimal, Scalar *scalar)
{
	double nearest;

	if (decimal_spell(decimal, scalar->text, &nearest))
	{
		scalar->kind = KIND_NUMBER;
		scalar->type = "decimal";
	}
	else
		spell_floating(nearest, false, scalar);
}

static void
spell_integer(const AmqpValue *value, Scalar *scalar)
{
	if (value->type == AMQP_LONG && amqp_is_named(value, TIMESPAN))
	{
		scalar->type = "duration";
		times_spell_duration(scalar->text, (int64_t) value->bits);
	}
	else if (value->type == AMQP_LONG && amqp_is_named(value, DATETIME_OFFSET))
	{
		scalar->type = "timestamp";
		times_spell_clock_ticks(scalar->text, (int64_t) value->bits);
	}
	else
	{
		char digits[sizeof("18446744073709551615")];

		if (value->type == AMQP_ULONG)
			g_snprintf(digits, sizeof(digits), "%" PRIu64, value->bits);
		else
			g_snprintf(digits, sizeof(digits), "%" PRId64, (int64_t) value->bits);
		g_string_append(scalar->text, digits);
		scalar->kind = KIND_NUMBER;
		scalar->type = value->type == AMQP_LONG ? NULL : integer_types[value->type].name;
	}
}

/* PostgreSQL's text cannot hold a NUL. */
static void
spell_text(Bytes text, GString *spelled)
{
	const uint8_t *end = text.data + text.size;
	const uint8_t *start = text.data;
	const uint8_t *nul;

	for (; (nul = memchr(start, '\0', end - start)) != NULL; start = nul + 1)
	{
		g_string_append_len(spelled, (const char *) start, nul - start);
		g_string_append_unichar(spelled, REPLACEMENT_CHARACTER);
	}
	g_string_append_len(spelled, (const char *) start, end - start);
}

static void
spell_uuid(Bytes uuid, GString *text)
{
	static const char hexadecimal[] = "0123456789abcdef";

	for (size_t i = 0; i < uuid.size; i++)
	{
		if (i == 4 || i == 6 || i == 8 || i == 10)
			g_string_append_c(text, '-');
		g_string_append_c(text, hexadecimal[uuid.data[i] >> 4]);
		g_string_append_c(text, hexadecimal[uuid.data[i] & 0xf]);
	}
}

static void
spell_binary(Bytes binary, GString *text)
{
	g_autofree char *base64 = g_base64_encode(binary.data, binary.size);

	g_string_append(text, base64);
}

void
scalar_from_amqp(const AmqpValue *value, Scalar *scalar)
{
	GString *text = g_string_truncate(scalar->text, 0);

	*scalar = (Scalar){.kind = KIND_STRING, .text = text};
	switch (value->type)
	{
		case AMQP_NULL:
		case AMQP_LIST:
		case AMQP_MAP:
		case AMQP_ARRAY:
			scalar->kind = KIND_NULL;
			g_string_append(text, "null");
			break;
		case AMQP_BOOLEAN:
			scalar->kind = KIND_BOOLEAN;
			g_string_append(text, value->bits ? "true" : "false");
			break;
		case AMQP_UBYTE:
		case AMQP_USHORT:
		case AMQP_UINT:
		case AMQP_ULONG:
		case AMQP_BYTE:
		case AMQP_SHORT:
		case AMQP_INT:
		case AMQP_LONG:
			spell_integer(value, scalar);
			break;
		case AMQP_FLOAT:
			spell_floating((Single){.bits = (uint32_t) value->bits}.number, true, scalar);
			break;
		case AMQP_DOUBLE:
			spell_floating((Double){.bits = value->bits}.number, false, scalar);
			break;
		case AMQP_DECIMAL32:
		case AMQP_DECIMAL64:
		case AMQP_DECIMAL128:
			spell_decimal(value->content, scalar);
			break;
		case AMQP_CHAR:
			scalar->type = "char";
			g_string_append_unichar(text, value->bits != 0 && g_unichar_validate(value->bits)
											  ? value->bits
											  : REPLACEMENT_CHARACTER);
			break;
		case AMQP_TIMESTAMP:
			scalar->type = "timestamp";
			times_spell_timestamp(text, (int64_t) value->bits);
			break;
		case AMQP_UUID:
			scalar->type = "uuid";
			spell_uuid(value->content, text);
			break;
		case AMQP_BINARY:
			scalar->type = "binary";
			spell_binary(value->content, text);
			break;
		case AMQP_STRING:
		case AMQP_SYMBOL:
			scalar->type = amqp_is_named(value, URI) ? "uri" : NULL;
			spell_text(value->content, text);
			break;
	}
}

void
scalar_from_amqp_alone(const AmqpValue *value, Scalar *scalar)
{
	scalar_from_amqp(value, scalar);
	if (value->type == AMQP_LONG && amqp_is_named(value, DATETIME_OFFSET))
		times_spell_with_offset(g_string_truncate(scalar->text, 0), (int64_t) value->bits);
}

static void
put_floating(GByteArray *out, const Scalar *scalar)
{
	double number = g_ascii_strtod(scalar->text->str, NULL);

	if (has_type(scalar, "float"))
		amqp_put_integer(out, AMQP_FLOAT, (Single){.number = (float) number}.bits);
	else
		amqp_put_integer(out, AMQP_DOUBLE, (int64_t) (Double){.number = number}.bits);
}

static void
put_decimal(GByteArray *out, const char *text, Dialect dialect)
{
	uint8_t decimal[DECIMAL128_SIZE];

	if (decimal_parse(text, dialect, decimal))
		amqp_put_bytes(out, AMQP_DECIMAL128, (Bytes){decimal, sizeof(decimal)});
	else
		amqp_put_string(out, text);
}

/* False if it is beyond 64 bits. */
static bool
put_whole_number(GByteArray *out, AmqpType type, const char *text)
{
	uint64_t bits;

	errno = 0;
	bits = *text == '-' ? (uint64_t) g_ascii_strtoll(text, NULL, 10)
						: g_ascii_strtoull(text, NULL, 10);
	if (errno != 0)
		return false;
	amqp_put_integer(out, *text != '-' && bits > INT64_MAX ? AMQP_ULONG : type, (int64_t) bits);
	return true;
}

/* AMQP_NULL if it names no integer. */
static AmqpType
integer_type_of(const Scalar *scalar)
{
	for (AmqpType type = AMQP_UBYTE; type <= AMQP_LONG && scalar->type != NULL; type++)
	{
		if (has_type(scalar, integer_types[type].name) ||
			has_type(scalar, integer_types[type].alias))
			return type;
	}
	return AMQP_NULL;
}

static void
put_number(GByteArray *out, const Scalar *scalar, Dialect dialect)
{
	const char *text = scalar->text->str;
	AmqpType type = integer_type_of(scalar);
	bool is_exact = scalar->type == NULL && strpbrk(text, ".e") == NULL;

	if (is_exact)
		type = AMQP_LONG;
	if (type != AMQP_NULL && put_whole_number(out, type, text))
		return;
	if (has_type(scalar, "decimal") ||
		(is_exact && strlen(text + (*text == '-')) <= MAX_DECIMAL_DIGITS))
		put_decimal(out, text, dialect);
	else
		put_floating(out, scalar);
}

/* Whatever is not a hexadecimal digit is passed over. */
static GByteArray *
parse_hexadecimal(const char *text)
{
	GByteArray *bytes = g_byte_array_new();
	bool is_second = false;
	uint8_t byte = 0;

	for (; *text != '\0'; text++)
	{
		if (!g_ascii_isxdigit(*text))
			continue;
		byte = (uint8_t) (byte << 4 | g_ascii_xdigit_value(*text));
		if (is_second)
			g_byte_array_append(bytes, &byte, 1);
		is_second = !is_second;
	}
	return bytes;
}

static bool
put_uuid(GByteArray *out, const char *text)
{
	g_autoptr(GByteArray) uuid = parse_hexadecimal(text);

	if (uuid->len != UUID_SIZE)
		return false;
	amqp_put_bytes(out, AMQP_UUID, bytes_of_array(uuid));
	return true;
}

static void
put_binary(GByteArray *out, const char *text)
{
	if (g_str_has_prefix(text, "\\x"))
	{
		g_autoptr(GByteArray) bytes = parse_hexadecimal(text);

		amqp_put_bytes(out, AMQP_BINARY, bytes_of_array(bytes));
	}
	else
	{
		gsize size;
		g_autofree uint8_t *bytes = g_base64_decode(text, &size);

		amqp_put_bytes(out, AMQP_BINARY, (Bytes){bytes, size});
	}
}

static void
put_string(GByteArray *out, const Scalar *scalar, Dialect dialect)
{
	const char *text = scalar->text->str;
	int64_t number;

	if (has_type(scalar, "timestamp") && times_parse_with_offset(text, &number))
	{
		amqp_put_named_descriptor(out, DATETIME_OFFSET);
		amqp_put_integer(out, AMQP_LONG, number);
	}
	else if (has_type(scalar, "timestamp") && times_parse_timestamp(text, &number))
		amqp_put_integer(out, AMQP_TIMESTAMP, number);
	else if (has_type(scalar, "duration") && times_parse_duration(text, &number))
	{
		amqp_put_named_descriptor(out, TIMESPAN);
		amqp_put_integer(out, AMQP_LONG, number);
	}
	else if (has_type(scalar, "float") || has_type(scalar, "double"))
		put_floating(out, scalar);
	else if (has_type(scalar, "char") && g_utf8_strlen(text, -1) == 1 &&
			 dialect_reads_chars(dialect))
		amqp_put_integer(out, AMQP_CHAR, g_utf8_get_char(text));
	else if (has_type(scalar, "binary"))
		put_binary(out, text);
	else if (!has_type(scalar, "uuid") || !put_uuid(out, text))
	{
		if (has_type(scalar, "uri"))
			amqp_put_named_descriptor(out, URI);
		amqp_put_string(out, text);
	}
}

void
scalar_put(GByteArray *out, const Scalar *scalar, Dialect dialect)
{
	switch (scalar->kind)
	{
		case KIND_NULL:
			amqp_put_null(out);
			break;
		case KIND_BOOLEAN:
			amqp_put_integer(out, AMQP_BOOLEAN, scalar->text->str[0] == 't');
			break;
		case KIND_NUMBER:
			put_number(out, scalar, dialect);
			break;
		case KIND_STRING:
			put_string(out, scalar, dialect);
			break;
	}
}

bool
scalar_equal(const Scalar *a, const Scalar *b)
{
	if (a->kind != b->kind || !has_type(a, b->type))
		return false;

	/* jsonb writes exponents out. */
	if (a->kind == KIND_NUMBER &&
		(strchr(a->text->str, 'e') != NULL || strchr(b->text->str, 'e') != NULL))
		return g_ascii_strtod(a->text->str, NULL) == g_ascii_strtod(b->text->str, NULL);
	return g_string_equal(a->text, b->text);
}
