/*
 * value.c
 *		Comparing and hashing values.  Nothing here raises an error.
 */
#include "postgres.h"

#include <math.h>

#include "common/hashfn.h"
#include "utils/builtins.h"
#include "utils/datum.h"

#include "rules/value.h"

#define ORDER_OF(left, right) \
	((left) < (right) ? ORDER_LESS : ((left) > (right) ? ORDER_GREATER : ORDER_EQUAL))

/* Returns what error messages call a kind of value. */
const char *
sbmsg_kind_name(ValueKind kind)
{
	static const char *const names[NUM_VALUE_KINDS] = {
		[VALUE_NULL] = "null",		 [VALUE_UNKNOWN] = "unknown",	  [VALUE_STRING] = "string",
		[VALUE_BOOLEAN] = "boolean", [VALUE_INTEGER] = "integer",	  [VALUE_DOUBLE] = "double",
		[VALUE_DECIMAL] = "decimal", [VALUE_TIMESTAMP] = "timestamp", [VALUE_DURATION] = "duration",
		[VALUE_UUID] = "uuid",		 [VALUE_BINARY] = "binary",
	};

	return names[kind];
}

/* Returns the value, with whatever it points to copied into the current memory context. */
Value
sbmsg_value_copy(Value value)
{
	if (kind_has_bytes(value.kind))
		value.bytes = memcpy(palloc(value.length), value.bytes, value.length);
	else if (value.kind == VALUE_DECIMAL)
		value.decimal = DatumGetNumericCopy(NumericGetDatum(value.decimal));
	return value;
}

/* Returns the double nearest to a number of any kind, which may be an infinity. */
double
sbmsg_number_as_double(Value number)
{
	if (number.kind == VALUE_DOUBLE)
		return number.real;
	if (number.kind == VALUE_INTEGER)
		return (double) number.integer;
	return DatumGetFloat8(
		DirectFunctionCall1(numeric_float8_no_overflow, NumericGetDatum(number.decimal)));
}

/* Returns an integer or a decimal as a numeric.  A decimal is not copied. */
Numeric
sbmsg_number_as_decimal(Value number)
{
	return number.kind == VALUE_DECIMAL ? number.decimal : int64_to_numeric(number.integer);
}

/* Converts a number of any kind.  Returns false unless it is whole and fits in 64 bits. */
bool
sbmsg_number_as_integer(Value number, int64 *result)
{
	char *digits;
	char *end;
	bool fits;

	if (number.kind == VALUE_INTEGER)
	{
		*result = number.integer;
		return true;
	}
	if (number.kind == VALUE_DOUBLE)
	{
		if (number.real != trunc(number.real) || !FLOAT8_FITS_IN_INT64(number.real))
			return false;
		*result = (int64) number.real;
		return true;
	}

	digits = numeric_normalize(number.decimal);
	errno = 0;
	*result = strtoi64(digits, &end, 10);
	fits = errno == 0 && *end == '\0';
	pfree(digits);
	return fits;
}

/* Has the number at most MAX_DECIMAL_DIGITS on either side of its point? */
bool
sbmsg_decimal_fits(Numeric decimal)
{
	char *printed = DatumGetCString(DirectFunctionCall1(numeric_out, NumericGetDatum(decimal)));
	const char *digits = printed + (printed[0] == '-');
	size_t whole = strcspn(digits, ".");
	bool fits = whole <= MAX_DECIMAL_DIGITS && strlen(digits + whole) <= 1 + MAX_DECIMAL_DIGITS;

	pfree(printed);
	return fits;
}

/*
 * Whole numbers compare exactly, even past a double's 53 bits.  Any other
 * decimal meets a double as a double, so that the decimal 9.99 equals the
 * literal 9.99.
 */
static Ordering
compare_numbers(Value left, Value right)
{
	int64 left_whole;
	int64 right_whole;
	bool left_is_whole = sbmsg_number_as_integer(left, &left_whole);
	bool right_is_whole = sbmsg_number_as_integer(right, &right_whole);
	double left_real;
	double right_real;

	if (left_is_whole && right_is_whole)
		return ORDER_OF(left_whole, right_whole);

	if (left.kind != VALUE_DOUBLE && right.kind != VALUE_DOUBLE)
	{
		int32 sign = DatumGetInt32(
			DirectFunctionCall2(numeric_cmp, NumericGetDatum(sbmsg_number_as_decimal(left)),
								NumericGetDatum(sbmsg_number_as_decimal(right))));

		return ORDER_OF(sign, 0);
	}

	left_real = sbmsg_number_as_double(left);
	right_real = sbmsg_number_as_double(right);
	if (isnan(left_real) || isnan(right_real))
		return ORDER_NONE;

	/* The largest integers round up to 2^63, which is above them all. */
	if (left_real == right_real && left_real == -(double) PG_INT64_MIN)
		return ORDER_OF(right_is_whole, left_is_whole);
	return ORDER_OF(left_real, right_real);
}

/* Compares two values of one family, neither null.  A NaN gives ORDER_NONE. */
Ordering
sbmsg_value_compare(Value left, Value right)
{
	Assert(kind_family(left.kind) == kind_family(right.kind) &&
		   !kind_is_null_or_unknown(left.kind));

	if (kind_is_number(left.kind))
		return compare_numbers(left, right);
	if (kind_has_bytes(left.kind))
	{
		int sign = memcmp(left.bytes, right.bytes, Min(left.length, right.length));

		return sign != 0 ? ORDER_OF(sign, 0) : ORDER_OF(left.length, right.length);
	}
	return ORDER_OF(left.integer, right.integer);
}

/* Returns a hash that is the same for all values that compare as equal. */
uint64
sbmsg_value_hash(Value value, uint64 seed)
{
	int64 bits;

	seed += kind_family(value.kind);
	if (kind_has_bytes(value.kind))
		return hash_bytes_extended((const unsigned char *) value.bytes, value.length, seed);

	if (value.kind == VALUE_NULL)
		bits = 0;
	else if (!kind_is_number(value.kind))
		bits = value.integer;
	else if (!sbmsg_number_as_integer(value, &bits))
	{
		double real = sbmsg_number_as_double(value);

		if (!sbmsg_number_as_integer(double_value(real), &bits))
			memcpy(&bits, &real, sizeof(bits));
	}
	return hash_bytes_extended((const unsigned char *) &bits, sizeof(bits), seed);
}
