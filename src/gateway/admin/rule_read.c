/*
 * rule_read.c
 *		From Azure's description of a rule to the arguments of sb.create_rule().
 */
#include <math.h>

#include "admin/duration.h"
#include "admin/rule.h"

/* Azure's limit, in characters.  SQL takes more. */
#define MAX_EXPRESSION_LENGTH 1024

const CorrelationField correlation_fields[] = {
	{"CorrelationId", "correlation_id"},
	{"MessageId", "message_id"},
	{"To", "to_address"},
	{"ReplyTo", "reply_to"},
	{"Label", "subject"},
	{"SessionId", "session_id"},
	{"ReplyToSessionId", "reply_to_session_id"},
	{"ContentType", "content_type"},
	{NULL, NULL},
};

/* Each gives NULL if the text is no such value.  The database checks ranges and times. */

static json_object *
read_boolean(const char *text)
{
	const char *word = xml_boolean(text);

	return word ? json_object_new_boolean(word[0] == 't') : NULL;
}

static json_object *
read_integer(const char *text)
{
	gint64 number;

	return g_ascii_string_to_signed(text, 10, G_MININT64, G_MAXINT64, &number, NULL)
			   ? json_object_new_int64(number)
			   : NULL;
}

static json_object *
read_double(const char *text)
{
	char digits[G_ASCII_DTOSTR_BUF_SIZE];
	char *end;
	double number = g_ascii_strtod(text, &end);

	if (end == text || *end != '\0')
		return NULL;
	if (isnan(number))
		return json_object_new_string("NaN");
	if (isinf(number))
		return json_object_new_string(number > 0 ? "Infinity" : "-Infinity");

	/* With all 17 digits, sb.rules would show 0.1 as 0.10000000000000001. */
	if (g_ascii_strtod(g_ascii_formatd(digits, sizeof(digits), "%.15g", number), NULL) != number)
		g_ascii_dtostr(digits, sizeof(digits), number);
	return json_object_new_double_s(number, digits);
}

static json_object *
read_duration(const char *text)
{
	int64_t duration;
	g_autofree char *plain = duration_parse(text, &duration) ? duration_text(duration) : NULL;

	return plain ? json_object_new_string(plain) : NULL;
}

typedef struct ValueType
{
	const char *xml_name;
	const char *name; /* for property_types; NULL if the JSON says it all */
	json_object *(*read)(const char *text);
} ValueType;

static const ValueType value_types[] = {
	{"string", NULL, json_object_new_string},
	{"boolean", NULL, read_boolean},
	{"int", "int", read_integer},
	{"long", "long", read_integer},
	{"double", "double", read_double},
	{"dateTime", "timestamp", json_object_new_string},
	{"duration", "duration", read_duration},
};

typedef struct Reading
{
	json_object *rule;
	GHashTable *types; /* of the values so far, by their names without an @ */
	Failure *failure;
} Reading;

static const ValueType *
type_of(const xmlNode *value)
{
	g_autofree char *name = xml_type(value);

	for (size_t i = 0; i < G_N_ELEMENTS(value_types); i++)
	{
		if (g_strcmp0(name, value_types[i].xml_name) == 0)
			return &value_types[i];
	}
	return NULL;
}

/* Finds an object within another, or adds it. */
static json_object *
member(json_object *parent, const char *key)
{
	if (json_object_object_get(parent, key) == NULL)
		json_object_object_add(parent, key, json_object_new_object());
	return json_object_object_get(parent, key);
}

/* In Azure, a filter and an action each have their own values.  Here they share the names. */
static bool
read_pair(Reading *reading, xmlNode *pair, json_object *values)
{
	g_autofree char *key = xml_text(xml_child(pair, "Key"));
	g_autofree char *text = xml_text(xml_child(pair, "Value"));
	const ValueType *type = type_of(xml_child(pair, "Value"));
	g_autoptr(json_object) value = NULL;
	const char *bare_key;
	const ValueType *earlier_type;
	json_object *earlier;

	if (key == NULL || text == NULL)
		return failure_set(reading->failure, FAILURE_BAD_ARGUMENT,
						   "a parameter or property of the rule lacks its Key or its Value");
	if (type == NULL)
		return failure_set(
			reading->failure, FAILURE_BAD_ARGUMENT,
			"the type of \"%.100s\" must be string, boolean, int, long, double, dateTime or duration",
			key);
	value = type->read(text);
	if (value == NULL)
		return failure_set(reading->failure, FAILURE_BAD_ARGUMENT,
						   "the value of \"%.100s\" is not a valid %s", key, type->xml_name);

	bare_key = key + (key[0] == '@');
	earlier_type = g_hash_table_lookup(reading->types, bare_key);
	earlier = json_object_object_get(values, key);
	if ((earlier_type != NULL && earlier_type != type) ||
		(earlier != NULL && !json_object_equal(earlier, value)))
		return failure_set(
			reading->failure, FAILURE_BAD_ARGUMENT,
			"the rule gives \"%.100s\" two different values or types: rename one of them", key);

	g_hash_table_insert(reading->types, g_strdup(bare_key), (void *) type);
	json_object_object_add(values, key, json_object_get(value));
	if (type->name != NULL)
		json_object_object_add(member(reading->rule, "property_types"), key,
							   json_object_new_string(type->name));
	return true;
}

static bool
read_pairs(Reading *reading, xmlNode *list, json_object *parent, const char *key)
{
	for (xmlNode *pair = xmlFirstElementChild(list); pair != NULL;
		 pair = xmlNextElementSibling(pair))
	{
		if (!read_pair(reading, pair, member(parent, key)))
			return false;
	}
	return true;
}

static bool
read_expression(Reading *reading, xmlNode *element, const char *key)
{
	g_autofree char *text = xml_text(xml_child(element, "SqlExpression"));

	if (text == NULL)
		return failure_set(reading->failure, FAILURE_BAD_ARGUMENT,
						   "the rule's %s has no SqlExpression", key);
	if (g_utf8_strlen(text, -1) > MAX_EXPRESSION_LENGTH)
		return failure_set(
			reading->failure, FAILURE_BAD_ARGUMENT,
			"the rule's %s is longer than %d characters. sb.create_rule() takes more", key,
			MAX_EXPRESSION_LENGTH);
	json_object_object_add(reading->rule, key, json_object_new_string(text));
	return read_pairs(reading, xml_child(element, "Parameters"), reading->rule, "parameters");
}

static bool
read_correlation(Reading *reading, xmlNode *filter)
{
	json_object *correlation = member(reading->rule, "correlation");

	for (const CorrelationField *field = correlation_fields; field->key != NULL; field++)
	{
		g_autofree char *text = xml_text(xml_child(filter, field->element));

		if (text != NULL)
			json_object_object_add(correlation, field->key, json_object_new_string(text));
	}
	return read_pairs(reading, xml_child(filter, "Properties"), correlation, "properties");
}

static bool
read_filter(Reading *reading, xmlNode *filter)
{
	g_autofree char *type = xml_type(filter);

	if (filter == NULL || g_strcmp0(type, "TrueFilter") == 0)
		return true;
	if (g_strcmp0(type, "SqlFilter") == 0)
		return read_expression(reading, filter, "filter");
	if (g_strcmp0(type, "CorrelationFilter") == 0)
		return read_correlation(reading, filter);
	if (g_strcmp0(type, "FalseFilter") != 0)
		return failure_set(
			reading->failure, FAILURE_BAD_ARGUMENT,
			"the type of a Filter must be SqlFilter, CorrelationFilter, TrueFilter or FalseFilter");
	json_object_object_add(reading->rule, "filter", json_object_new_string(FALSE_FILTER));
	return true;
}

static bool
read_action(Reading *reading, xmlNode *action)
{
	g_autofree char *type = xml_type(action);

	if (action == NULL || g_strcmp0(type, "EmptyRuleAction") == 0)
		return true;
	if (g_strcmp0(type, "SqlRuleAction") == 0)
		return read_expression(reading, action, "action");
	return failure_set(reading->failure, FAILURE_BAD_ARGUMENT,
					   "the type of an Action must be SqlRuleAction or EmptyRuleAction");
}

char *
rule_read(xmlNode *description, Failure *failure)
{
	g_autoptr(json_object) rule = json_object_new_object();
	g_autoptr(GHashTable) types = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	Reading reading = {rule, types, failure};

	if (!read_filter(&reading, xml_child(description, "Filter")) ||
		!read_action(&reading, xml_child(description, "Action")))
		return NULL;
	return g_strdup(json_object_to_json_string(rule));
}
