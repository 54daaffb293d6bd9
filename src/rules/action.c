/*
 * action.c
 *		Running a rule's SET and REMOVE statements on a copy of a message.
 */
#include "postgres.h"

#include <math.h>

#include "utils/builtins.h"
#include "utils/memutils.h"

#include "compat.h"
#include "rules/evaluate.h"
#include "rules/json.h"
#include "rules/properties.h"
#include "rules/rule.h"
#include "rules/spelling.h"

#define RULE_NAME_PROPERTY "RuleName"

static char *
name_of(const Reference *property)
{
	return sbmsg_excerpt(property->name.spelling, property->name.length);
}

/* Rounds as a cast to bigint does.  Past 64 bits the result is a decimal. */
static bool
round_to_integer(Value number, Value *result)
{
	int64 whole;

	if (number.kind == VALUE_DOUBLE)
		number.real = rint(number.real);
	else if (number.kind == VALUE_DECIMAL)
	{
		Datum rounded =
			DirectFunctionCall2(numeric_round, NumericGetDatum(number.decimal), Int32GetDatum(0));

		number.decimal = DatumGetNumeric(rounded);
	}

	if (sbmsg_number_as_integer(number, &whole))
	{
		*result = integer_value(VALUE_INTEGER, whole);
		return true;
	}
	return sbmsg_value_parse(sbmsg_value_print(number), VALUE_DECIMAL, result);
}

static bool
convert(Value value, ValueKind kind, Value *result)
{
	if (value.kind == kind)
		*result = value;
	else if (kind == VALUE_STRING)
		*result = sbmsg_value_print(value);
	else if (value.kind == VALUE_STRING)
		return sbmsg_value_parse(value, kind, result);
	else if (!kind_is_number(value.kind) || !kind_is_number(kind))
		return false;
	else if (kind == VALUE_DOUBLE)
		*result = double_value(sbmsg_number_as_double(value));
	else if (kind == VALUE_DECIMAL)
		return sbmsg_value_parse(sbmsg_value_print(value), VALUE_DECIMAL, result);
	else
		return round_to_integer(value, result);
	return true;
}

/* Converts *value to a target's kind, and to its declared type if it has one. */
static bool
convert_for(Evaluation *evaluation, const Reference *target, ValueKind kind,
			const PropertyType *type, Value *value)
{
	Value converted;

	if (convert(*value, kind, &converted) &&
		(type != NULL ? sbmsg_value_fits(converted, type) : converted.kind == kind))
	{
		*value = converted;
		return true;
	}
	sbmsg_fail(evaluation, "cannot convert %s value to %s for property \"%s\"",
			   sbmsg_kind_name(value->kind), type != NULL ? type->name : sbmsg_kind_name(kind),
			   name_of(target));
	return false;
}

/* A property or a parameter that is copied whole keeps its declared type. */
static const PropertyType *
declared_type(Evaluation *evaluation, const Expression *expression)
{
	const Property *property;

	if (expression->kind == EXPR_CONSTANT)
		return expression->declared_type;
	if (expression->kind != EXPR_PROPERTY && expression->kind != EXPR_PROPERTY_NAMED)
		return NULL;
	property = sbmsg_find_user_property(evaluation, expression);
	return property != NULL ? property->type : NULL;
}

static void
set_user_property(Evaluation *evaluation, const Reference *target, const Expression *expression,
				  Value value)
{
	PropertySet *properties = evaluation->input->properties;
	const PropertyType *source_type = declared_type(evaluation, expression);
	Property *property = sbmsg_property_find(properties, &target->name);
	ValueKind kind;

	if (property == NULL)
		property = sbmsg_property_add(properties, target->name);

	kind = property->type != NULL ? property->type->kind
								  : sbmsg_property_value(properties, property).kind;
	if (kind_is_null_or_unknown(value.kind))
		sbmsg_property_assign(property, null_value(), NULL);
	else if (kind == VALUE_NULL)
		sbmsg_property_assign(property, value, source_type);
	else if (convert_for(evaluation, target, kind, property->type, &value))
		sbmsg_property_assign(property, value, property->type);
}

static void
set_time_to_live(Evaluation *evaluation, const Reference *target, Value value)
{
	if (!convert_for(evaluation, target, VALUE_DURATION, NULL, &value))
		return;
	if (value.integer <= 0)
		sbmsg_fail(evaluation, "sys.TimeToLive must be positive");
	else
		evaluation->input->ttl = value.integer < LONGEST_TTL ? value.integer : 0;
}

static void
set_schedule(Evaluation *evaluation, const Reference *target, Value value)
{
	if (!convert_for(evaluation, target, VALUE_TIMESTAMP, NULL, &value))
		return;
	if (value.integer > evaluation->input->enqueued_at + MAX_DURATION)
		sbmsg_fail(evaluation, "sys.ScheduledEnqueueTimeUtc must be at most %d years ahead",
				   MAX_DURATION_YEARS);
	else
		evaluation->input->scheduled_at = value.integer > EARLIEST_TIME ? value.integer : NEVER;
}

static void
set_field(Content *content, TextField field, Value value)
{
	value = sbmsg_value_print(value);

	/* An empty id is no id, and every message must have one. */
	if (field == FIELD_MESSAGE_ID && value.length == 0)
		return;
	content->fields[field] = cstring_to_text_with_len(value.bytes, value.length);

	/* Service Bus keeps a session in one partition. */
	if (field == FIELD_SESSION_ID)
		content->fields[FIELD_PARTITION_KEY] = content->fields[field];
}

/* As in Service Bus, null is stored in a user property, but leaves a system property as it is. */
static void
run_set(Evaluation *evaluation, Content *content, const Reference *target,
		const Expression *expression)
{
	Value value;

	if (!source_is_settable(target->source))
	{
		sbmsg_fail(evaluation, "cannot set system property \"%s\"", name_of(target));
		return;
	}

	value = sbmsg_evaluate_value(evaluation, expression);
	if (evaluation->error != NULL || !sbmsg_spend_on(evaluation, value))
		return;

	if (target->source == SOURCE_USER)
		set_user_property(evaluation, target, expression, value);
	else if (kind_is_null_or_unknown(value.kind))
		return;
	else if (target->source == SOURCE_TIME_TO_LIVE)
		set_time_to_live(evaluation, target, value);
	else if (target->source == SOURCE_SCHEDULED_AT)
		set_schedule(evaluation, target, value);
	else
		set_field(content, (TextField) target->source, value);
}

static void
run_statement(Evaluation *evaluation, Content *content, const Expression *statement)
{
	const Reference *target = &operand(statement, 0)->property;

	if (!sbmsg_check_reference(evaluation, target))
		return;
	if (statement->kind == EXPR_SET)
		run_set(evaluation, content, target, operand(statement, 1));
	else if (target->source == SOURCE_USER)
		sbmsg_property_remove(evaluation->input->properties, &target->name);
	else
		sbmsg_fail(evaluation, "cannot remove system property \"%s\"", name_of(target));
}

static void
set_rule_name(PropertySet *properties, const char *rule_name)
{
	PropertyName name = sbmsg_name_make(RULE_NAME_PROPERTY, sizeof(RULE_NAME_PROPERTY) - 1);

	sbmsg_property_remove(properties, &name);
	sbmsg_property_assign(sbmsg_property_add(properties, name), string_value(rule_name), NULL);
}

/* Brings what the action made into the current memory context. */
static void
keep_changes(Content *changed, const Content *original, const PropertySet *properties)
{
	changed->properties = sbmsg_property_set_encode(properties);
	for (int field = 0; field < NUM_TEXT_FIELDS; field++)
	{
		if (changed->fields[field] != original->fields[field])
			changed->fields[field] = DatumGetTextPCopy(PointerGetDatum(changed->fields[field]));
	}
}

/*
 * Runs the action of a rule that has one, on a copy of the message.  Returns true and fills
 * *output, in the current memory context.  Returns false and sets *error if the action fails on
 * this message, or would take it past a limit.
 */
bool
sbmsg_rule_apply(const Rule *rule, RuleInput *input, RuleOutput *output, char **error)
{
	const PropertySet *original = sbmsg_input_properties(input);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "sbmsg action", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Content content = *input->content;
	RuleInput copy = *input;
	Evaluation evaluation = {.input = &copy};
	LimitBreach breach;
	Size bytes;

	copy.content = &content;
	copy.properties = sbmsg_property_set_copy(original);
	set_rule_name(copy.properties, rule->name);
	for (int i = 0; i < list_length(rule->action) && evaluation.error == NULL; i++)
		run_statement(&evaluation, &content, list_nth(rule->action, i));
	MemoryContextSwitchTo(caller);

	if (evaluation.error != NULL)
		*error = pstrdup(evaluation.error);
	else
	{
		keep_changes(&content, input->content, copy.properties);
		*error = sbmsg_content_within_limits(&content, &bytes, &breach) ? NULL : breach.message;
	}
	MemoryContextDelete(scratch);

	if (*error != NULL)
		return false;
	*output = (RuleOutput){content, copy.ttl, copy.scheduled_at};
	return true;
}
