/*
 * entities.c
 *		The operations on queues, topics and subscriptions.
 */
#include "admin/authorization.h"
#include "admin/description.h"
#include "admin/entities.h"
#include "admin/rules.h"

#define SUBSCRIPTIONS "/subscriptions/"

/* A prepared statement fails once its result gains a column, so none of ours selects "*". */
#define ENTITY_COLUMNS \
	"entity, kind, lock_duration, max_delivery_count, default_ttl, dead_letter_on_expiry," \
	" dead_letter_on_filter_error, requires_session, duplicate_window, forward_to, forward_dead_letters_to," \
	" max_size_bytes, max_message_bytes, auto_delete_on_idle, status, express, metadata, created_at, updated_at"

#define TOPIC_OF_ENTITY "split_part(entity, '" SUBSCRIPTIONS "', 1)"

/* A token that only lists topics cannot see their rules, and is then told no count. */
#define FILTER_COUNTS \
	"SELECT coalesce(max(sql_filters), 0) AS sql_filters," \
	" coalesce(max(correlation_filters), 0) AS correlation_filters" \
	" FROM filters WHERE e.kind = 'topic' AND topic = e.entity HAVING sb.has_right('peek', e.entity)"

/*
 * The rows that description.c shows; the first column is the path.  Only a
 * condition on one path keeps sb.stats from counting every entity's messages.
 * Subscriptions and rules are counted once, when the first topic needs it.
 * To Azure, making a subscription is an access to it, and making a queue or topic is not.
 */
#define SELECT_ENTITIES(which) \
	"WITH subscriptions AS MATERIALIZED (" \
	"  SELECT " TOPIC_OF_ENTITY \
	" AS topic, count(*) FROM sb.entities WHERE kind = 'subscription' GROUP BY 1)," \
	" filters AS MATERIALIZED (" \
	"  SELECT " TOPIC_OF_ENTITY " AS topic, count(*) - count(correlation) AS sql_filters," \
	"   count(correlation) AS correlation_filters FROM sb.rules GROUP BY 1)" \
	" SELECT " ENTITY_COLUMNS \
	", s.active, s.scheduled, s.dead_lettered, coalesce(s.size_bytes, 0) AS size_bytes," \
	"  coalesce(s.active + s.scheduled + s.dead_lettered, 0) AS messages," \
	"  CASE WHEN e.kind = 'subscription' OR s.was_used" \
	"   THEN greatest(e.updated_at, s.last_received_at) END AS accessed_at," \
	"  coalesce((SELECT count FROM subscriptions WHERE e.kind = 'topic' AND topic = e.entity), 0) AS subscriptions," \
	"  sb.azure_options(e.entity) AS options, sb.authorization_rules(e.entity) AS authorization_rules," \
	"  f.sql_filters, f.correlation_filters" \
	" FROM (SELECT " ENTITY_COLUMNS " FROM sb.entities " which ") e" \
	" LEFT JOIN LATERAL (" FILTER_COUNTS ") f ON true" \
	" LEFT JOIN LATERAL (" \
	"  SELECT active + locked + deferred AS active, scheduled, dead_lettered, size_bytes, last_received_at," \
	"   sent_total > 0 OR size_bytes > 0 OR last_received_at IS NOT NULL AS was_used" \
	"  FROM sb.stats WHERE entity = e.entity LIMIT 1) s ON true" \
	" ORDER BY e.entity COLLATE \"C\""

#define MESSAGE_SIZE_ELEMENT "MaxMessageSizeInKilobytes"

/* Each of these calls takes the changes as $1, and then what names the entity. */
#define SETTING(name) ", " #name " => s." #name
#define COMMON_SETTINGS \
	SETTING(default_ttl) SETTING(auto_delete_on_idle) SETTING(status) SETTING(metadata)
#define DESTINATION_SETTINGS \
	SETTING(duplicate_window) SETTING(max_size_bytes) SETTING(max_message_bytes) SETTING(express)
#define DELIVERY_SETTINGS \
	SETTING(lock_duration) \
	SETTING(max_delivery_count) SETTING(dead_letter_on_expiry) SETTING(requires_session)
#define RECEIVER_SETTINGS DELIVERY_SETTINGS SETTING(forward_to) SETTING(forward_dead_letters_to)
#define SUBSCRIPTION_SETTINGS SETTING(dead_letter_on_filter_error)
#define CALL(function_and_arguments) \
	"SELECT " function_and_arguments " FROM jsonb_populate_record(NULL::sb.entities, $1::jsonb) s"

static const char *const create_calls[NUM_KINDS] = {
	[KIND_QUEUE] =
		CALL("sb.create_queue($2" COMMON_SETTINGS DESTINATION_SETTINGS RECEIVER_SETTINGS ")"),
	[KIND_TOPIC] = CALL("sb.create_topic($2" COMMON_SETTINGS DESTINATION_SETTINGS ")"),
	[KIND_SUBSCRIPTION] =
		CALL("sb.create_subscription($2, $3" COMMON_SETTINGS RECEIVER_SETTINGS SUBSCRIPTION_SETTINGS
			 ")"),
};

static const char *const alter_call =
	CALL("sb.alter_entity($2" COMMON_SETTINGS DESTINATION_SETTINGS RECEIVER_SETTINGS
			 SUBSCRIPTION_SETTINGS
		 ", reset => ARRAY(SELECT key FROM jsonb_each_text($1::jsonb) WHERE value IS NULL))");

/* The queries of the job that comes before a write. */
enum
{
	QUERY_CURRENT,
	QUERY_MASKS
};

/* The queries of a job that writes. */
enum
{
	QUERY_TOKENS,
	QUERY_CALL,
	QUERY_EXTRAS,
	QUERY_OUTCOME
};

/*
 * A client learns an entity's name from its entry.  A subscription's is NULL for a queue or topic.
 */
static xmlNode *
add_entry(const Exchange *exchange, xmlNode *feed, Row row, const char *destination,
		  const char *subscription)
{
	g_autofree char *path = g_strjoin("/Subscriptions/", destination, subscription, NULL);
	g_autofree char *url = exchange_url(exchange, "%s", path);
	g_autofree char *namespace_url = exchange_url(exchange, "%s", "");
	xmlNode *description = atom_entry(feed, url, subscription ? subscription : destination,
									  description_name(kind_of_row(row)));
	xmlNode *message_size;

	description_write(description, row, namespace_url);
	message_size = xml_child(description, MESSAGE_SIZE_ELEMENT);
	if (message_size != NULL && exchange->route.is_api_of_2017)
	{
		xmlUnlinkNode(message_size);
		xmlFreeNode(message_size);
	}
	return description;
}

static void
answer_list(Exchange *exchange, const Job *job)
{
	const PGresult *rows = job_result(job, 0);
	const char *topic = exchange->route.destination;
	int count;
	xmlNode *feed = exchange_feed(exchange, exchange->route.path, rows, &count);

	for (Row row = {rows, 0}; row.number < count; row.number++)
	{
		const char *path = row_text(row, 0);
		g_autofree char *name = description_spelling(row, topic ? strrchr(path, '/') + 1 : path);

		add_entry(exchange, feed, row, topic ? topic : name, topic ? name : NULL);
	}
	exchange_answer(exchange, feed);
}

void
entities_list(Exchange *exchange)
{
	const Route *route = &exchange->route;
	Kind kind = route->resource == RESOURCE_QUEUES ? KIND_QUEUE : KIND_TOPIC;
	g_autofree char *prefix =
		route->entity ? g_strconcat(route->entity, SUBSCRIPTIONS, NULL) : NULL;
	Job *job = exchange_job(exchange);

	job_query(
		job,
		SELECT_ENTITIES(
			"WHERE kind = $1 AND starts_with(entity, $2) ORDER BY entity COLLATE \"C\" LIMIT $3 OFFSET $4"));
	job_text(job, kind_name(prefix ? KIND_SUBSCRIPTION : kind));
	job_text(job, prefix ? prefix : "");
	exchange_ask_for_page(exchange, job);
	exchange_submit(exchange, job, answer_list);
}

static void
ask_for_entity(const Exchange *exchange, Job *job)
{
	job_query(job, SELECT_ENTITIES("WHERE entity = $1"));
	job_text(job, exchange->route.entity);
}

static void
answer_with_entity(Exchange *exchange, const PGresult *rows)
{
	const Route *route = &exchange->route;

	if (PQntuples(rows) == 0)
		exchange_refuse(exchange, HTTP_STATUS_NOT_FOUND, "entity \"%s\" does not exist",
						route->entity);
	else
		exchange_answer(exchange, add_entry(exchange, NULL, (Row){rows, 0}, route->destination,
											route->subscription));
}

static void
answer_get(Exchange *exchange, const Job *job)
{
	answer_with_entity(exchange, job_result(job, 0));
}

void
entity_get(Exchange *exchange)
{
	Job *job = exchange_job(exchange);

	ask_for_entity(exchange, job);
	exchange_submit(exchange, job, answer_get);
}

static void
answer_put(Exchange *exchange, const Job *job)
{
	answer_with_entity(exchange, job_result(job, QUERY_OUTCOME));
}

/* Adds the call that makes the entity, or if there is a current one, that alters it. */
static void
add_call(const Exchange *exchange, Job *job, const Row *current, const char *settings)
{
	const Route *route = &exchange->route;
	char *const *headers = exchange->request->headers;

	/*
	 * The request's own token covers its URL alone, so others come for the destinations of
	 * forwards.
	 */
	job_query_with_tokens(job,
						  "SELECT FROM sb.use_access_token($1, also => ARRAY[$2, $3]::text[])");
	job_text(job, headers[HEADER_AUTHORIZATION]);
	job_text(job, headers[HEADER_FORWARD_AUTHORIZATION]);
	job_text(job, headers[HEADER_DEAD_LETTER_AUTHORIZATION]);

	job_query(job, current ? alter_call : create_calls[description_kind(exchange->description)]);
	job_text(job, settings);
	job_text(job, current ? route->entity : route->destination);
	if (current == NULL && route->subscription != NULL)
		job_text(job, route->subscription);
}

static bool
add_writes(const Exchange *exchange, Job *job, const Job *lookup, Failure *failure)
{
	const Route *route = &exchange->route;
	xmlNode *description = exchange->description;
	Kind kind = description_kind(description);
	Row found = {job_result(lookup, QUERY_CURRENT), 0};
	const Row *current = exchange_is_creation(exchange) ? NULL : &found;
	xmlNode *first_rule = xml_child(description, "DefaultRuleDescription");
	g_auto(Definition) definition = {0};
	g_autofree char *authorization = NULL;

	if (current != NULL && (PQntuples(found.result) == 0 || kind_of_row(found) != kind))
		return failure_set(failure, FAILURE_NOT_FOUND, "%s \"%s\" does not exist", kind_name(kind),
						   route->entity);
	if (route->is_api_of_2017 && xml_child(description, MESSAGE_SIZE_ELEMENT) != NULL)
		return failure_set(failure, FAILURE_BAD_ARGUMENT,
						   MESSAGE_SIZE_ELEMENT " needs api-version 2021-05 or later");
	if (!description_read(description, current,
						  route->subscription ? route->subscription : route->destination,
						  &definition, failure))
		return false;
	authorization = authorization_read(description, job_result(lookup, QUERY_MASKS), failure);
	if (authorization == NULL)
		return false;

	add_call(exchange, job, current, definition.settings);
	job_query(job, "SELECT sb.set_azure_options($1, $2), sb.set_authorization_rules($1, $3)");
	job_text(job, route->entity);
	job_text(job, definition.options);
	job_text(job, authorization);
	ask_for_entity(exchange, job);
	return current != NULL || kind != KIND_SUBSCRIPTION || first_rule == NULL ||
		   rules_replace_default(exchange, job, first_rule, failure);
}

static void
write_entity(Exchange *exchange, const Job *lookup)
{
	Job *job = exchange_job(exchange);
	Failure failure;

	if (add_writes(exchange, job, lookup, &failure))
		exchange_submit(exchange, job, answer_put);
	else
	{
		job_free(job);
		exchange_fail(exchange, &failure);
	}
}

void
entity_put(Exchange *exchange)
{
	Kind kind = description_kind(exchange->description);
	bool is_subscription = exchange->route.resource == RESOURCE_SUBSCRIPTION;
	Job *job;

	if (kind == NUM_KINDS || is_subscription != (kind == KIND_SUBSCRIPTION))
	{
		exchange_refuse(exchange, HTTP_STATUS_BAD_REQUEST, "the entry must hold a %s",
						is_subscription ? "SubscriptionDescription"
										: "QueueDescription or a TopicDescription");
		return;
	}
	job = exchange_job(exchange);
	job_query(job, "SELECT " ENTITY_COLUMNS
				   ", sb.azure_options(entity) AS options FROM sb.entities WHERE entity = $1");
	job_text(job, exchange->route.entity);
	job_query(job, "SELECT sb.new_key_mask($1) FROM generate_series(1, $2)");
	job_text(job, exchange->route.entity);
	job_int(job, authorization_masks_needed(exchange->description));
	exchange_submit(exchange, job, write_entity);
}

void
entity_drop(Exchange *exchange)
{
	Job *job = exchange_job(exchange);

	job_query(job, "SELECT sb.drop_entity($1)");
	job_text(job, exchange->route.entity);
	exchange_submit(exchange, job, exchange_answer_empty);
}
