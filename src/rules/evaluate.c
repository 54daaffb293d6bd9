/*
 * evaluate.c
 *		Evaluating conditions and values.
 *
 * Unlike in SQL, null is a value: it equals null, differs from everything else,
 * and is neither less nor greater than anything.  Only a missing property is
 * UNKNOWN.  That is what Service Bus does, whose rules run as C#.
 *
 * requirements.c predicts when this can fail: a new way to fail must be made
 * known there too.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/uuid.h"

#include "rules/arithmetic.h"
#include "rules/evaluate.h"
#include "rules/json.h"
#include "rules/like.h"
#include "rules/properties.h"
#include "rules/selector.h"
#include "rules/spelling.h"

static Truth
truth(bool is_true)
{
	return is_true ? TRUTH_TRUE : TRUTH_FALSE;
}

/* Returns false, having failed the evaluation, for a system property that does not exist. */
bool
sbmsg_check_reference(Evaluation *evaluation, const Reference *reference)
{
	if (reference->source == SOURCE_UNKNOWN)
		sbmsg_fail(evaluation, "system property \"%s\" does not exist",
				   sbmsg_excerpt(reference->name.spelling, reference->name.length));
	return reference->source != SOURCE_UNKNOWN;
}

/*
 * The user property that an EXPR_PROPERTY or EXPR_PROPERTY_NAMED stands for.
 * Returns NULL if the message has none such, or if the evaluation fails.
 */
Property *
sbmsg_find_user_property(Evaluation *evaluation, const Expression *expression)
{
	PropertySet *properties = sbmsg_input_properties(evaluation->input);
	PropertyName name;
	Value spelling;

	if (expression->kind == EXPR_PROPERTY)
		return expression->property.source == SOURCE_USER
				   ? sbmsg_property_find(properties, &expression->property.name)
				   : NULL;

	Assert(expression->kind == EXPR_PROPERTY_NAMED);
	spelling = sbmsg_evaluate_value(evaluation, operand(expression, 0));
	if (kind_is_null_or_unknown(spelling.kind) || !sbmsg_spend_on(evaluation, spelling))
		return NULL;
	if (spelling.kind != VALUE_STRING)
	{
		sbmsg_fail(evaluation, "property name must be a string, not %s",
				   sbmsg_kind_name(spelling.kind));
		return NULL;
	}
	name = sbmsg_name_make(spelling.bytes, spelling.length);
	return sbmsg_property_find(properties, &name);
}

static Value
read_property_named(Evaluation *evaluation, const Expression *call)
{
	Property *property = sbmsg_find_user_property(evaluation, call);

	return property != NULL ? sbmsg_property_value(evaluation->input->properties, property)
							: unknown_value();
}

/* Null adds nothing. */
static bool
append_printed(Evaluation *evaluation, StringInfo joined, Value value)
{
	if (value.kind == VALUE_NULL)
		return true;
	value = sbmsg_value_print(value);
	if (joined->len + value.length > MAX_ALL_PROPERTIES_BYTES)
	{
		sbmsg_fail(evaluation, "joined string is longer than %d bytes", MAX_ALL_PROPERTIES_BYTES);
		return false;
	}
	appendBinaryStringInfo(joined, value.bytes, value.length);
	return sbmsg_spend_on(evaluation, value);
}

/* A chain's string grows in one buffer: once begun, "left" is what is in it, or null. */
static Value
join_strings(Evaluation *evaluation, StringInfo joined, Value left, Value right)
{
	if (joined->data == NULL)
	{
		initStringInfo(joined);
		if (!append_printed(evaluation, joined, left))
			return unknown_value();
	}
	else if (left.kind == VALUE_NULL)
		resetStringInfo(joined);
	if (!append_printed(evaluation, joined, right))
		return unknown_value();
	return bytes_value(VALUE_STRING, joined->data, joined->len);
}

static Value
evaluate_arithmetic(Evaluation *evaluation, const Expression *chain)
{
	Value result = sbmsg_evaluate_value(evaluation, operand(chain, 0));
	StringInfoData joined = {0};

	for (int i = 1; i < list_length(chain->operands) && evaluation->error == NULL; i++)
	{
		char symbol = operand(chain, i)->joined_by;
		Value next = sbmsg_evaluate_value(evaluation, operand(chain, i));

		if (result.kind == VALUE_UNKNOWN || next.kind == VALUE_UNKNOWN)
			result = unknown_value();
		else if (symbol == '+' && (result.kind == VALUE_STRING || next.kind == VALUE_STRING))
			result = join_strings(evaluation, &joined, result, next);
		else if (result.kind == VALUE_NULL || next.kind == VALUE_NULL)
			result = null_value();
		else
			result = sbmsg_arithmetic(evaluation, result, symbol, next);
	}
	return result;
}

static Value
new_uuid(void)
{
	/* There is no DirectFunctionCall0; the argument is ignored. */
	pg_uuid_t *uuid = DatumGetUUIDP(DirectFunctionCall1(gen_random_uuid, (Datum) 0));

	return bytes_value(VALUE_UUID, (char *) uuid->data, UUID_LEN);
}

/* Computes an expression on the evaluation's message.  The result is UNKNOWN if that fails. */
Value
sbmsg_evaluate_value(Evaluation *evaluation, const Expression *expression)
{
	Value value;

	check_stack_depth();
	switch (expression->kind)
	{
		case EXPR_CONSTANT:
			return expression->constant;
		case EXPR_PROPERTY:
			if (!sbmsg_check_reference(evaluation, &expression->property))
				return unknown_value();
			return sbmsg_reference_value(evaluation->input, &expression->property);
		case EXPR_PROPERTY_NAMED:
			return read_property_named(evaluation, expression);
		case EXPR_NEWID:
			return new_uuid();
		case EXPR_PLUS:
		case EXPR_MINUS:
			value = sbmsg_evaluate_value(evaluation, operand(expression, 0));
			if (kind_is_null_or_unknown(value.kind))
				return value;
			return sbmsg_apply_sign(evaluation, expression->kind == EXPR_MINUS ? '-' : '+', value);
		case EXPR_ARITHMETIC:
			return evaluate_arithmetic(evaluation, expression);
		default:
			elog(ERROR, "unexpected kind of value: %d", (int) expression->kind);
	}
}

/* An operand's kind, with its name if it has one. */
static const char *
describe(const Expression *expression, ValueKind kind)
{
	const Reference *property = &expression->property;

	if (expression->kind != EXPR_PROPERTY)
		return sbmsg_kind_name(kind);
	return psprintf("%s property \"%s%s\"", sbmsg_kind_name(kind),
					property->source == SOURCE_USER ? "" : "sys.",
					sbmsg_excerpt(property->name.spelling, property->name.length));
}

static Truth
fail_to_compare(Evaluation *evaluation, const Expression *left, ValueKind left_kind,
				const Expression *right, ValueKind right_kind)
{
	sbmsg_fail(evaluation, "cannot compare %s with %s", describe(left, left_kind),
			   describe(right, right_kind));
	return TRUTH_UNKNOWN;
}

/* Orders two known values.  Returns false if they cannot be compared. */
static bool
compare(Value left, Value right, Ordering *ordering)
{
	pg_uuid_t parsed;

	if (left.kind == VALUE_NULL || right.kind == VALUE_NULL)
	{
		*ordering = left.kind == right.kind ? ORDER_EQUAL : ORDER_NONE;
		return true;
	}
	if (left.kind == VALUE_STRING && right.kind == VALUE_UUID &&
		!sbmsg_string_as_uuid(left, &parsed, &left))
		return false;
	if (left.kind == VALUE_UUID && right.kind == VALUE_STRING &&
		!sbmsg_string_as_uuid(right, &parsed, &right))
		return false;
	if (kind_family(left.kind) != kind_family(right.kind))
		return false;
	*ordering = sbmsg_value_compare(left, right);
	return true;
}

static Truth
evaluate_comparison(Evaluation *evaluation, const Expression *comparison)
{
	Value left = sbmsg_evaluate_value(evaluation, operand(comparison, 0));
	Value right = sbmsg_evaluate_value(evaluation, operand(comparison, 1));
	Ordering ordering;

	if (left.kind == VALUE_UNKNOWN || right.kind == VALUE_UNKNOWN)
		return TRUTH_UNKNOWN;
	if (!compare(left, right, &ordering))
		return fail_to_compare(evaluation, operand(comparison, 0), left.kind,
							   operand(comparison, 1), right.kind);
	if (comparison_needs_order(comparison))
	{
		if (left.kind == VALUE_NULL || right.kind == VALUE_NULL)
			return TRUTH_FALSE;
		if (!kind_is_ordered(left.kind) || !kind_is_ordered(right.kind))
		{
			sbmsg_fail(evaluation, "%s values have no order",
					   sbmsg_kind_name(kind_is_ordered(left.kind) ? right.kind : left.kind));
			return TRUTH_UNKNOWN;
		}
	}
	return truth((ordering & comparison->true_for) != 0);
}

/* An item that cannot be compared is an error only if no item is equal. */
static Truth
evaluate_in(Evaluation *evaluation, const Expression *in)
{
	Value sought = sbmsg_evaluate_value(evaluation, operand(in, 0));
	Truth result = TRUTH_FALSE;
	const Expression *misfit = NULL;
	ValueKind misfit_kind = VALUE_NULL;

	if (sought.kind == VALUE_UNKNOWN)
		return TRUTH_UNKNOWN;

	for (int i = 1; i < list_length(in->operands) && evaluation->error == NULL; i++)
	{
		Value item = sbmsg_evaluate_value(evaluation, operand(in, i));
		Ordering ordering;

		if (item.kind == VALUE_UNKNOWN)
			result = TRUTH_UNKNOWN;
		else if (!compare(sought, item, &ordering))
		{
			misfit = operand(in, i);
			misfit_kind = item.kind;
		}
		else if (ordering == ORDER_EQUAL)
			return TRUTH_TRUE;
	}
	if (misfit != NULL)
		return fail_to_compare(evaluation, operand(in, 0), sought.kind, misfit, misfit_kind);
	return result;
}

static Truth
fail_to_match(Evaluation *evaluation, const Expression *misfit, ValueKind kind)
{
	sbmsg_fail(evaluation, "cannot apply LIKE to %s", describe(misfit, kind));
	return TRUTH_UNKNOWN;
}

static Truth
evaluate_like(Evaluation *evaluation, const Expression *like)
{
	Value value = sbmsg_evaluate_value(evaluation, operand(like, 0));
	Value pattern = sbmsg_evaluate_value(evaluation, operand(like, 1));
	Value escape = list_length(like->operands) > 2
					   ? sbmsg_evaluate_value(evaluation, operand(like, 2))
					   : null_value();

	if (value.kind == VALUE_UNKNOWN || pattern.kind == VALUE_UNKNOWN ||
		escape.kind == VALUE_UNKNOWN)
		return TRUTH_UNKNOWN;
	if (value.kind == VALUE_NULL || pattern.kind == VALUE_NULL)
		return TRUTH_FALSE;
	if (!kind_has_text(value.kind))
		return fail_to_match(evaluation, operand(like, 0), value.kind);
	if (pattern.kind != VALUE_STRING)
		return fail_to_match(evaluation, operand(like, 1), pattern.kind);
	if (escape.kind != VALUE_STRING && escape.kind != VALUE_NULL)
		return fail_to_match(evaluation, operand(like, 2), escape.kind);
	return truth(sbmsg_like(evaluation, value, pattern, escape));
}

/* AND or OR: from left to right, until an operand decides it. */
static Truth
evaluate_chain(Evaluation *evaluation, const Expression *chain, Truth deciding)
{
	Truth result = truth(deciding == TRUTH_FALSE);
	ListCell *cell;

	foreach(cell, chain->operands)
	{
		Truth next = sbmsg_evaluate_condition(evaluation, lfirst(cell));

		if (next == deciding || evaluation->error != NULL)
			return next;
		if (next == TRUTH_UNKNOWN)
			result = TRUTH_UNKNOWN;
	}
	return result;
}

/*
 * Tests a condition on the evaluation's message.  The caller must look at the evaluation's error
 * first, since the result means nothing after a failure.
 */
Truth
sbmsg_evaluate_condition(Evaluation *evaluation, const Expression *condition)
{
	Truth inner;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	switch (condition->kind)
	{
		case EXPR_OR:
			return evaluate_chain(evaluation, condition, TRUTH_TRUE);
		case EXPR_AND:
			return evaluate_chain(evaluation, condition, TRUTH_FALSE);
		case EXPR_NOT:
			inner = sbmsg_evaluate_condition(evaluation, operand(condition, 0));
			return inner == TRUTH_UNKNOWN ? inner : truth(inner == TRUTH_FALSE);
		case EXPR_EXISTS:
			return truth(sbmsg_evaluate_value(evaluation, operand(condition, 0)).kind !=
						 VALUE_UNKNOWN);
		case EXPR_IS_NULL:
			return truth(kind_is_null_or_unknown(
				sbmsg_evaluate_value(evaluation, operand(condition, 0)).kind));
		case EXPR_COMPARE:
			return evaluate_comparison(evaluation, condition);
		case EXPR_IN:
			return evaluate_in(evaluation, condition);
		case EXPR_LIKE:
			return evaluate_like(evaluation, condition);
		case EXPR_SELECTOR:
			return sbmsg_selector_evaluate(evaluation, condition);
		default:
			elog(ERROR, "unexpected kind of condition: %d", (int) condition->kind);
	}
}
