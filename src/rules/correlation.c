/*
 * correlation.c
 *		Correlation filters: fields and properties that must equal given values.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "rules/correlation.h"
#include "rules/json.h"
#include "rules/properties.h"

#define PROPERTIES_KEY "properties"

static bool
key_is(const JsonbValue *key, const char *name)
{
	return key->val.string.len == (int) strlen(name) &&
		   memcmp(key->val.string.val, name, key->val.string.len) == 0;
}

/*
 * Returns a copy of the object under "properties", or NULL if there is none or the correlation is
 * NULL.  Raises an error if either has the wrong shape.
 */
Jsonb *
sbmsg_correlation_properties(Jsonb *correlation)
{
	JsonbValue key = json_string(PROPERTIES_KEY, sizeof(PROPERTIES_KEY) - 1);
	JsonbValue member;
	Jsonb *properties;

	if (correlation != NULL && !JB_ROOT_IS_OBJECT(correlation))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("correlation must be a JSON object"),
				 errhint("Write it as {\"subject\": \"placed\", \"properties\": {\"region\": \"north\"}}.")));
	if (!sbmsg_json_find_member(correlation, &key, &member))
		return NULL;

	properties = JsonbValueToJsonb(&member);
	sbmsg_check_flat_object(properties, "the correlation's properties");
	return properties;
}

/*
 * Refuses a new rule's correlation if it is past the limits.  Each of its properties is searched
 * for among those of every candidate message, hence the limit on their number.  Nothing is copied,
 * so a huge one is refused at once.  Other mistakes are left to sbmsg_correlation_compile().
 */
void
sbmsg_correlation_check_limits(Jsonb *correlation)
{
	JsonbValue key = json_string(PROPERTIES_KEY, sizeof(PROPERTIES_KEY) - 1);
	JsonbValue properties;

	if (!JB_ROOT_IS_OBJECT(correlation))
		return;
	if (sbmsg_json_find_member(correlation, &key, &properties) && properties.type == jbvBinary &&
		JsonContainerSize(properties.val.binary.data) > MAX_CORRELATION_PROPERTIES)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("correlation has more than %d properties", MAX_CORRELATION_PROPERTIES),
				 errhint("A message must have all of them to match. For alternatives, use several rules or a filter with IN.")));
	if (VARSIZE(correlation) > MAX_ALL_PROPERTIES_BYTES)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("correlation is larger than %d bytes", MAX_ALL_PROPERTIES_BYTES),
				 errhint("Match on shorter values, such as hashes of these.")));
	sbmsg_check_numbers(sbmsg_correlation_properties(correlation), "correlation",
						ERRCODE_INVALID_PARAMETER_VALUE);
}

static TextField
field_named(const JsonbValue *key)
{
	for (int field = 0; field < NUM_TEXT_FIELDS; field++)
	{
		if (key_is(key, sbmsg_text_field_names[field]))
			return field;
	}
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("correlation has an unknown key \"%s\"", sbmsg_json_excerpt(key)),
			 errhint("The keys are message_id, correlation_id, session_id, subject, content_type, to_address, reply_to, "
					 "reply_to_session_id and partition_key. User properties go in an object under \"properties\".")));
}

static Equality
field_equality(const JsonbValue *key, const JsonbValue *json)
{
	TextField field = field_named(key);

	if (json->type != jbvString)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("%s in correlation must be a string", sbmsg_text_field_names[field]),
				 errhint("Put the value in quotes, or leave the key out to match any.")));
	return (Equality){.property.source = (Source) field,
					  .value = sbmsg_value_copy(sbmsg_checked_value(key, json, NULL))};
}

static Equality
property_equality(const JsonbValue *name, const JsonbValue *json, Jsonb *types)
{
	int length = name->val.string.len;
	const PropertyType *type = NULL;
	JsonbValue type_name;

	if (json->type == jbvNull)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("property \"%s\" in correlation cannot be null", sbmsg_json_excerpt(name)),
				 errhint("Use a filter with IS NULL.")));
	if (sbmsg_json_find_member(types, name, &type_name))
		type = sbmsg_checked_type(name, &type_name);

	return (Equality){
		.property = {SOURCE_USER, sbmsg_name_make(pnstrdup(name->val.string.val, length), length)},
		.value = sbmsg_value_copy(sbmsg_checked_value(name, json, type))};
}

/*
 * Gives a rule the equalities of a correlation, with copies of their values, or raises an error
 * that says what is wrong with it.  The types may be NULL.
 */
void
sbmsg_correlation_compile(Rule *rule, Jsonb *correlation, Jsonb *types)
{
	Jsonb *properties = sbmsg_correlation_properties(correlation);
	Size count = JB_ROOT_COUNT(correlation);
	JsonbIterator *members;
	JsonbValue key;
	JsonbValue json;

	if (properties != NULL)
		count = count - 1 + JB_ROOT_COUNT(properties);
	if (count == 0)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("correlation has no conditions"),
				 errhint("Name a field or a property, or leave the correlation out to match every message.")));
	rule->correlation = palloc(sizeof(Equality) * count);

	members = sbmsg_json_members(correlation);
	while (sbmsg_json_next_member(&members, &key, &json))
	{
		if (!key_is(&key, PROPERTIES_KEY))
			rule->correlation[rule->correlation_length++] = field_equality(&key, &json);
	}

	members = sbmsg_json_members(properties);
	while (sbmsg_json_next_member(&members, &key, &json))
	{
		CHECK_FOR_INTERRUPTS();
		rule->correlation[rule->correlation_length++] = property_equality(&key, &json, types);
	}

	if (properties != NULL)
		pfree(properties);
}

/*
 * Does the message meet all of the rule's equalities, if it has any?  This cannot fail: unlike in a
 * SQL filter, a value of another type is merely unequal.
 */
bool
sbmsg_correlation_matches(const Rule *rule, RuleInput *input)
{
	for (int i = 0; i < rule->correlation_length; i++)
	{
		const Equality *equality = &rule->correlation[i];
		Value value = sbmsg_reference_value(input, &equality->property);

		if (kind_family(value.kind) != kind_family(equality->value.kind) ||
			sbmsg_value_compare(value, equality->value) != ORDER_EQUAL)
			return false;
	}
	return true;
}
