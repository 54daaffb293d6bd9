/*
 * rule.c
 *		Compiling a rule, and matching it with a message.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "compat.h"
#include "rules/body_filter.h"
#include "rules/correlation.h"
#include "rules/evaluate.h"
#include "rules/json.h"
#include "rules/parser.h"
#include "rules/properties.h"
#include "rules/rule.h"

static JsonbValue
without_at_sign(JsonbValue name)
{
	if (name.val.string.len > 0 && name.val.string.val[0] == '@')
		return json_string(name.val.string.val + 1, name.val.string.len - 1);
	return name;
}

/* A parameter's name may be written with or without its @, wherever it is a key. */
static bool
find_parameter_member(Jsonb *object, const JsonbValue *name, JsonbValue *member)
{
	JsonbValue other = without_at_sign(*name);

	if (sbmsg_json_find_member(object, name, member))
		return true;
	if (object != NULL && other.val.string.len == name->val.string.len)
		other = json_string(psprintf("@%.*s", name->val.string.len, name->val.string.val),
							name->val.string.len + 1);
	return sbmsg_json_find_member(object, &other, member);
}

static void
check_types_are_used(const RuleDefinition *definition)
{
	Jsonb *properties = sbmsg_correlation_properties(definition->correlation);
	JsonbIterator *members = sbmsg_json_members(definition->property_types);
	JsonbValue name;
	JsonbValue type_name;
	JsonbValue json;

	while (sbmsg_json_next_member(&members, &name, &type_name))
	{
		CHECK_FOR_INTERRUPTS();
		sbmsg_checked_type(&name, &type_name);
		if (!sbmsg_json_find_member(properties, &name, &json) &&
			!find_parameter_member(definition->parameters, &name, &json))
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					 errmsg("property_types names \"%s\", which is neither a parameter nor a property of the correlation",
							sbmsg_json_excerpt(&name)),
					 errhint("Spell the name the same way in both, letter case included.")));
	}
	if (properties != NULL)
		pfree(properties);
}

/* The parameters and the property types are known to be flat objects, or NULL. */
static void
check_limits(const RuleDefinition *definition)
{
	Content content = {.properties.values = definition->parameters};
	LimitBreach breach;
	Size bytes;

	if (!sbmsg_content_within_limits(&content, &bytes, &breach))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("parameters are too large"),
				 errhint("One may take %d bytes, and all together %d.", MAX_PROPERTY_BYTES, MAX_ALL_PROPERTIES_BYTES)));
	sbmsg_check_numbers(definition->parameters, "parameters", ERRCODE_INVALID_PARAMETER_VALUE);
	if (definition->correlation != NULL)
		sbmsg_correlation_check_limits(definition->correlation);
	if (definition->body_filter != NULL)
		sbmsg_body_filter_check_limits(definition->body_filter);
}

static PropertySet *
compile_parameters(Jsonb *parameters, Jsonb *types)
{
	PropertySet *set = sbmsg_property_set_decode((Properties){0});
	JsonbIterator *members;
	JsonbValue key;
	JsonbValue json;

	members = sbmsg_json_members(DatumGetJsonbPCopy(JsonbPGetDatum(parameters)));
	while (sbmsg_json_next_member(&members, &key, &json))
	{
		JsonbValue name = without_at_sign(key);
		Property *parameter =
			sbmsg_property_add(set, sbmsg_name_make(name.val.string.val, name.val.string.len));
		JsonbValue type_name;

		if (find_parameter_member(types, &key, &type_name))
			parameter->type = sbmsg_checked_type(&key, &type_name);
		parameter->value = sbmsg_checked_value(&key, &json, parameter->type);
		parameter->is_decoded = true;
	}
	return set;
}

static RuleOutcome
evaluate_filter(const Rule *rule, RuleInput *input, char **error)
{
	Evaluation evaluation = {.input = input};
	Truth truth = sbmsg_evaluate_condition(&evaluation, rule->filter);

	*error = evaluation.error;
	if (evaluation.error != NULL)
		return RULE_ERROR;
	return truth == TRUTH_TRUE ? RULE_MATCH : RULE_NO_MATCH;
}

/* What a filter computes is freed at once, or thousands of rules would add up. */
static RuleOutcome
match_filter(const Rule *rule, RuleInput *input, char **error)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch;
	RuleOutcome outcome;

	if (!rule->filter_computes)
		return evaluate_filter(rule, input, error);

	sbmsg_input_properties(input); /* must outlast the scratch context */
	scratch = AllocSetContextCreate(caller, "sbmsg filter", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(scratch);
	outcome = evaluate_filter(rule, input, error);
	MemoryContextSwitchTo(caller);
	if (outcome == RULE_ERROR)
		*error = pstrdup(*error);
	MemoryContextDelete(scratch);
	return outcome;
}

/* A filter such as 1=1 or 1=0 is decided now, unless it fails. */
static void
fold_constant_filter(Rule *rule)
{
	Content nothing = {0};
	RuleInput input = {.content = &nothing};
	char *error;
	RuleOutcome outcome = match_filter(rule, &input, &error);

	rule->matches_none = outcome == RULE_NO_MATCH;
	if (outcome != RULE_ERROR)
		rule->filter = NULL;
}

/*
 * Compiles a rule into the current memory context; the result does not point into the definition.
 * Raises an error that says what is wrong with a new rule.  A stored one always compiles.
 */
Rule *
sbmsg_rule_compile(const RuleDefinition *definition)
{
	Rule *rule = palloc0(sizeof(Rule));
	PropertySet *parameters = NULL;
	Parser parser;

	rule->name = pstrdup(definition->name);
	sbmsg_check_flat_object(definition->parameters, "parameters");
	sbmsg_check_flat_object(definition->property_types, "property_types");
	if (!definition->is_stored)
		check_limits(definition);
	if (definition->property_types != NULL)
		check_types_are_used(definition);
	if (definition->parameters != NULL)
		parameters = compile_parameters(definition->parameters, definition->property_types);

	if (definition->correlation != NULL)
		sbmsg_correlation_compile(rule, definition->correlation, definition->property_types);
	if (definition->filter != NULL)
	{
		sbmsg_parse_filter(&parser, definition, parameters);
		rule->filter = parser.filter;
		rule->filter_computes = parser.computes;
		if (!parser.varies)
			fold_constant_filter(rule);
	}
	if (definition->body_filter != NULL)
		rule->body_filter = sbmsg_body_filter_compile(definition->body_filter);
	if (definition->action != NULL)
	{
		sbmsg_parse_action(&parser, definition, parameters);
		rule->action = parser.action;
	}
	return rule;
}

/* Returns the rule's name, which lasts as long as the rule. */
const char *
sbmsg_rule_name(const Rule *rule)
{
	return rule->name;
}

/* Is the rule known to match every message, having no condition or only a constant one? */
bool
sbmsg_rule_matches_all(const Rule *rule)
{
	return !rule->matches_none && rule->correlation == NULL && rule->filter == NULL &&
		   rule->body_filter == NULL;
}

/* Does the rule look at the body to decide whether a message matches? */
bool
sbmsg_rule_reads_body(const Rule *rule)
{
	return rule->body_filter != NULL;
}

/* Does the rule's action set sys.ScheduledEnqueueTimeUtc? */
bool
sbmsg_rule_sets_schedule(const Rule *rule)
{
	ListCell *cell;

	foreach(cell, rule->action)
	{
		if (operand(lfirst(cell), 0)->property.source == SOURCE_SCHEDULED_AT)
			return true;
	}
	return false;
}

/* Has the rule an action, for sbmsg_rule_apply() to run on the messages that match? */
bool
sbmsg_rule_has_action(const Rule *rule)
{
	return rule->action != NIL;
}

/*
 * Tests a message against all of a rule's conditions.  A failure on this message raises no error:
 * the result is RULE_ERROR, and *error says why.
 */
RuleOutcome
sbmsg_rule_match(const Rule *rule, RuleInput *input, char **error)
{
	RuleOutcome outcome = RULE_MATCH;

	CHECK_FOR_INTERRUPTS();
	if (rule->matches_none || !sbmsg_correlation_matches(rule, input))
		return RULE_NO_MATCH;
	if (rule->filter != NULL)
		outcome = match_filter(rule, input, error);
	if (outcome == RULE_MATCH && rule->body_filter != NULL)
		outcome = sbmsg_body_filter_match(rule->body_filter, input, error);
	return outcome;
}
