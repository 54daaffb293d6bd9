/*
 * property_type.c
 *		The types that property_types can name, and their spelling in JSON.
 */
#include "postgres.h"

#include <math.h>

#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "rules/property_type.h"
#include "rules/spelling.h"

#define INTEGER_TYPE(name, bits, is_unsigned, range) \
	{ \
		name, VALUE_INTEGER, bits, is_unsigned, "Write a whole JSON number from " range "." \
	}
#define INTEGER_TYPES(name, amqp_name, ...) \
	INTEGER_TYPE(name, __VA_ARGS__), INTEGER_TYPE(amqp_name, __VA_ARGS__)
#define FLOATING_POINT \
	"Write a JSON number within the type's range, or \"NaN\", \"Infinity\" or \"-Infinity\"."

/* The first type of each kind holds every value of that kind. */
static const PropertyType property_types[] = {
	{"string", VALUE_STRING, 0, false, "Write a JSON string."},
	{"uri", VALUE_STRING, 0, false, "Write a JSON string."},
	{"char", VALUE_STRING, 1, false, "Write a JSON string of one character."},
	{"boolean", VALUE_BOOLEAN, 0, false, "Write true or false, without quotes."},
	INTEGER_TYPES("int64", "long", 64, false, "-2^63 to 2^63 - 1"),
	INTEGER_TYPES("int32", "int", 32, false, "-2147483648 to 2147483647"),
	INTEGER_TYPES("int16", "short", 16, false, "-32768 to 32767"),
	INTEGER_TYPES("int8", "byte", 8, false, "-128 to 127"),
	INTEGER_TYPES("uint64", "ulong", 64, true, "0 to 2^64 - 1"),
	INTEGER_TYPES("uint32", "uint", 32, true, "0 to 4294967295"),
	INTEGER_TYPES("uint16", "ushort", 16, true, "0 to 65535"),
	INTEGER_TYPES("uint8", "ubyte", 8, true, "0 to 255"),
	{"double", VALUE_DOUBLE, 64, false, FLOATING_POINT},
	{"float", VALUE_DOUBLE, 32, false, FLOATING_POINT},
	{"decimal", VALUE_DECIMAL, 0, false,
	 "Write a JSON number with at most " CppAsString2(
		 MAX_DECIMAL_DIGITS) " digits on either side of the point."},
	{"timestamp", VALUE_TIMESTAMP, 0, false,
	 "Write an ISO 8601 string, such as \"2030-01-31T09:30:00Z\"."},
	{"duration", VALUE_DURATION, 0, false,
	 "Write an ISO 8601 duration or an interval, such as \"PT90S\" or \"00:01:30\"."},
	{"uuid", VALUE_UUID, 0, false,
	 "Write a string such as \"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11\"."},
	{"binary", VALUE_BINARY, 0, false,
	 "Write a string in base64, or \\x and pairs of hexadecimal digits."},
};

static bool
is_named(const char *candidate, const char *name, int length)
{
	return strncmp(candidate, name, length) == 0 && candidate[length] == '\0';
}

/* Returns the type that property_types calls by this name, or NULL. */
const PropertyType *
sbmsg_type_named(const char *name, int length)
{
	for (size_t i = 0; i < lengthof(property_types); i++)
	{
		if (is_named(property_types[i].name, name, length))
			return &property_types[i];
	}
	return NULL;
}

/* Returns the type to store beside a value's JSON, or NULL if the JSON says it all. */
const PropertyType *
sbmsg_type_needed_for(Value value)
{
	const PropertyType *type = property_types;

	if (value.kind == VALUE_NULL || value.kind == VALUE_STRING || value.kind == VALUE_BOOLEAN ||
		value.kind == VALUE_INTEGER || (value.kind == VALUE_DOUBLE && isfinite(value.real)))
		return NULL;
	while (type->kind != value.kind)
		type++;
	return type;
}

static bool
integer_fits(Value value, const PropertyType *type)
{
	int64 limit;

	/* The upper half of uint64 is held as decimals. */
	if (value.kind == VALUE_DECIMAL && type->is_unsigned && type->bits == 64)
	{
		char *digits = numeric_normalize(value.decimal);
		char *end;

		errno = 0;
		return strtou64(digits, &end, 10) > 0 && errno == 0 && *end == '\0' && digits[0] != '-';
	}
	if (value.kind != VALUE_INTEGER || (type->is_unsigned && value.integer < 0))
		return false;
	if (type->bits == 64)
		return true;
	limit = INT64CONST(1) << (type->is_unsigned ? type->bits : type->bits - 1);
	return value.integer >= -limit && value.integer < limit;
}

/* Can a property of this type hold the value?  Null fits all types, and a NULL type all values. */
bool
sbmsg_value_fits(Value value, const PropertyType *type)
{
	if (type == NULL || value.kind == VALUE_NULL)
		return true;
	if (type->kind == VALUE_INTEGER)
		return integer_fits(value, type);
	if (value.kind != type->kind)
		return false;
	if (type->kind == VALUE_DOUBLE && type->bits == 32)
		return !isinf((float) value.real) || isinf(value.real);
	if (type->kind == VALUE_STRING && type->bits == 1)
		return pg_mbstrlen_with_len(value.bytes, value.length) == 1;
	return true;
}

/* An untyped number is a double if it has a point, and otherwise exact if it can be. */
static bool
number_from_json(Numeric number, const PropertyType *type, Value *result)
{
	Value exact = decimal_value(number);
	ValueKind kind = VALUE_INTEGER;
	int64 whole;

	if (type != NULL)
		kind = type->kind;
	else if (DatumGetInt32(DirectFunctionCall1(numeric_scale, NumericGetDatum(number))) > 0)
		kind = VALUE_DOUBLE;

	if (kind == VALUE_INTEGER && sbmsg_number_as_integer(exact, &whole))
		*result = integer_value(VALUE_INTEGER, whole);
	else if (kind != VALUE_DOUBLE && sbmsg_decimal_fits(number))
		*result = exact;
	else
	{
		*result = double_value(sbmsg_number_as_double(exact));
		return type == NULL || !isinf(result->real);
	}
	return true;
}

static bool
string_from_json(Value string, const PropertyType *type, Value *result)
{
	ValueKind kind = type != NULL ? type->kind : VALUE_STRING;

	/* What JSON can write without quotes must be written so. */
	if (kind == VALUE_BOOLEAN || kind == VALUE_INTEGER || kind == VALUE_DECIMAL)
		return false;
	return sbmsg_value_parse(string, kind, result) &&
		   (kind != VALUE_DOUBLE || !isfinite(result->real));
}

/*
 * Reads a scalar as the type, or if that is NULL as what its JSON says.  Returns false if it is not
 * of that type.  The result may point into the JSON.
 */
bool
sbmsg_value_from_json(const JsonbValue *json, const PropertyType *type, Value *result)
{
	switch (json->type)
	{
		case jbvNull:
			*result = null_value();
			break;
		case jbvBool:
			*result = integer_value(VALUE_BOOLEAN, json->val.boolean);
			break;
		case jbvNumeric:
			if (!number_from_json(json->val.numeric, type, result))
				return false;
			break;
		case jbvString:
			if (!string_from_json(
					bytes_value(VALUE_STRING, json->val.string.val, json->val.string.len), type,
					result))
				return false;
			break;
		default:
			return false;
	}
	return sbmsg_value_fits(*result, type);
}

/* Always with a point, so that it is read back as a double. */
static Numeric
double_to_numeric(Value finite)
{
	Datum number = DirectFunctionCall3(numeric_in, CStringGetDatum(sbmsg_value_print(finite).bytes),
									   ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));

	if (finite.real == trunc(finite.real))
		number = DirectFunctionCall2(numeric_round, number, Int32GetDatum(1));
	return DatumGetNumeric(number);
}

/* Returns the JSON that sbmsg_value_from_json() reads back as this value, given its type. */
JsonbValue
sbmsg_value_to_json(Value value)
{
	if (value.kind == VALUE_NULL)
		return (JsonbValue){.type = jbvNull};
	if (value.kind == VALUE_BOOLEAN)
		return (JsonbValue){.type = jbvBool, .val.boolean = value.integer != 0};
	if (value.kind == VALUE_INTEGER || value.kind == VALUE_DECIMAL)
		return (JsonbValue){.type = jbvNumeric, .val.numeric = sbmsg_number_as_decimal(value)};
	if (value.kind == VALUE_DOUBLE && isfinite(value.real))
		return (JsonbValue){.type = jbvNumeric, .val.numeric = double_to_numeric(value)};

	value = sbmsg_value_print(value);
	return json_string(value.bytes, value.length);
}
