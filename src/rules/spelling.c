/*
 * spelling.c
 *		Values to and from text.
 *
 * The types' own input functions will not do: they raise errors, and what
 * they read depends on the session.  A property must mean the same to every
 * backend, whenever it is read.
 */
#include "postgres.h"

#include <ctype.h>
#include <math.h>

#include "common/base64.h"
#include "common/jsonapi.h"
#include "common/shortest_dec.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/float.h"

#include "model/duration.h"
#include "rules/spelling.h"

#define DIGITS "0123456789"
#define UUID_SHAPE "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"

/* No number, time or uuid is spelled longer than this. */
#define MAX_SPELLING 255

static bool
skip(const char **cursor, const char *expected)
{
	size_t length = strlen(expected);

	if (pg_strncasecmp(*cursor, expected, length) != 0)
		return false;
	*cursor += length;
	return true;
}

static bool
read_digits(const char **cursor, int fewest, int most, int *result)
{
	int count = 0;

	*result = 0;
	for (; count < most && isdigit((unsigned char) **cursor); count++)
		*result = *result * 10 + (*(*cursor)++ - '0');
	return count >= fewest;
}

/* HH:MM[:SS[.fraction]]; digits past the microsecond are dropped. */
static bool
read_time_of_day(const char **cursor, struct pg_tm *tm, fsec_t *microseconds)
{
	if (!read_digits(cursor, 2, 2, &tm->tm_hour) || !skip(cursor, ":") ||
		!read_digits(cursor, 2, 2, &tm->tm_min))
		return false;
	if (skip(cursor, ":"))
	{
		if (!read_digits(cursor, 2, 2, &tm->tm_sec))
			return false;
		if (skip(cursor, "."))
		{
			if (!isdigit((unsigned char) **cursor))
				return false;
			for (int scale = USECS_PER_SEC / 10; isdigit((unsigned char) **cursor); scale /= 10)
				*microseconds += scale * (*(*cursor)++ - '0');
		}
	}
	return tm->tm_hour < HOURS_PER_DAY && tm->tm_min < MINS_PER_HOUR &&
		   tm->tm_sec <= SECS_PER_MINUTE;
}

/* Nothing, Z, or a sign and HH[[:]MM[[:]SS]]. */
static bool
read_zone(const char **cursor, int *seconds_west)
{
	int sign = **cursor == '+' ? -1 : 1;

	if (skip(cursor, "Z") || !(skip(cursor, "+") || skip(cursor, "-")))
		return true;
	for (int unit = SECS_PER_HOUR; unit > 0; unit /= 60)
	{
		int count;

		if (!read_digits(cursor, 2, 2, &count) ||
			count > (unit == SECS_PER_HOUR ? MAX_TZDISP_HOUR : 59))
			return false;
		*seconds_west += sign * count * unit;
		if (unit == 1 || !(skip(cursor, ":") || isdigit((unsigned char) **cursor)))
			break;
	}
	return true;
}

/* ISO 8601, in UTC unless it has an offset, and to_jsonb's additions to it. */
static bool
parse_timestamp(const char *cursor, int64 *result)
{
	struct pg_tm tm = {0};
	fsec_t microseconds = 0;
	int seconds_west = 0;

	if (strcmp(cursor, LATE) == 0 || strcmp(cursor, EARLY) == 0)
	{
		*result = cursor[0] == '-' ? DT_NOBEGIN : DT_NOEND;
		return true;
	}

	if (!read_digits(&cursor, 4, 6, &tm.tm_year) || tm.tm_year == 0 || !skip(&cursor, "-") ||
		!read_digits(&cursor, 2, 2, &tm.tm_mon) || !skip(&cursor, "-") ||
		!read_digits(&cursor, 2, 2, &tm.tm_mday))
		return false;
	if (strcmp(cursor, " BC") != 0 && (skip(&cursor, "T") || skip(&cursor, " ")) &&
		!(read_time_of_day(&cursor, &tm, &microseconds) && read_zone(&cursor, &seconds_west)))
		return false;
	if (skip(&cursor, " BC"))
		tm.tm_year = 1 - tm.tm_year;

	return *cursor == '\0' && tm.tm_mon >= 1 && tm.tm_mon <= MONTHS_PER_YEAR && tm.tm_mday >= 1 &&
		   tm.tm_mday <= day_tab[isleap(tm.tm_year)][tm.tm_mon - 1] &&
		   tm2timestamp(&tm, microseconds, &seconds_west, result) == 0;
}

static bool
parse_duration(const char *string, Duration *result)
{
	Interval interval;

	return sbmsg_duration_parse(string, &interval) && sbmsg_duration_measure(&interval, result);
}

/* In a shape, "x" stands for a hexadecimal digit.  The bytes go to *uuid. */
static bool
read_uuid(Value string, const char *shape, pg_uuid_t *uuid)
{
	char digits[UUID_LEN * 2];
	int count = 0;

	if (string.length != (int) strlen(shape))
		return false;
	for (int i = 0; i < string.length; i++)
	{
		if (shape[i] == 'x' ? !isxdigit((unsigned char) string.bytes[i])
							: string.bytes[i] != shape[i])
			return false;
		if (shape[i] == 'x')
			digits[count++] = string.bytes[i];
	}
	Assert(count == sizeof(digits));
	hex_decode(digits, sizeof(digits), (char *) uuid->data);
	return true;
}

static bool
parse_uuid(Value string, Value *result)
{
	pg_uuid_t *uuid = palloc(sizeof(pg_uuid_t));

	*result = bytes_value(VALUE_UUID, (char *) uuid->data, UUID_LEN);
	return read_uuid(string, UUID_SHAPE, uuid);
}

/*
 * Reads a string that is compared with a uuid, in any of the shapes in which
 * .NET commonly writes one.  Returns false if it has none of them.  Allocates
 * nothing: *result points into *room.
 */
bool
sbmsg_string_as_uuid(Value string, pg_uuid_t *room, Value *result)
{
	static const char *const shapes[] = {UUID_SHAPE, "{" UUID_SHAPE "}", "(" UUID_SHAPE ")",
										 "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"};

	Assert(string.kind == VALUE_STRING);
	for (size_t i = 0; i < lengthof(shapes); i++)
	{
		if (read_uuid(string, shapes[i], room))
		{
			*result = bytes_value(VALUE_UUID, (char *) room->data, UUID_LEN);
			return true;
		}
	}
	return false;
}

/* Base64, or bytea's hex form. */
static bool
parse_binary(Value string, Value *result)
{
	void *bytes = palloc(string.length);
	int length;

	if (string.length >= 2 && memcmp(string.bytes, "\\x", 2) == 0)
	{
		for (int i = 2; i < string.length; i++)
		{
			if (!isxdigit((unsigned char) string.bytes[i]))
				return false;
		}
		if (string.length % 2 != 0)
			return false;
		length = (int) hex_decode(string.bytes + 2, string.length - 2, bytes);
	}
	else
	{
		/* encode() breaks its lines, which pg_b64_decode refuses. */
		char *joined = palloc(string.length);
		int joined_length = 0;

		for (int i = 0; i < string.length; i++)
		{
			if (string.bytes[i] != '\n')
				joined[joined_length++] = string.bytes[i];
		}
		length = pg_b64_decode(joined, joined_length, bytes, string.length);
		pfree(joined);
	}
	*result = bytes_value(VALUE_BINARY, bytes, length);
	return length >= 0;
}

static bool
parse_double(const char *string, double *result)
{
	if (strcmp(string, "NaN") == 0)
		*result = get_float8_nan();
	else if (strcmp(string, "Infinity") == 0)
		*result = get_float8_infinity();
	else if (strcmp(string, "-Infinity") == 0)
		*result = -get_float8_infinity();
	else
	{
		*result = strtod(string, NULL);
		return IsValidJsonNumber(string, (int) strlen(string)) && !isinf(*result);
	}
	return true;
}

static bool
parse_decimal(const char *string, Numeric *result)
{
	const char *exponent = strpbrk(string, "eE");

	if (!IsValidJsonNumber(string, (int) strlen(string)) ||
		(exponent != NULL && fabs(strtod(exponent + 1, NULL)) > MAX_SPELLING))
		return false;
	*result = DatumGetNumeric(DirectFunctionCall3(numeric_in, CStringGetDatum(string),
												  ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
	return sbmsg_decimal_fits(*result);
}

/* Reads a string as a value of the given kind; false if it is not one. */
bool
sbmsg_value_parse(Value string, ValueKind kind, Value *result)
{
	char terminated[MAX_SPELLING + 1];
	char *end;

	if (kind == VALUE_STRING)
	{
		*result = string;
		return true;
	}
	if (kind == VALUE_BINARY)
		return parse_binary(string, result);

	if (string.length == 0 || string.length > MAX_SPELLING)
		return false;
	memcpy(terminated, string.bytes, string.length);
	terminated[string.length] = '\0';

	*result = (Value){.kind = kind};
	switch (kind)
	{
		case VALUE_BOOLEAN:
			result->integer = pg_strcasecmp(terminated, "true") == 0;
			return result->integer || pg_strcasecmp(terminated, "false") == 0;
		case VALUE_INTEGER:
			errno = 0;
			result->integer = strtoi64(terminated, &end, 10);
			return errno == 0 && *end == '\0';
		case VALUE_DOUBLE:
			return parse_double(terminated, &result->real);
		case VALUE_DECIMAL:
			return parse_decimal(terminated, &result->decimal);
		case VALUE_TIMESTAMP:
			return parse_timestamp(terminated, &result->integer);
		case VALUE_DURATION:
			return parse_duration(terminated, &result->integer);
		case VALUE_UUID:
			return parse_uuid(string, result);
		default:
			return false;
	}
}

static char *
print_timestamp(Timestamp timestamp)
{
	char *printed = palloc(MAXDATELEN + 1);
	struct pg_tm tm;
	fsec_t microseconds;

	if (TIMESTAMP_NOT_FINITE(timestamp))
		EncodeSpecialTimestamp(timestamp, printed);
	else if (timestamp2tm(timestamp, NULL, &tm, &microseconds, NULL, NULL) == 0)
	{
		tm.tm_isdst = 0; /* or the offset is left out */
		EncodeDateTime(&tm, microseconds, true, 0, NULL, USE_XSD_DATES, printed);
	}
	else
		elog(ERROR, "timestamp value out of range");
	return printed;
}

static Value
print_binary(Value binary)
{
	int room = pg_b64_enc_len(binary.length);
	char *printed = palloc(room);

	return bytes_value(VALUE_STRING, printed,
					   pg_b64_encode((const void *) binary.bytes, binary.length, printed, room));
}

/* Returns the string that sbmsg_value_parse() reads back as this value.  A null stays null. */
Value
sbmsg_value_print(Value value)
{
	switch (value.kind)
	{
		case VALUE_NULL:
		case VALUE_UNKNOWN:
		case VALUE_STRING:
			break;
		case VALUE_BOOLEAN:
			return string_value(value.integer ? "true" : "false");
		case VALUE_INTEGER:
			return string_value(psprintf(INT64_FORMAT, value.integer));
		case VALUE_DOUBLE:
			return string_value(double_to_shortest_decimal(value.real));
		case VALUE_DECIMAL:
			return string_value(
				DatumGetCString(DirectFunctionCall1(numeric_out, NumericGetDatum(value.decimal))));
		case VALUE_TIMESTAMP:
			return string_value(print_timestamp(value.integer));
		case VALUE_DURATION:
			return string_value(sbmsg_duration_print(value.integer));
		case VALUE_UUID:
			return string_value(
				DatumGetCString(DirectFunctionCall1(uuid_out, PointerGetDatum(value.bytes))));
		case VALUE_BINARY:
			return print_binary(value);
	}
	return value;
}
