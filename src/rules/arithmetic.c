/*
 * arithmetic.c
 *		The operators + - * / and %, on all but strings.  They follow C#, as
 *		Service Bus's do, except that overflow is an error.
 */
#include "postgres.h"

#include <math.h>

#include "common/int.h"
#include "utils/builtins.h"

#include "rules/arithmetic.h"

static Value
out_of_range(Evaluation *evaluation, ValueKind kind)
{
	return sbmsg_fail(evaluation, "%s out of range", sbmsg_kind_name(kind));
}

/* Times are computed here too, so the caller says what kind the result is. */
static Value
integer_arithmetic(Evaluation *evaluation, ValueKind kind, int64 left, char symbol, int64 right)
{
	int64 result = 0;
	bool overflow = false;

	if (symbol == '+')
		overflow = pg_add_s64_overflow(left, right, &result);
	else if (symbol == '-')
		overflow = pg_sub_s64_overflow(left, right, &result);
	else if (symbol == '*')
		overflow = pg_mul_s64_overflow(left, right, &result);
	else if (right == 0)
		return sbmsg_fail(evaluation, "division by zero");
	else if (right != -1)
		result = symbol == '/' ? left / right : left % right;
	else if (symbol == '/') /* the processor traps on the least integer over -1 */
		overflow = pg_sub_s64_overflow(0, left, &result);

	if (overflow || (kind == VALUE_TIMESTAMP && !IS_VALID_TIMESTAMP(result)))
		return out_of_range(evaluation, kind);
	return integer_value(kind, result);
}

/* A zero divisor gives an infinity or NaN. */
static double
double_arithmetic(double left, char symbol, double right)
{
	switch (symbol)
	{
		case '+':
			return left + right;
		case '-':
			return left - right;
		case '*':
			return left * right;
		case '/':
			return left / right;
		default:
			return fmod(left, right);
	}
}

/* Decimals are far too short to overflow a numeric. */
static Value
decimal_arithmetic(Evaluation *evaluation, Numeric left, char symbol, Numeric right)
{
	bool failed = false;
	Numeric result;

	if (symbol == '+')
		result = numeric_add_opt_error(left, right, &failed);
	else if (symbol == '-')
		result = numeric_sub_opt_error(left, right, &failed);
	else if (symbol == '*')
		result = numeric_mul_opt_error(left, right, &failed);
	else if (symbol == '/')
		result = numeric_div_opt_error(left, right, &failed);
	else
		result = numeric_mod_opt_error(left, right, &failed);
	if (failed)
		return sbmsg_fail(evaluation, "division by zero");

	if (DatumGetInt32(DirectFunctionCall1(numeric_scale, NumericGetDatum(result))) >
		MAX_DECIMAL_DIGITS)
		result = DatumGetNumeric(DirectFunctionCall2(numeric_round, NumericGetDatum(result),
													 Int32GetDatum(MAX_DECIMAL_DIGITS)));
	return sbmsg_decimal_fits(result) ? decimal_value(result)
									  : out_of_range(evaluation, VALUE_DECIMAL);
}

/* VALUE_NULL if there is no such operator on times. */
static ValueKind
time_result_kind(ValueKind left, char symbol, ValueKind right)
{
	if ((left == VALUE_TIMESTAMP || left == VALUE_DURATION) && right == VALUE_DURATION &&
		(symbol == '+' || symbol == '-'))
		return left;
	if (left == VALUE_DURATION && symbol == '+' && right == VALUE_TIMESTAMP)
		return VALUE_TIMESTAMP;
	if (left == VALUE_TIMESTAMP && symbol == '-' && right == VALUE_TIMESTAMP)
		return VALUE_DURATION;
	return VALUE_NULL;
}

static bool
is_infinite_timestamp(Value value)
{
	return value.kind == VALUE_TIMESTAMP && TIMESTAMP_NOT_FINITE(value.integer);
}

/*
 * Applies one of + - * / % to two values that are not null.  If their kinds do not suit it, or the
 * result overflows, fails the evaluation and returns UNKNOWN.
 */
Value
sbmsg_arithmetic(Evaluation *evaluation, Value left, char symbol, Value right)
{
	ValueKind time_kind;

	if (left.kind == VALUE_INTEGER && right.kind == VALUE_INTEGER)
		return integer_arithmetic(evaluation, VALUE_INTEGER, left.integer, symbol, right.integer);
	if (kind_is_number(left.kind) && kind_is_number(right.kind))
	{
		if (left.kind == VALUE_DOUBLE || right.kind == VALUE_DOUBLE)
			return double_value(double_arithmetic(sbmsg_number_as_double(left), symbol,
												  sbmsg_number_as_double(right)));
		return decimal_arithmetic(evaluation, sbmsg_number_as_decimal(left), symbol,
								  sbmsg_number_as_decimal(right));
	}

	time_kind = time_result_kind(left.kind, symbol, right.kind);
	if (time_kind == VALUE_NULL)
		return sbmsg_fail(evaluation, "cannot apply \"%c\" to %s and %s", symbol,
						  sbmsg_kind_name(left.kind), sbmsg_kind_name(right.kind));
	if (is_infinite_timestamp(left) || is_infinite_timestamp(right))
		return out_of_range(evaluation, VALUE_TIMESTAMP);
	return integer_arithmetic(evaluation, time_kind, left.integer, symbol, right.integer);
}

/* Applies a unary + or - to a value that is not null.  Fails as sbmsg_arithmetic() does. */
Value
sbmsg_apply_sign(Evaluation *evaluation, char symbol, Value value)
{
	if (value.kind == VALUE_DURATION)
		return integer_arithmetic(evaluation, VALUE_DURATION, 0, symbol, value.integer);
	if (!kind_is_number(value.kind))
		return sbmsg_fail(evaluation, "cannot apply \"%c\" to %s", symbol,
						  sbmsg_kind_name(value.kind));
	return sbmsg_arithmetic(evaluation, value, '*',
							integer_value(VALUE_INTEGER, symbol == '-' ? -1 : 1));
}
