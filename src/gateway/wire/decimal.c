/*
 * decimal.c
 *		AMQP's decimals (IEEE 754, with a binary coefficient) to and from text.
 */
#include "wire/decimal.h"

#include <math.h>

typedef struct Format
{
	int exponent_bits;
	int bias;
	int digits;
} Format;

static const Format decimal32 = {8, 101, 7};
static const Format decimal64 = {10, 398, 16};
static const Format decimal128 = {14, 6176, 34};

/* In the first four bytes. */
#define SIGN_BIT 0x80000000U
#define LARGE_BITS 0x60000000U /* the coefficient begins with an implied 100 */
#define INFINITY_BITS 0x78000000U
#define NAN_BITS 0x7c000000U

#define MAX_EXPONENT 6111

/* These two work on a big-endian number.  This one gives the remainder. */
static int
divide_by_ten(uint8_t *number, size_t size)
{
	int carry = 0;

	for (size_t i = 0; i < size; i++)
	{
		carry = carry << 8 | number[i];
		number[i] = carry / 10;
		carry %= 10;
	}
	return carry;
}

static void
push_digit(uint8_t *number, size_t size, int carry)
{
	for (size_t i = size; i > 0; i--, carry >>= 8)
	{
		carry += number[i - 1] * 10;
		number[i - 1] = (uint8_t) carry;
	}
}

static uint32_t
load_head(const uint8_t *decimal)
{
	uint32_t head;

	memcpy(&head, decimal, sizeof(head));
	return GUINT32_FROM_BE(head);
}

static void
store_head(uint8_t *decimal, uint32_t head)
{
	head = GUINT32_TO_BE(head);
	memcpy(decimal, &head, sizeof(head));
}

/* Gives the digits of a finite decimal without leading zeros, so none for zero. */
static const char *
unpack(Bytes decimal, char buffer[MAX_DECIMAL_DIGITS + 1], int *exponent)
{
	const Format *format = decimal.size == DECIMAL128_SIZE ? &decimal128 : (decimal.size == 8 ? &decimal64 : &decimal32);
	uint32_t head = load_head(decimal.data);
	bool is_large = (head & LARGE_BITS) == LARGE_BITS;
	int shift = (is_large ? 29 : 31) - format->exponent_bits;
	uint8_t coefficient[DECIMAL128_SIZE];
	const char *digits;

	*exponent = (int) (head >> shift & ((1U << format->exponent_bits) - 1)) - format->bias;
	memcpy(coefficient, decimal.data, decimal.size);
	store_head(coefficient, (head & ((1U << shift) - 1)) | (is_large ? 4U << shift : 0));

	buffer[MAX_DECIMAL_DIGITS] = '\0';
	for (int i = MAX_DECIMAL_DIGITS - 1; i >= 0; i--)
		buffer[i] = (char) ('0' + divide_by_ten(coefficient, decimal.size));
	digits = buffer + strspn(buffer, "0");

	/* The standard reads a coefficient with too many digits as zero. */
	return (int) strlen(digits) > format->digits ? "" : digits;
}

static void
append_zeros(GString *text, int count)
{
	for (int i = 0; i < count; i++)
		g_string_append_c(text, '0');
}

bool
decimal_spell(Bytes decimal, GString *text, double *nearest)
{
	uint32_t head = load_head(decimal.data);
	const char *sign = head & SIGN_BIT ? "-" : "";
	char buffer[MAX_DECIMAL_DIGITS + 1];
	const char *digits;
	int exponent;
	int whole_digits;

	if ((head & INFINITY_BITS) == INFINITY_BITS)
	{
		*nearest = (head & NAN_BITS) == NAN_BITS ? NAN : (*sign ? -INFINITY : INFINITY);
		return false;
	}

	digits = unpack(decimal, buffer, &exponent);
	if (*digits == '\0')
	{
		sign = "";
		exponent = CLAMP(exponent, -MAX_DECIMAL_DIGITS, 0);
	}
	whole_digits = (int) strlen(digits) + exponent;
	if (whole_digits > MAX_DECIMAL_DIGITS || -exponent > MAX_DECIMAL_DIGITS)
	{
		g_autofree char *scientific = g_strdup_printf("%s%se%d", sign, digits, exponent);

		*nearest = g_ascii_strtod(scientific, NULL);
		return false;
	}

	g_string_append(text, sign);
	append_zeros(text, 1 - whole_digits);
	g_string_append(text, digits);
	append_zeros(text, exponent);
	if (exponent < 0)
		g_string_insert_c(text, (gssize) text->len + exponent, '.');
	return true;
}

void
decimal_parse(const char *text, uint8_t decimal[DECIMAL128_SIZE])
{
	bool is_negative = *text == '-';
	bool is_fraction = false;
	int digits = 0;
	int exponent = 0;

	memset(decimal, 0, DECIMAL128_SIZE);
	for (text += is_negative; g_ascii_isdigit(*text) || *text == '.'; text++)
	{
		if (*text == '.')
			is_fraction = true;
		else if (digits == decimal128.digits)
			exponent += !is_fraction;
		else
		{
			push_digit(decimal, DECIMAL128_SIZE, *text - '0');
			digits += digits > 0 || *text != '0';
			exponent -= is_fraction;
		}
	}
	exponent = CLAMP(exponent, -decimal128.bias, MAX_EXPONENT) + decimal128.bias;
	store_head(decimal, load_head(decimal) | (is_negative ? SIGN_BIT : 0) |
							(uint32_t) exponent << (31 - decimal128.exponent_bits));
}
