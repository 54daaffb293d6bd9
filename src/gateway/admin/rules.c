/*
 * rules.c
 *		The operations on rules.
 */
#include "admin/rule.h"
#include "admin/rules.h"

#define DEFAULT_RULE "$Default"

static xmlNode *
add_entry(const Exchange *exchange, xmlNode *feed, Row row)
{
	const Route *route = &exchange->route;
	const char *agent = exchange->request->headers[HEADER_USER_AGENT];
	const char *name = row_text(row, RULE_NAME);
	g_autofree char *url = exchange_url(exchange, "%s/Subscriptions/%s/Rules/%s",
										route->destination, route->subscription, name);
	xmlNode *description = atom_entry(feed, url, name, "RuleDescription");

	rule_write(description, row, agent != NULL && strstr(agent, "azsdk-js-") != NULL);
	return description;
}

static void
answer_list(Exchange *exchange, const Job *job)
{
	const PGresult *rows = job_result(job, 0);
	int count;
	xmlNode *feed = exchange_feed(exchange, exchange->route.path, rows, &count);

	for (Row row = {rows, 0}; row.number < count; row.number++)
		add_entry(exchange, feed, row);
	exchange_answer(exchange, feed);
}

void
rules_list(Exchange *exchange)
{
	Job *job = exchange_job(exchange);

	job_query(job, SELECT_RULES
			  " WHERE entity = $1 ORDER BY lower(name COLLATE \"C\") LIMIT $2 OFFSET $3");
	job_text(job, exchange->route.entity);
	exchange_ask_for_page(exchange, job);
	exchange_submit(exchange, job, answer_list);
}

static void
ask_for_rule(const Exchange *exchange, Job *job)
{
	job_query(job, SELECT_RULES
			  " WHERE entity = $1 AND lower(name COLLATE \"C\") = lower($2::text COLLATE \"C\")");
	job_text(job, exchange->route.entity);
	job_text(job, exchange->route.rule);
}

static void
answer_with_rule(Exchange *exchange, const PGresult *rows)
{
	const Route *route = &exchange->route;

	if (PQntuples(rows) == 0)
		exchange_refuse(exchange, HTTP_STATUS_NOT_FOUND,
						"rule \"%s\" of subscription \"%s\" does not exist", route->rule,
						route->entity);
	else
		exchange_answer(exchange, add_entry(exchange, NULL, (Row){rows, 0}));
}

static void
answer_get(Exchange *exchange, const Job *job)
{
	answer_with_rule(exchange, job_result(job, 0));
}

void
rule_get(Exchange *exchange)
{
	Job *job = exchange_job(exchange);

	ask_for_rule(exchange, job);
	exchange_submit(exchange, job, answer_get);
}

static void
add_drop(const Exchange *exchange, Job *job, const char *name)
{
	job_query(job, "SELECT sb.drop_rule($1, $2)");
	job_text(job, exchange->route.entity);
	job_text(job, name);
}

static bool
add_creation(const Exchange *exchange, Job *job, const char *name, xmlNode *description,
			 Failure *failure)
{
	g_autofree char *arguments = rule_read(description, failure);

	if (arguments == NULL)
		return false;
	job_query(
		job,
		"SELECT sb.create_rule($1, $2, filter => r.filter, correlation => r.correlation, action => r.action,"
		" parameters => r.parameters, property_types => r.property_types)"
		" FROM jsonb_populate_record(NULL::sb.rules, $3::jsonb) r");
	job_text(job, exchange->route.entity);
	job_text(job, name);
	job_text(job, arguments);
	return true;
}

bool
rules_replace_default(const Exchange *exchange, Job *job, xmlNode *description, Failure *failure)
{
	g_autofree char *name = xml_text(xml_child(description, "Name"));

	add_drop(exchange, job, DEFAULT_RULE);
	return add_creation(exchange, job, name ? name : DEFAULT_RULE, description, failure);
}

static void
answer_put(Exchange *exchange, const Job *job)
{
	answer_with_rule(exchange, job_result(job, exchange_is_creation(exchange) ? 1 : 2));
}

void
rule_put(Exchange *exchange)
{
	Job *job;
	Failure failure;

	if (!xml_is(exchange->description, "RuleDescription"))
	{
		exchange_refuse(exchange, HTTP_STATUS_BAD_REQUEST, "the entry must hold a RuleDescription");
		return;
	}

	/* Unlike or_replace, dropping it first fails if the rule is missing. */
	job = exchange_job(exchange);
	if (!exchange_is_creation(exchange))
		add_drop(exchange, job, exchange->route.rule);
	if (!add_creation(exchange, job, exchange->route.rule, exchange->description, &failure))
	{
		job_free(job);
		exchange_fail(exchange, &failure);
		return;
	}
	ask_for_rule(exchange, job);
	exchange_submit(exchange, job, answer_put);
}

void
rule_drop(Exchange *exchange)
{
	Job *job = exchange_job(exchange);

	add_drop(exchange, job, exchange->route.rule);
	exchange_submit(exchange, job, exchange_answer_empty);
}
