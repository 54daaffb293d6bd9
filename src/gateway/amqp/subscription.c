/*
 * subscription.c
 *		Which subscription a receiver that attaches to a topic means, and unsubscribing.
 *
 * The link's name up to any "|" is the JMS name, and the container id is the client id unless the
 * link says that it is global.  Those may be any text, where our names are short and ignore letter
 * case.  So a name has a readable start, and then digests.
 */
#include "amqp/source.h"
#include "amqp/subscription.h"
#include "db/row.h"
#include "sql/statements.h"
#include "wire/writer.h"

/* With two hyphens, these add up to the 50 characters that a subscription's name may have. */
#define READABLE_LENGTH 20
#define STEM_DIGITS 16
#define VARIANT_DIGITS 12

#define MAX_QUOTED_LENGTH 200

static char *
jms_name_of(const Endpoint *endpoint)
{
	const char *name = endpoint->name ? endpoint->name : "";

	return g_strndup(name, strcspn(name, "|"));
}

/* Empty for a global subscription, which has none. */
static const char *
client_id_of(const Endpoint *endpoint, bool is_global)
{
	const char *container_id = endpoint->session->transport->container_id;

	return is_global || container_id == NULL ? "" : container_id;
}

static char *
new_stem(const char *name, const char *client_id, bool is_durable)
{
	g_autofree char *identity = g_strdup_printf("%d|%s|%s", is_durable, name, client_id);
	g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);
	g_autofree char *readable = g_ascii_strdown(name, MIN(strlen(name), READABLE_LENGTH));

	g_strcanon(readable, G_CSET_a_2_z G_CSET_DIGITS "-", '_');
	return g_strdup_printf("%s-%.*s-", g_ascii_isalnum(*readable) ? readable : "jms", STEM_DIGITS,
						   digest);
}

static char *
new_variant(const char *selector, bool is_shared)
{
	g_autofree char *definition = g_strdup_printf("%d|%s", is_shared, selector ? selector : "");
	g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, definition, -1);

	return g_strndup(digest, VARIANT_DIGITS);
}

/* It is ASCII, and so valid in every encoding. */
static char *
new_metadata(const char *name, const char *client_id)
{
	char *text = g_strdup_printf("JMS subscription \"%.*s\", client id \"%.*s\"", MAX_QUOTED_LENGTH,
								 name, MAX_QUOTED_LENGTH, client_id);

	for (char *c = text; *c != '\0'; c++)
	{
		if (!g_ascii_isprint(*c))
			*c = '?';
	}
	return text;
}

Subscription *
subscription_of_link(const Link *link)
{
	AmqpValue source = endpoint_field(link->endpoint, ATTACH_SOURCE);
	const char *client_id = client_id_of(link->endpoint, source_has_capability(&source, "global"));
	Subscription *subscription = g_new0(Subscription, 1);
	g_autofree char *name = NULL;

	subscription->topic = g_strdup(link->path);
	subscription->selector = source_selector(&source);
	subscription->is_durable = source_is_durable(&source);
	subscription->is_shared = source_has_capability(&source, "shared");
	name = subscription->is_durable || subscription->is_shared ? jms_name_of(link->endpoint)
															   : g_uuid_string_random();
	subscription->stem = new_stem(name, client_id, subscription->is_durable);
	subscription->variant = new_variant(subscription->selector, subscription->is_shared);
	subscription->metadata = new_metadata(name, client_id);
	return subscription;
}

void
subscription_free(Subscription *subscription)
{
	g_free(subscription->topic);
	g_free(subscription->stem);
	g_free(subscription->variant);
	g_free(subscription->selector);
	g_free(subscription->metadata);
	g_free(subscription);
}

/* To unsubscribe, a client attaches to learn whether the subscription exists, and then closes. */
static void
submit_for_stem(Link *link, const char *sql, JobCallback callback)
{
	AmqpValue desired = endpoint_field(link->endpoint, ATTACH_DESIRED_CAPABILITIES);
	g_autofree char *name = jms_name_of(link->endpoint);
	g_autofree char *stem =
		new_stem(name, client_id_of(link->endpoint, amqp_has_symbol(&desired, "global")), true);
	Job *job = job_new(link_token(link), callback, link);

	job_query(job, sql);
	job_text(job, stem);
	link_submit(link, job);
}

static void
on_found(const Job *job, const Failure *failure, void *context)
{
	g_autoptr(GByteArray) source = g_byte_array_new();
	Link *link = context;
	Failure missing;

	if (failure != NULL)
		link_end(link, failure);
	else if (PQntuples(job_result(job, 0)) == 0)
	{
		failure_set(&missing, FAILURE_NOT_FOUND,
					"There is no durable subscription of this name and client id.");
		link_end(link, &missing);
	}
	else if (!link->has_ended)
	{
		endpoint_put_terminus(source, true, row_bytes((Row){job_result(job, 0), 0}, 0), (Bytes){0});
		link_open(link, &(AttachAnswer){.source = bytes_of_array(source)});
	}
}

static void
attach(Link *link)
{
	submit_for_stem(link, sql_find_subscription, on_found);
}

static void
take_flow(Link *link, const Flow *flow)
{
	Failure failure;

	if (flow->credit == 0)
		return;
	failure_set(&failure, FAILURE_NOT_IMPLEMENTED,
				"A link without a source can only unsubscribe. Attach to the topic to receive.");
	link_end(link, &failure);
}

static void
on_dropped(const Job *job, const Failure *failure, void *context)
{
	Link *link = context;

	if (failure != NULL && link->endpoint != NULL)
		endpoint_set_error(link->endpoint, failure);
}

static void
end(Link *link)
{
	if (link->is_open && link->endpoint->client_has_closed)
		submit_for_stem(link, sql_unsubscribe, on_dropped);
}

const LinkKind unsubscriber_kind = {
	.size = sizeof(Link), .right = "Manage", .attach = attach, .flow = take_flow, .end = end};
