/*
 * requirements.c
 *		What can be said of a rule without a message: the equalities that it
 *		requires, and when it can fail.
 *
 * A rule that fails dead-letters the message, so the index may pass over a
 * rule only if it could not have failed.  A condition is "predictable" if it
 * can fail only by meeting a property of an unexpected type.
 *
 * A filter's ANDed conditions are read up to the first unpredictable one.  A
 * FALSE equality before it keeps it from being evaluated, but an UNKNOWN one
 * does not; so in that case the equalities' properties are "needed".
 */
#include "postgres.h"

#include "miscadmin.h"

#include "rules/like.h"
#include "rules/properties.h"
#include "rules/requirements.h"
#include "rules/spelling.h"

typedef struct Analysis
{
	List *choices;
	List *selector_choices;
	List *expectations;
	int64 most_work;
} Analysis;

static bool
is_property(const Expression *expression)
{
	return expression->kind == EXPR_PROPERTY && expression->property.source != SOURCE_UNKNOWN;
}

static bool
is_constant(const Expression *expression)
{
	return expression->kind == EXPR_CONSTANT;
}

/* Is a value of this kind in the class?  Null is in all, since no condition fails on it. */
bool
sbmsg_class_includes(ValueClass expected, ValueKind kind)
{
	if (kind == VALUE_NULL)
		return true;
	if (expected == CLASS_STRING_OR_UUID)
		return kind == VALUE_STRING || kind == VALUE_UUID;
	if (expected == CLASS_HAS_TEXT)
		return kind_has_text(kind);
	return (ValueKind) expected == kind_family(kind);
}

/* Is it predictable whether the operand is in the class? */
static bool
expect(Analysis *analysis, const Expression *expression, ValueClass expected)
{
	Expectation *expectation;

	if (is_constant(expression))
		return sbmsg_class_includes(expected, expression->constant.kind);
	if (!is_property(expression))
		return false;

	expectation = palloc(sizeof(Expectation));
	*expectation = (Expectation){&expression->property, expected};
	analysis->expectations = lappend(analysis->expectations, expectation);
	return true;
}

static bool
spells_uuid(Value constant, Value *uuid)
{
	return constant.kind == VALUE_STRING &&
		   sbmsg_string_as_uuid(constant, palloc(sizeof(pg_uuid_t)), uuid);
}

/* Is it predictable whether the operand can be tested for equality with the constant? */
static bool
equality_is_predictable(Analysis *analysis, const Expression *expression,
						const Expression *constant)
{
	Value uuid;

	if (!is_constant(constant) || constant->constant.kind == VALUE_UNKNOWN)
		return false;
	if (constant->constant.kind == VALUE_NULL)
		return is_constant(expression) || is_property(expression);
	if (spells_uuid(constant->constant, &uuid))
		return expect(analysis, expression, CLASS_STRING_OR_UUID);
	return expect(analysis, expression, (ValueClass) kind_family(constant->constant.kind));
}

/* Which of a comparison's operands to take for its constant. */
static int
constant_side(const Expression *comparison)
{
	return is_constant(operand(comparison, 1)) ? 1 : 0;
}

static bool
comparison_is_predictable(Analysis *analysis, const Expression *comparison)
{
	int side = constant_side(comparison);
	const Expression *constant = operand(comparison, side);
	const Expression *other = operand(comparison, 1 - side);

	if (!comparison_needs_order(comparison))
		return equality_is_predictable(analysis, other, constant);
	return is_constant(constant) && kind_is_ordered(constant->constant.kind) &&
		   expect(analysis, other, (ValueClass) kind_family(constant->constant.kind));
}

static bool
like_is_predictable(Analysis *analysis, const Expression *like)
{
	for (int i = 1; i < list_length(like->operands); i++)
	{
		if (!is_constant(operand(like, i)) || operand(like, i)->constant.kind != VALUE_STRING)
			return false;
	}
	analysis->most_work += sbmsg_like_most_work(MAX_PROPERTY_BYTES, operand(like, 1)->constant);
	return analysis->most_work <= WORK_ALLOWED &&
		   expect(analysis, operand(like, 0), CLASS_HAS_TEXT);
}

static bool
is_predictable(Analysis *analysis, const Expression *condition)
{
	int count = list_length(condition->operands);

	check_stack_depth();
	switch (condition->kind)
	{
		case EXPR_OR:
		case EXPR_AND:
		case EXPR_NOT:
			for (int i = 0; i < count; i++)
			{
				if (!is_predictable(analysis, operand(condition, i)))
					return false;
			}
			return true;
		case EXPR_IN:
			for (int i = 1; i < count; i++)
			{
				if (!equality_is_predictable(analysis, operand(condition, 0),
											 operand(condition, i)))
					return false;
			}
			return true;
		case EXPR_EXISTS:
		case EXPR_IS_NULL:
			return is_property(operand(condition, 0));
		case EXPR_COMPARE:
			return comparison_is_predictable(analysis, condition);
		case EXPR_LIKE:
			return like_is_predictable(analysis, condition);
		default:
			return false;
	}
}

static List *
with_equality(List *choice, const Reference *property, Value value)
{
	Equality *equality = palloc(sizeof(Equality));

	*equality = (Equality){*property, value};
	return lappend(choice, equality);
}

/* A string that spells a uuid equals that uuid too, and the two hash differently. */
static bool
add_equality(List **choice, const Expression *property, const Expression *constant)
{
	Value uuid;

	if (!is_property(property))
		return false;
	*choice = with_equality(*choice, &property->property, constant->constant);
	if (spells_uuid(constant->constant, &uuid))
		*choice = with_equality(*choice, &property->property, uuid);
	return true;
}

/* Is this predictable condition no more than a choice among equalities? */
static bool
collect_choice(List **choice, const Expression *condition)
{
	int count = list_length(condition->operands);
	int side;

	check_stack_depth();
	switch (condition->kind)
	{
		case EXPR_OR:
			for (int i = 0; i < count; i++)
			{
				if (!collect_choice(choice, operand(condition, i)))
					return false;
			}
			return true;
		case EXPR_IN:
			for (int i = 1; i < count; i++)
			{
				if (!add_equality(choice, operand(condition, 0), operand(condition, i)))
					return false;
			}
			return true;
		case EXPR_COMPARE:
			side = constant_side(condition);
			return condition->true_for == ORDER_EQUAL &&
				   add_equality(choice, operand(condition, 1 - side), operand(condition, side));
		default:
			return false;
	}
}

/*
 * A selector does not fail on a property of an unexpected type, so it expects nothing.  It is true
 * only if each of its ANDed conditions is, wherever that stands.
 */
static void
read_selector(Analysis *analysis, const Expression *condition)
{
	List *choice = NIL;

	check_stack_depth();
	if (condition->kind == EXPR_AND)
	{
		for (int i = 0; i < list_length(condition->operands); i++)
			read_selector(analysis, operand(condition, i));
	}
	else if (is_predictable(&(Analysis){0}, condition) && collect_choice(&choice, condition))
		analysis->selector_choices = lappend(analysis->selector_choices, choice);
}

/* False if it stopped at an unpredictable condition. */
static bool
read_conjuncts(Analysis *analysis, const Expression *condition)
{
	List *choice = NIL;

	check_stack_depth();
	if (condition->kind == EXPR_AND)
	{
		for (int i = 0; i < list_length(condition->operands); i++)
		{
			if (!read_conjuncts(analysis, operand(condition, i)))
				return false;
		}
		return true;
	}
	if (condition->kind == EXPR_SELECTOR)
	{
		read_selector(analysis, operand(condition, 0));
		return true;
	}

	if (!is_predictable(analysis, condition))
		return false;
	if (collect_choice(&choice, condition))
		analysis->choices = lappend(analysis->choices, choice);
	return true;
}

static List *
properties_in(const List *choices)
{
	List *properties = NIL;

	for (int i = 0; i < list_length(choices); i++)
	{
		const List *choice = list_nth(choices, i);

		for (int j = 0; j < list_length(choice); j++)
			properties = lappend(properties, &((Equality *) list_nth(choice, j))->property);
	}
	return properties;
}

/*
 * Works out what a message needs in order to match a rule or to fail on it, for the index.  This
 * relies on the order of evaluation: the correlation, which cannot fail, then the filter, then the
 * body filter.
 */
Requirements
sbmsg_rule_requirements(const Rule *rule)
{
	Requirements requirements = {0};
	Analysis filter = {0};
	bool is_wholly_predictable = rule->filter == NULL || read_conjuncts(&filter, rule->filter);

	for (int i = 0; i < rule->correlation_length; i++)
		requirements.choices = lappend(requirements.choices, list_make1(&rule->correlation[i]));

	/*
	 * To a selector a null, or a name in another letter case, is UNKNOWN.  The index cannot tell
	 * that from FALSE, so it would pass over a rule that goes on to fail.
	 */
	if (is_wholly_predictable)
		filter.choices = list_concat(filter.choices, filter.selector_choices);
	if (filter.choices != NIL)
	{
		requirements.choices = list_concat(requirements.choices, filter.choices);
		requirements.expectations = filter.expectations;
		if (!is_wholly_predictable)
			requirements.needed = properties_in(filter.choices);
	}
	return requirements;
}
