/*
 * selector.c
 *		Evaluating a JMS message selector.
 *
 * JMS differs from Service Bus's filters in three ways.  Names have letter case.  A null is as
 * UNKNOWN as a missing property.  And values of unlike types are no error: a comparison of them is
 * false, and arithmetic on them is UNKNOWN.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "rules/arithmetic.h"
#include "rules/jms_header.h"
#include "rules/like.h"
#include "rules/selector.h"

static Value evaluate(Evaluation *evaluation, const Expression *expression);

static Value
boolean_value(bool is_true)
{
	return integer_value(VALUE_BOOLEAN, is_true);
}

static Value
read_property(RuleInput *input, const PropertyName *name)
{
	Property *property = sbmsg_property_find(sbmsg_input_properties(input), name);
	Value value;

	if (property == NULL || !names_are_identical(&property->name, name))
		return unknown_value();
	value = sbmsg_property_value(input->properties, property);
	return value.kind == VALUE_NULL ? unknown_value() : value;
}

/* An overflow or a zero divisor gives UNKNOWN, so the failure goes to an evaluation of its own. */
static Value
compute(Value left, char symbol, Value right)
{
	if (!kind_is_number(left.kind) || !kind_is_number(right.kind))
		return unknown_value();
	return sbmsg_arithmetic(&(Evaluation){0}, left, symbol, right);
}

static Value
evaluate_arithmetic(Evaluation *evaluation, const Expression *chain)
{
	Value result = evaluate(evaluation, operand(chain, 0));

	for (int i = 1; i < list_length(chain->operands); i++)
		result =
			compute(result, operand(chain, i)->joined_by, evaluate(evaluation, operand(chain, i)));
	return result;
}

static Value
evaluate_comparison(Evaluation *evaluation, const Expression *comparison)
{
	Value left = evaluate(evaluation, operand(comparison, 0));
	Value right = evaluate(evaluation, operand(comparison, 1));

	if (left.kind == VALUE_UNKNOWN || right.kind == VALUE_UNKNOWN)
		return unknown_value();
	if (kind_family(left.kind) != kind_family(right.kind) ||
		(comparison_needs_order(comparison) && !kind_is_number(left.kind)))
		return boolean_value(false);
	return boolean_value((sbmsg_value_compare(left, right) & comparison->true_for) != 0);
}

/* IN or LIKE, whose other operands are constant strings. */
static Value
evaluate_string_test(Evaluation *evaluation, const Expression *test)
{
	Value value = evaluate(evaluation, operand(test, 0));
	int count = list_length(test->operands);

	if (value.kind != VALUE_STRING)
		return value.kind == VALUE_UNKNOWN ? value : boolean_value(false);
	if (test->kind == EXPR_LIKE)
		return boolean_value(sbmsg_like(evaluation, value, operand(test, 1)->constant,
										count > 2 ? operand(test, 2)->constant : null_value()));
	for (int i = 1; i < count; i++)
	{
		if (sbmsg_value_compare(value, operand(test, i)->constant) == ORDER_EQUAL)
			return boolean_value(true);
	}
	return boolean_value(false);
}

static Value
evaluate_chain(Evaluation *evaluation, const Expression *chain, bool deciding)
{
	Value result = boolean_value(!deciding);

	for (int i = 0; i < list_length(chain->operands) && evaluation->error == NULL; i++)
	{
		Value next = evaluate(evaluation, operand(chain, i));

		if (next.kind != VALUE_BOOLEAN)
			result = unknown_value();
		else if ((next.integer != 0) == deciding)
			return next;
	}
	return result;
}

/* Never gives VALUE_NULL. */
static Value
evaluate(Evaluation *evaluation, const Expression *expression)
{
	Value inner;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	switch (expression->kind)
	{
		case EXPR_CONSTANT:
			return expression->constant;
		case EXPR_PROPERTY:
			return read_property(evaluation->input, &expression->property.name);
		case EXPR_JMS_HEADER:
			return sbmsg_jms_header_value(evaluation->input->content, expression->header);
		case EXPR_PLUS:
		case EXPR_MINUS:
			return compute(evaluate(evaluation, operand(expression, 0)), '*',
						   integer_value(VALUE_INTEGER, expression->kind == EXPR_MINUS ? -1 : 1));
		case EXPR_ARITHMETIC:
			return evaluate_arithmetic(evaluation, expression);
		case EXPR_OR:
		case EXPR_AND:
			return evaluate_chain(evaluation, expression, expression->kind == EXPR_OR);
		case EXPR_NOT:
			inner = evaluate(evaluation, operand(expression, 0));
			return inner.kind == VALUE_BOOLEAN ? boolean_value(!inner.integer) : unknown_value();
		case EXPR_IS_NULL:
			return boolean_value(evaluate(evaluation, operand(expression, 0)).kind ==
								 VALUE_UNKNOWN);
		case EXPR_COMPARE:
			return evaluate_comparison(evaluation, expression);
		case EXPR_IN:
		case EXPR_LIKE:
			return evaluate_string_test(evaluation, expression);
		default:
			elog(ERROR, "unexpected kind of expression in a selector: %d", (int) expression->kind);
	}
}

/* Tests an EXPR_SELECTOR on the evaluation's message.  Only a LIKE that takes too long can fail. */
Truth
sbmsg_selector_evaluate(Evaluation *evaluation, const Expression *selector)
{
	Value result = evaluate(evaluation, operand(selector, 0));

	if (result.kind != VALUE_BOOLEAN)
		return TRUTH_UNKNOWN;
	return result.integer ? TRUTH_TRUE : TRUTH_FALSE;
}
