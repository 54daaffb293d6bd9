/*
 * rule_write.c
 *		From a row of sb.rules to Azure's description of the rule.
 *
 * A rule that the description cannot express is shown with a SQL filter that
 * does not parse.  Putting it back is then refused, instead of changing which
 * messages it selects.
 */
#include "admin/duration.h"
#include "admin/rule.h"

#define XML_SCHEMA "http://www.w3.org/2001/XMLSchema"

#define MAX_EXACT_DOUBLE (INT64_C(1) << 53)

typedef struct Writing
{
	Row row;
	bool is_for_javascript;
	bool is_faithful; /* nothing has been left out or changed so far */
} Writing;

static bool
is_one_of(const char *word, const char *a, const char *b)
{
	return strcmp(word, a) == 0 || strcmp(word, b) == 0;
}

static void
add_text(Writing *writing, xmlNode *parent, const char *name, const char *text)
{
	writing->is_faithful &= atom_can_hold(text);
	atom_add(parent, name, text);
}

static xmlNode *
add_typed(xmlNode *parent, const char *name, const char *type)
{
	xmlNode *element = atom_add(parent, name, NULL);

	atom_set(element, "i:type", type);
	return element;
}

/* Rules compare numbers by value, so a narrower type will do. */
static const char *
integer_type(const Writing *writing, const char *type, const char *text)
{
	gint64 number;
	bool is_small;

	if (!g_ascii_string_to_signed(text, 10, G_MININT64, G_MAXINT64, &number, NULL))
		return NULL;
	is_small = number >= G_MININT32 && number <= G_MAXINT32;
	if (!writing->is_for_javascript)
		return is_small && !is_one_of(type, "long", "int64") ? "int" : "long";
	if (is_small)
		return "int";
	return number >= -MAX_EXACT_DOUBLE && number <= MAX_EXACT_DOUBLE ? "double" : NULL;
}

/*
 * A time that was given without a zone is shown without one, but JavaScript would read that as
 * local.
 */
static char *
time_in_utc(const char *text, bool needs_zone)
{
	g_autofree char *full = g_strconcat(text, strchr(text, ':') ? NULL : "T00:00:00", NULL);
	g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
	g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(full, utc);
	g_autoptr(GDateTime) universal = time ? g_date_time_to_utc(time) : NULL;
	g_autofree char *shown = universal ? g_date_time_format_iso8601(universal) : NULL;
	bool has_zone = needs_zone || strpbrk(strchr(full, ':'), "Zz+-") != NULL;

	/* GLib keeps six places, and .NET has seven.  No zone changes them, so they are copied. */
	const char *fraction = strchr(full, '.');
	int length = fraction ? 1 + (int) strspn(fraction + 1, "0123456789") : 0;

	if (shown == NULL)
		return NULL;
	shown[strcspn(shown, ".Z")] = '\0';
	return g_strdup_printf("%s%.*s%s", shown, length, fraction ? fraction : "",
						   has_zone ? "Z" : "");
}

/* Gives the value's type in XML Schema, or NULL if it has none.  It may respell the text. */
static const char *
schema_type(const Writing *writing, const char *type, char **text)
{
	g_autofree char *stored = g_strdup(*text);
	int64_t duration;

	if (strcmp(type, "string") == 0 || is_one_of(type, "uri", "char"))
		return "string";
	if (strcmp(type, "boolean") == 0)
		return "boolean";
	if (is_one_of(type, "double", "float") ||
		(strcmp(type, "number") == 0 && strchr(stored, '.') != NULL))
		return "double";
	if (strcmp(type, "timestamp") == 0)
	{
		g_free(*text);
		*text = time_in_utc(stored, writing->is_for_javascript);
		return *text ? "dateTime" : NULL;
	}

	/* XML Schema has no weeks. */
	if (strcmp(type, "duration") == 0)
		return !writing->is_for_javascript && duration_parse(stored, &duration) &&
					   strchr(stored, 'W') == NULL
				   ? "duration"
				   : NULL;
	return is_one_of(type, "uuid", "binary") ? NULL : integer_type(writing, type, stored);
}

static const char *
part_of(json_object *value, size_t index)
{
	return json_object_get_string(json_object_array_get_idx(value, index));
}

/* The list is added with its first pair. */
static void
add_pair(Writing *writing, xmlNode *parent, const char *list_name, json_object *value)
{
	g_autofree char *text = g_strdup(part_of(value, 2));
	const char *type = text ? schema_type(writing, part_of(value, 1), &text) : NULL;
	g_autofree char *prefixed_type = NULL;
	xmlNode *list = xml_child(parent, list_name);
	xmlNode *pair;

	if (type == NULL)
	{
		writing->is_faithful = false;
		return;
	}
	pair =
		atom_add(list ? list : atom_add(parent, list_name, NULL), "KeyValueOfstringanyType", NULL);
	add_text(writing, pair, "Key", part_of(value, 0));
	add_text(writing, pair, "Value", text);

	/* The JavaScript SDK skips exactly five characters. */
	prefixed_type = g_strconcat("d6p1:", type, NULL);
	atom_set(pair->last, "i:type", prefixed_type);
	atom_set(pair->last, "xmlns:d6p1", XML_SCHEMA);
}

static json_object *
json_column(const Writing *writing, int column)
{
	return json_tokener_parse(row_is_null(writing->row, column) ? "[]"
																: row_jsonb(writing->row, column));
}

/* It may say yes wrongly, which only shows a parameter where it is not needed. */
static bool
mentions(const char *expression, const char *parameter)
{
	size_t length = strlen(parameter);

	for (const char *at = expression; (at = strchr(at, '@')) != NULL; at++)
	{
		if (!g_str_is_ascii(parameter) ||
			(g_ascii_strncasecmp(at, parameter, length) == 0 && !g_ascii_isalnum(at[length])))
			return true;
	}
	return false;
}

/* A parameter goes with each expression that uses it, and with the filter if neither does. */
static void
add_expression(Writing *writing, xmlNode *element, int column, int other_column)
{
	const char *expression = row_text(writing->row, column);
	const char *other = row_text(writing->row, other_column);
	g_autoptr(json_object) parameters = json_column(writing, RULE_PARAMETERS);

	add_text(writing, element, "SqlExpression", expression);
	atom_add(element, "CompatibilityLevel", "20");
	for (size_t i = 0; i < json_object_array_length(parameters); i++)
	{
		json_object *parameter = json_object_array_get_idx(parameters, i);
		const char *key = part_of(parameter, 0);
		g_autofree char *name = g_strconcat(key[0] == '@' ? "" : "@", key, NULL);

		if (other == NULL || mentions(expression, name) ||
			(column == RULE_FILTER && !mentions(other, name)))
			add_pair(writing, element, "Parameters", parameter);
	}
}

static void
add_correlation(Writing *writing, xmlNode *filter)
{
	g_autoptr(json_object) correlation = json_column(writing, RULE_CORRELATION);
	g_autoptr(json_object) properties = json_column(writing, RULE_PROPERTIES);

	for (const CorrelationField *field = correlation_fields; field->key != NULL; field++)
	{
		const char *text = json_object_get_string(json_object_object_get(correlation, field->key));

		if (text != NULL)
			add_text(writing, filter, field->element, text);
	}
	for (size_t i = 0; i < json_object_array_length(properties); i++)
		add_pair(writing, filter, "Properties", json_object_array_get_idx(properties, i));
	writing->is_faithful &= json_object_object_get(correlation, "partition_key") == NULL;
}

static xmlNode *
add_filter(Writing *writing, xmlNode *description)
{
	const char *expression = row_text(writing->row, RULE_FILTER);
	xmlNode *filter;

	writing->is_faithful &= row_is_null(writing->row, RULE_BODY_FILTER);
	if (!row_is_null(writing->row, RULE_CORRELATION))
	{
		filter = add_typed(description, "Filter", "CorrelationFilter");
		add_correlation(writing, filter);
		writing->is_faithful &= expression == NULL;
	}
	else if (expression == NULL)
	{
		filter = add_typed(description, "Filter", "TrueFilter");
		atom_add(filter, "SqlExpression", TRUE_FILTER);
	}
	else
	{
		filter = add_typed(description, "Filter",
						   strcmp(expression, FALSE_FILTER) == 0 ? "FalseFilter" : "SqlFilter");
		add_expression(writing, filter, RULE_FILTER, RULE_ACTION);
	}
	return filter;
}

static void
append_condition(GString *text, const char *before, const char *condition, const char *after)
{
	if (condition != NULL)
		g_string_append_printf(text, "%s%s%s%s", text->len > 0 ? " AND " : "", before, condition,
							   after);
}

static xmlNode *
add_stand_in(xmlNode *description, Row row)
{
	xmlNode *filter = add_typed(description, "Filter", "SqlFilter");
	g_autoptr(GString) text = g_string_new(NULL);

	append_condition(text, "CORRELATION ", row_jsonb(row, RULE_CORRELATION), "");
	append_condition(text, "(", row_text(row, RULE_FILTER), ")");
	append_condition(text, "BODY ", row_text(row, RULE_BODY_FILTER), "");
	atom_add(filter, "SqlExpression", g_string_prepend(text, "/* see sb.rules */ ")->str);
	return filter;
}

void
rule_write(xmlNode *description, Row row, bool is_for_javascript)
{
	Writing writing = {row, is_for_javascript, true};
	xmlNode *filter = add_filter(&writing, description);

	if (row_is_null(row, RULE_ACTION))
		add_typed(description, "Action", "EmptyRuleAction");
	else
		add_expression(&writing, add_typed(description, "Action", "SqlRuleAction"), RULE_ACTION,
					   RULE_FILTER);
	if (!writing.is_faithful)
		xmlFreeNode(xmlReplaceNode(filter, add_stand_in(description, row)));
	atom_add(description, "Name", row_text(row, RULE_NAME));
}
