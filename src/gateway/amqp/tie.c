/*
 * tie.c
 *		A link's hold on a temporary entity, or on a subscription that it has asked for.
 *
 * The database ends such entities with the connection that they belong to.  For all of our clients
 * that is the connection that listens, so they end even if the gateway is killed.  The database
 * counts each tie by a number that is never used again.  So undoing one is harmless whether it was
 * made, failed, or was lost with an earlier connection.
 */
#include "amqp/subscription.h"
#include "amqp/tie.h"
#include "db/pool.h"
#include "db/row.h"
#include "sql/statements.h"

#define MAX_UNTIE_TRIES 3

struct Tie
{
	Link *link;
	int64_t number;
	Strand *strand;				/* on the connection that listens */
	Subscription *subscription; /* NULL for a temporary entity */
	TieCallback callback;		/* NULL once it has been called */
	int untie_tries;
	GList in_force;
};

static GQueue in_force;
static GHashTable *temporaries; /* the ties in force that made them, by path */

static Tie *
new_tie(Link *link, TieCallback callback)
{
	static int64_t last_number;
	Tie *tie = g_new0(Tie, 1);

	tie->link = link;
	tie->number = ++last_number;
	tie->strand = strand_new_for_listening();
	tie->callback = callback;
	return tie;
}

static void
on_tied(const Job *job, const Failure *failure, void *context)
{
	Tie *tie = context;
	Link *link = tie->link;
	TieCallback callback = tie->callback;

	if (failure != NULL)
		link_end(link, failure);
	if (link->has_ended)
		return;
	queue_join(&in_force, &tie->in_force, tie);
	if (callback == NULL)
		return;

	g_free(link->path);
	link->path = g_strdup(row_text((Row){job_last_result(job), 0}, 0));
	if (tie->subscription == NULL)
		g_hash_table_insert(temporaries, link->path, tie);
	tie->callback = NULL;
	callback(link);
}

Tie *
tie_to_temporary(Link *link, bool is_topic, TieCallback callback)
{
	Tie *tie = new_tie(link, callback);
	Job *job = job_new(link_token(link), on_tied, tie);

	job_query(job, sql_act_for_client);
	job_query(job, sql_create_temporary);
	job_int(job, tie->number);
	job_bool(job, is_topic);
	link_submit_to(link, tie->strand, job);
	return tie;
}

static void
subscribe(Tie *tie)
{
	const Subscription *subscription = tie->subscription;
	Job *job = job_new(link_token(tie->link), on_tied, tie);

	job_query(job, sql_subscribe);
	job_int(job, tie->number);
	job_text(job, subscription->topic);
	job_text(job, subscription->stem);
	job_text(job, subscription->variant);
	job_text(job, subscription->selector);
	job_bool(job, subscription->is_durable);
	job_bool(job, subscription->is_shared);
	job_text(job, subscription->metadata);
	link_submit_to(tie->link, tie->strand, job);
}

/* The client connection that made the temporary entity at or above this path, or NULL. */
static const Connection *
owner_of(const char *path)
{
	const size_t prefix_length = strlen(TEMPORARY_PATH "/");
	g_autofree char *root = NULL;
	const Tie *tie;

	if (!g_str_has_prefix(path, TEMPORARY_PATH "/"))
		return NULL;
	root = g_strndup(path, prefix_length + strcspn(path + prefix_length, "/"));
	tie = g_hash_table_lookup(temporaries, root);
	return tie != NULL ? tie->link->connection : NULL;
}

bool
ties_include(const Connection *connection, const char *path)
{
	return owner_of(path) == connection;
}

/* The database cannot tell one of our clients from another, so we keep them apart here. */
Tie *
tie_to_subscription(Link *link, TieCallback callback)
{
	const Connection *owner = owner_of(link->path);
	Failure failure;
	Tie *tie;

	if (owner != NULL && owner != link->connection)
	{
		failure_set(&failure, FAILURE_NOT_ALLOWED,
					"\"%s\" is temporary, and belongs to another connection.", link->path);
		link_end(link, &failure);
		return NULL;
	}
	tie = new_tie(link, callback);
	tie->subscription = subscription_of_link(link);
	subscribe(tie);
	return tie;
}

static void untie(Tie *tie);

/* A tie that went with its connection needs no undoing.  One whose job was cancelled does. */
static void
on_untied(const Job *job, const Failure *failure, void *context)
{
	Tie *tie = context;

	if (failure != NULL && pool_stats().is_usable && ++tie->untie_tries < MAX_UNTIE_TRIES)
		untie(tie);
}

/* It takes no token, since the link's may have expired. */
static void
untie(Tie *tie)
{
	Job *job = job_new_without_token(on_untied, tie);

	job_query(job, sql_untie);
	job_int(job, tie->number);
	link_submit_to(tie->link, tie->strand, job);
}

void
tie_end(Tie *tie)
{
	if (tie->subscription == NULL && tie->callback == NULL)
		g_hash_table_remove(temporaries, tie->link->path);
	queue_leave(&in_force, &tie->in_force);
	untie(tie);
}

void
tie_free(Tie *tie)
{
	strand_release(tie->strand);
	g_clear_pointer(&tie->subscription, subscription_free);
	g_free(tie);
}

/* To subscribe anew could replace what another client has made of the subscription meanwhile. */
static void
rejoin(Tie *tie)
{
	Job *job = job_new(link_token(tie->link), on_tied, tie);

	job_query(job, sql_tie);
	job_int(job, tie->number);
	job_text(job, tie->link->path);
	link_submit_to(tie->link, tie->strand, job);
}

/*
 * A durable subscription is joined again.  Anything else has ended, with its messages, and the
 * client is told so in the one way that makes JMS connect again.
 */
void
ties_restart(void)
{
	Failure failure;
	Tie *tie;

	if (temporaries == NULL)
		temporaries = g_hash_table_new(g_str_hash, g_str_equal);
	failure_set(&failure, FAILURE_FORCED,
				"The database was away, which has ended this connection's temporary entities and "
				"subscriptions that are not durable.");
	while ((tie = g_queue_peek_head(&in_force)) != NULL)
	{
		queue_leave(&in_force, &tie->in_force);
		if (tie->subscription != NULL && tie->subscription->is_durable)
			rejoin(tie);
		else
			connection_close(tie->link->connection, &failure);
	}
}
