/*
 * decimal.c
 *		AMQP's decimals (IEEE 754, with a binary coefficient) to and from text.
 *
 * No Azure SDK follows the standard in both directions:
 *
 * - .NET writes the upper half of the exponent two bits too low.  It reads either
 *   form, but only 96 bits of the coefficient, and only 28 places.
 * - Python writes the standard form, and reads only .NET's.  It also takes the
 *   coefficient's three 32-bit words for groups of decimal digits.
 * - Go fails on any message that holds a decimal.
 * - Java and JavaScript hand the bytes to the application.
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

/*
 * .NET's first byte, apart from the sign.  Its second holds the lower seven bits of
 * the exponent, as it should.  By the standard, such a number is below 1e-4570.
 */
#define DOTNET_FIRST_BYTE 0x0c
#define DOTNET_EXPONENT_ERROR ((48 - DOTNET_FIRST_BYTE) << 7)
#define DOTNET_MAX_PLACES 28

/* Python pads each word to eight digits, and the first word has room for a ninth. */
#define PYTHON_WORD_BASE 100000000U
#define PYTHON_MAX_DIGITS 25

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

bool
decimal_is_from_dotnet(Bytes decimal)
{
	uint32_t head = decimal.size == DECIMAL128_SIZE ? load_head(decimal.data) & ~SIGN_BIT : 0;
	int places = decimal128.bias - DOTNET_EXPONENT_ERROR - (int) (head >> 17);

	return places >= 0 && places <= DOTNET_MAX_PLACES && (head & 0x1ffff) == 0;
}

/* Gives the digits of a finite decimal without leading zeros, so none for zero. */
static const char *
unpack(Bytes decimal, char buffer[MAX_DECIMAL_DIGITS + 1], int *exponent)
{
	const Format *format = decimal.size == DECIMAL128_SIZE
							   ? &decimal128
							   : (decimal.size == 8 ? &decimal64 : &decimal32);
	uint32_t head = load_head(decimal.data);
	bool is_large = (head & LARGE_BITS) == LARGE_BITS;
	int shift = (is_large ? 29 : 31) - format->exponent_bits;
	uint8_t coefficient[DECIMAL128_SIZE];
	const char *digits;

	*exponent = (int) (head >> shift & ((1U << format->exponent_bits) - 1)) - format->bias;
	if (decimal_is_from_dotnet(decimal))
		*exponent += DOTNET_EXPONENT_ERROR;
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

/* Fills in the coefficient, and gives its number of digits. */
static int
parse_digits(const char *text, uint8_t coefficient[DECIMAL128_SIZE], int *exponent)
{
	bool is_fraction = false;
	int digits = 0;

	*exponent = 0;
	memset(coefficient, 0, DECIMAL128_SIZE);
	for (; g_ascii_isdigit(*text) || *text == '.'; text++)
	{
		if (*text == '.')
			is_fraction = true;
		else if (digits == decimal128.digits)
			*exponent += !is_fraction;
		else
		{
			push_digit(coefficient, DECIMAL128_SIZE, *text - '0');
			digits += digits > 0 || *text != '0';
			*exponent -= is_fraction;
		}
	}
	return digits;
}

/*
 * Rewrites a coefficient so that Python's reading of it is right.  One that fits the last word
 * already is.
 */
static void
regroup_for_python(uint8_t coefficient[DECIMAL128_SIZE])
{
	uint32_t words[3] = {0};

	if (load_head(coefficient + 4) == 0 && load_head(coefficient + 8) == 0)
		return;
	for (int word = 2; word >= 0; word--)
	{
		for (uint32_t unit = 1; unit < (word == 0 ? 10 : 1) * PYTHON_WORD_BASE; unit *= 10)
			words[word] += unit * (uint32_t) divide_by_ten(coefficient, DECIMAL128_SIZE);
	}
	for (size_t word = 0; word < G_N_ELEMENTS(words); word++)
		store_head(coefficient + sizeof(uint32_t) * (word + 1), words[word]);
}

bool
decimal_parse(const char *text, Dialect dialect, uint8_t decimal[DECIMAL128_SIZE])
{
	bool is_negative = *text == '-';
	int exponent;
	int digits = parse_digits(text + is_negative, decimal, &exponent);
	bool fits_dotnet = load_head(decimal) == 0 && exponent <= 0 && exponent >= -DOTNET_MAX_PLACES;

	if (dialect == DIALECT_GO || (!dialect_reads_standard_decimals(dialect) && !fits_dotnet))
		return false;
	if (dialect == DIALECT_PYTHON)
	{
		if (digits > PYTHON_MAX_DIGITS)
			return false;
		regroup_for_python(decimal);
		exponent -= DOTNET_EXPONENT_ERROR;
	}
	exponent = CLAMP(exponent, -decimal128.bias, MAX_EXPONENT) + decimal128.bias;
	store_head(decimal, load_head(decimal) | (is_negative ? SIGN_BIT : 0) |
							(uint32_t) exponent << (31 - decimal128.exponent_bits));
	return true;
}
