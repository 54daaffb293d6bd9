/*
 * service.c
 *		Checking who asks, and choosing the operation.
 *
 * The database enforces rights, but its views only hide rows.  So a first job
 * asks about them, which tells a 401 from a 404 or an empty list.  No body is
 * parsed, and no mistake reported, until that job has accepted the token.
 */
#include "admin/entities.h"
#include "admin/rules.h"
#include "admin/service.h"
#include "db/row.h"

typedef void (*Operation)(Exchange *exchange);

static void namespace_get(Exchange *exchange);

static const struct
{
	const char *right;
	Operation get;
	Operation put;
	Operation drop;
} resources[] = {
	[RESOURCE_NAMESPACE] = {"manage", namespace_get, NULL, NULL},
	[RESOURCE_QUEUES] = {"manage", entities_list, NULL, NULL},
	[RESOURCE_TOPICS] = {"manage", entities_list, NULL, NULL},
	[RESOURCE_DESTINATION] = {"manage", entity_get, entity_put, entity_drop},
	[RESOURCE_SUBSCRIPTIONS] = {"manage", entities_list, NULL, NULL},
	[RESOURCE_SUBSCRIPTION] = {"manage", entity_get, entity_put, entity_drop},
	[RESOURCE_RULES] = {"peek", rules_list, NULL, NULL},
	[RESOURCE_RULE] = {"listen", rule_get, rule_put, rule_drop},
};

/* A database keeps no record of when it was made. */
static void
answer_namespace(Exchange *exchange, const Job *job)
{
	const char *name = row_text((Row){job_result(job, 0), 0}, 0);
	g_autofree char *url = exchange_url(exchange, "$namespaceinfo");
	xmlNode *info = atom_entry(NULL, url, name, "NamespaceInfo");

	atom_add_time(info, "CreatedTime", 0);
	atom_add(info, "MessagingSKU", "Premium");
	atom_add_number(info, "MessagingUnits", 1);
	atom_add_time(info, "ModifiedTime", 0);
	atom_add(info, "Name", name);
	atom_add(info, "NamespaceType", "Messaging");
	exchange_answer(exchange, info);
}

static void
namespace_get(Exchange *exchange)
{
	Job *job = exchange_job(exchange);

	job_query(job, "SELECT current_database()::text");
	exchange_submit(exchange, job, answer_namespace);
}

static Operation
operation_of(const Exchange *exchange)
{
	switch (exchange->request->method)
	{
		case HTTP_GET:
			return resources[exchange->route.resource].get;
		case HTTP_PUT:
			return resources[exchange->route.resource].put;
		case HTTP_DELETE:
			return resources[exchange->route.resource].drop;
		default:
			return NULL;
	}
}

static const char *
right_needed(const Exchange *exchange)
{
	if (exchange->route.resource == RESOURCE_RULE && exchange->request->method == HTTP_GET)
		return resources[RESOURCE_RULES].right;
	return resources[exchange->route.resource].right;
}

/* The columns of the first job's row. */
enum
{
	HOLDS_ON_ENTITY,
	HOLDS_ABOVE,
	MAY_CREATE,
	IS_KNOWN_MISSING
};

/* Programs tell Azure's refusals apart by their text, so ours begin as those do. */
static char *
azure_refusal(const Exchange *exchange)
{
	HttpMethod method = exchange->request->method;
	Resource resource = exchange->route.resource;
	const char *operation =
		method == HTTP_GET ? "Get" : (method == HTTP_PUT ? "CreateOrUpdate" : "Delete");
	bool is_list = resource == RESOURCE_SUBSCRIPTIONS || resource == RESOURCE_RULES;

	if (resource >= RESOURCE_SUBSCRIPTIONS)
		return g_strdup_printf(
			"401 SubCode=40100: Unauthorized : Unauthorized access for '%s%s%s' operation.",
			is_list ? "Enumerate" : operation, resource >= RESOURCE_RULES ? "Rule" : "Subscription",
			is_list ? "s" : "");
	if (method == HTTP_GET)
		return g_strdup("Manage,EntityRead claims required for this operation.");
	return g_strdup_printf("Authorization failed for specified action: Manage,Entity%s.",
						   method == HTTP_PUT ? "Write" : "Delete");
}

static bool
check_access(const Exchange *exchange, const Job *job, Failure *failure)
{
	const Route *route = &exchange->route;
	Row rights = {job_result(job, 0), 0};
	bool is_destination = route->resource == RESOURCE_DESTINATION;
	g_autofree char *refusal = NULL;

	if (!route_is_in_scope(route, row_text((Row){job_token_result(job), 0}, 0)))
		return failure_set(failure, FAILURE_UNAUTHORIZED,
						   "the scope of the token does not cover \"/%s\"", route->path);
	if (row_bool(rights, HOLDS_ON_ENTITY) ||
		(exchange_is_creation(exchange) &&
		 row_bool(rights, is_destination ? MAY_CREATE : HOLDS_ABOVE)))
		return true;
	if (row_bool(rights, HOLDS_ABOVE) || (is_destination && exchange->request->method == HTTP_GET &&
										  row_bool(rights, IS_KNOWN_MISSING)))
		return failure_set(failure, FAILURE_NOT_FOUND, "entity \"%s\" does not exist",
						   route->entity);
	refusal = azure_refusal(exchange);
	return failure_set(failure, FAILURE_UNAUTHORIZED,
					   "%s Permission denied for \"/%s\": the right \"%s\" is needed", refusal,
					   route->path, right_needed(exchange));
}

/* A request for messages that has the wrong method or URL is taken for administration. */
static const char *
messaging_hint(const Exchange *exchange)
{
	g_autofree char *path = g_strconcat(exchange->route.path, "/", NULL);

	if (exchange->request->method != HTTP_POST && strstr(path, "/messages/") == NULL)
		return "";
	return ". To send, POST to /PATH/messages. To receive, POST or DELETE /PATH/messages/head."
		   " To settle, use the URL in the header Location of the receive";
}

static void
dispatch(Exchange *exchange, const Job *job)
{
	Operation operation = operation_of(exchange);
	HttpMethod method = exchange->request->method;
	Failure failure;

	if (operation == NULL)
		exchange_refuse(exchange, HTTP_STATUS_METHOD_NOT_ALLOWED,
						"%s is not supported for \"/%s\"%s", exchange->request->method_name,
						exchange->route.path, messaging_hint(exchange));
	else if (!check_access(exchange, job, &failure))
		exchange_refuse(exchange, failure_status(&failure), "%s%s", failure.description,
						messaging_hint(exchange));
	else if (method == HTTP_PUT && !exchange_read_description(exchange, &failure))
		exchange_fail(exchange, &failure);
	else
		operation(exchange);
}

/* The failure was not kept while the token was being checked. */
static void
refuse_url(Exchange *exchange, const Job *job)
{
	Failure failure;

	route_clear(&exchange->route);
	route_parse(exchange->request->url->str, &exchange->route, &failure);
	exchange_fail(exchange, &failure);
}

void
service_begin(Exchange *exchange)
{
	Job *job = exchange_job(exchange);
	Route *route = &exchange->route;
	Failure failure;

	if (!route_parse(exchange->request->url->str, route, &failure))
	{
		exchange_submit(exchange, job, refuse_url);
		return;
	}

	/*
	 * Nobody has a right on an entity that is missing, and NULL is the namespace.  So whoever
	 * may send or peek anywhere can tell what is missing, as it could by opening a link.
	 */
	job_query(
		job,
		"SELECT sb.has_right($1, $2, ignore_scope => true),"
		" sb.has_right($1, $3, ignore_scope => true) OR sb.has_right($1, NULL, ignore_scope => true),"
		" sb.has_right('create', NULL, ignore_scope => true),"
		" (SELECT bool_or(sb.has_right(r, NULL, ignore_scope => true)"
		"   AND NOT sb.has_right(r, $2, ignore_scope => true))"
		"  FROM unnest('{send, peek}'::text[]) r)");
	job_text(job, right_needed(exchange));
	job_text(job, route->entity);
	job_text(job, route->destination);
	exchange_submit(exchange, job, dispatch);
}
