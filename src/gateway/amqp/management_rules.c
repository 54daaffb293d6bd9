/*
 * management_rules.c
 *		The management operations on a subscription's rules.
 */
#include "amqp/management_fields.h"
#include "amqp/management_operations.h"
#include "base/program.h"
#include "db/array.h"
#include "db/row.h"
#include "sql/statements.h"
#include "wire/properties.h"
#include "wire/writer.h"

/* The filters' descriptors really have one zero fewer. */
#define RULE_DESCRIPTOR UINT64_C(0x13700000004)
#define NO_ACTION_DESCRIPTOR UINT64_C(0x13700000005)
#define SQL_ACTION_DESCRIPTOR UINT64_C(0x13700000006)
#define SQL_FILTER_DESCRIPTOR UINT64_C(0x1370000006)
#define TRUE_FILTER_DESCRIPTOR UINT64_C(0x1370000007)
#define FALSE_FILTER_DESCRIPTOR UINT64_C(0x1370000008)
#define CORRELATION_FILTER_DESCRIPTOR UINT64_C(0x1370000009)

/* The only version that the language has had. */
#define COMPATIBILITY_LEVEL 20

/* Room for the SDKs' page of 100 rules, however large each is. */
#define MAX_PAGE_BYTES (16 * MIB)
#define MAX_PAGE_RULES 10000

/* In the order of a correlation filter's list, and of sql_create_rule and sql_list_rules. */
static const char *const correlation_keys[] = {
	"correlation-id", "message-id",			 "to",			 "reply-to", "label",
	"session-id",	  "reply-to-session-id", "content-type",
};

/* Adds a query whose first two parameters are the subscription and the rule's name. */
static bool
add_rule_query(const Request *request, Job *job, const char *sql, Failure *failure)
{
	g_autofree char *name = NULL;

	if (!field_text(&request->body, "rule-name", REQUIRED, &name, failure))
		return false;
	job_query(job, sql);
	job_text(job, request->entity);
	job_text(job, name);
	return true;
}

/* Adds the text of a SQL filter or action, which may be a null. */
static bool
add_expression(Job *job, const AmqpValue *holder, Failure *failure)
{
	g_autofree char *expression = NULL;

	if (holder->type != AMQP_NULL &&
		!field_text(holder, "expression", REQUIRED, &expression, failure))
		return false;
	job_text(job, expression);
	return true;
}

/* Adds the fields, properties and property types of a correlation filter, which may be a null. */
static bool
add_correlation(Job *job, const AmqpValue *filter, Failure *failure)
{
	g_autoptr(GByteArray) fields = array_new(ELEMENT_TEXT);
	g_autofree char *properties = NULL;
	g_autofree char *types = NULL;
	AmqpValue map;

	for (size_t i = 0; i < G_N_ELEMENTS(correlation_keys); i++)
	{
		g_autofree char *text = NULL;

		if (!field_text(filter, correlation_keys[i], OPTIONAL, &text, failure))
			return false;
		array_add(fields, bytes_of_string(text));
	}
	if (!field_of_type(filter, "properties", AMQP_MAP, OPTIONAL, &map, failure) ||
		!properties_to_json(&map, NULL, &properties, &types, failure))
		return false;

	if (filter->type == AMQP_NULL)
		job_text(job, NULL);
	else
		job_array(job, g_steal_pointer(&fields));
	job_text(job, properties);
	job_text(job, types);
	return true;
}

static bool
prepare_add(const Request *request, Job *job, Failure *failure)
{
	AmqpValue rule;
	AmqpValue sql_filter;
	AmqpValue correlation_filter;
	AmqpValue action;

	if (!field_of_type(&request->body, "rule-description", AMQP_MAP, REQUIRED, &rule, failure) ||
		!field_of_type(&rule, "sql-filter", AMQP_MAP, OPTIONAL, &sql_filter, failure) ||
		!field_of_type(&rule, "correlation-filter", AMQP_MAP, OPTIONAL, &correlation_filter,
					   failure) ||
		!field_of_type(&rule, "sql-rule-action", AMQP_MAP, OPTIONAL, &action, failure))
		return false;
	if (sql_filter.type == correlation_filter.type)
		return failure_set(
			failure, FAILURE_BAD_ARGUMENT,
			"The request's \"rule-description\" must have either \"sql-filter\" or \"correlation-filter\".");

	return add_rule_query(request, job, sql_create_rule, failure) &&
		   add_expression(job, &action, failure) && add_expression(job, &sql_filter, failure) &&
		   add_correlation(job, &correlation_filter, failure);
}

static bool
prepare_remove(const Request *request, Job *job, Failure *failure)
{
	return add_rule_query(request, job, sql_drop_rule, failure);
}

static bool
prepare_list(const Request *request, Job *job, Failure *failure)
{
	int64_t skip;
	int64_t top;

	if (strstr(request->entity, "/subscriptions/") == NULL || strchr(request->entity, '$') != NULL)
		return failure_set(failure, FAILURE_NOT_ALLOWED,
						   "Only a subscription has rules, and \"%s\" is not one.",
						   request->entity);
	if (!field_integer(&request->body, "skip", 0, INT32_MAX, &skip, failure) ||
		!field_integer(&request->body, "top", 0, INT32_MAX, &top, failure))
		return false;

	job_query(job, sql_check_peek_right);
	job_text(job, request->entity);

	job_query(job, sql_list_rules);
	job_text(job, request->entity);
	job_int(job, skip);
	job_int(job, MIN(top, MAX_PAGE_RULES));
	job_int(job, MAX_PAGE_BYTES);
	return true;
}

static void
put_empty(GByteArray *out, uint64_t descriptor)
{
	amqp_put_descriptor(out, descriptor);
	amqp_close(out, amqp_open(out, AMQP_LIST));
}

static void
put_expression(GByteArray *out, uint64_t descriptor, const char *expression)
{
	size_t list;

	amqp_put_descriptor(out, descriptor);
	list = amqp_open(out, AMQP_LIST);
	amqp_put_string(out, expression);
	amqp_put_integer(out, AMQP_INT, COMPATIBILITY_LEVEL);
	amqp_close(out, list);
}

static void
put_correlation(GByteArray *out, Row rule, Dialect dialect)
{
	size_t list;

	amqp_put_descriptor(out, CORRELATION_FILTER_DESCRIPTOR);
	list = amqp_open(out, AMQP_LIST);
	for (int i = 0; i < (int) G_N_ELEMENTS(correlation_keys); i++)
		amqp_put_string(out, row_text(rule, RULE_FIRST_CORRELATION_FIELD + i));
	properties_put(out, row_jsonb(rule, RULE_PROPERTIES), row_jsonb(rule, RULE_PROPERTY_TYPES),
				   dialect);
	amqp_close(out, list);
}

static void
put_rule(GByteArray *out, Row rule, Dialect dialect)
{
	const char *expression = row_text(rule, RULE_EXPRESSION);
	const char *action = row_text(rule, RULE_ACTION);
	size_t list;

	amqp_put_descriptor(out, RULE_DESCRIPTOR);
	list = amqp_open(out, AMQP_LIST);

	if (expression == NULL)
		put_correlation(out, rule, dialect);
	else if (strcmp(expression, "1=1") == 0)
		put_empty(out, TRUE_FILTER_DESCRIPTOR);
	else if (strcmp(expression, "1=0") == 0)
		put_empty(out, FALSE_FILTER_DESCRIPTOR);
	else
		put_expression(out, SQL_FILTER_DESCRIPTOR, expression);

	if (action == NULL)
		put_empty(out, NO_ACTION_DESCRIPTOR);
	else
		put_expression(out, SQL_ACTION_DESCRIPTOR, action);

	amqp_put_string(out, row_text(rule, RULE_NAME));
	amqp_close(out, list);
}

/* Past the last rule, the list is empty. */
static int
answer_list(Request *request, const Job *job, GByteArray *out, Failure *failure)
{
	const PGresult *result = job_result(job, 1);
	size_t list;

	amqp_put_string(out, "rules");
	list = amqp_open(out, AMQP_LIST);
	for (Row rule = {result, 0}; rule.number < PQntuples(result); rule.number++)
	{
		size_t entry = amqp_open(out, AMQP_MAP);

		amqp_put_string(out, "rule-description");
		put_rule(out, rule, request->dialect);
		amqp_close(out, entry);
	}
	amqp_close(out, list);
	return STATUS_OK;
}

const Operation rule_operations[] = {
	{"com.microsoft:add-rule", prepare_add, NULL, .may_share = false, .timing = AT_COMMIT},
	{"com.microsoft:remove-rule", prepare_remove, NULL, .may_share = false, .timing = AT_COMMIT},
	{"com.microsoft:enumerate-rules", prepare_list, answer_list, .may_share = false,
	 .timing = AT_ONCE},
	{0},
};
