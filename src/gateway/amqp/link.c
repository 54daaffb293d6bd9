/*
 * link.c
 *		What every kind of link has: its life, its token and its jobs.
 */
#include "amqp/link.h"

/* For one connection. */
#define MAX_RECEIVES 4
#define MAX_UNWRITTEN MIB
#define MAX_WITHHELD (8 * MIB)

Link *
link_new(Connection *connection, Endpoint *endpoint, const LinkKind *kind, char *path,
		 char *audience, const char *token)
{
	Link *link = g_malloc0(kind->size);

	link->kind = kind;
	link->connection = connection;
	link->endpoint = endpoint;
	link->path = path;
	link->audience = audience;
	link->token = g_strdup(token);
	link->strand = strand_new();
	queue_join(&connection->links, &link->in_links, link);
	endpoint->owner = link;
	return link;
}

void
link_open(Link *link, const AttachAnswer *answer)
{
	link->is_open = true;
	endpoint_attach(link->endpoint, answer);
	link_wake(link);
}

/* Applications tell a missing right from a bad token by the words that Service Bus has for it. */
static void
set_error(const Link *link, const Failure *failure)
{
	Failure reworded = *failure;

	if (failure->kind == FAILURE_UNAUTHORIZED && !link->is_open && link->kind->right != NULL)
		failure_set(&reworded, failure->kind,
					"Unauthorized access. '%s' claim(s) are required to perform this operation: %s",
					link->kind->right, failure->description);
	endpoint_set_error(link->endpoint, &reworded);
}

void
link_end(Link *link, const Failure *failure)
{
	if (link->has_ended)
		return;
	link->has_ended = true;
	if (failure != NULL)
		set_error(link, failure);
	if (link->partial != NULL)
	{
		link->connection->partial_size -= link->partial->len;
		g_clear_pointer(&link->partial, g_byte_array_unref);
	}
	if (link->kind->end != NULL)
		link->kind->end(link);
	link_wake(link);
}

void
link_sever(Link *link)
{
	if (link->endpoint == NULL)
		return;
	link_end(link, NULL);
	if (link->kind->sever != NULL)
		link->kind->sever(link);
	endpoint_stop(link->endpoint);
	link->endpoint->owner = NULL;
	link->endpoint = NULL;
}

/*
 * A message that goes settled may be nowhere else, so its link stays while only the socket holds it
 * up.
 */
static bool
is_still_sending(const Link *link)
{
	return link->endpoint != NULL && endpoint_can_send(link->endpoint) &&
		   link->endpoint->session->in_backed_up.data != NULL &&
		   !link->connection->transport->client_has_closed;
}

static void
finish(Link *link)
{
	Connection *connection = link->connection;
	Endpoint *endpoint = link->endpoint;

	/*
	 * A client that has not asked for a detach learns from the close that it should connect again.
	 */
	link_sever(link);
	if (endpoint != NULL && (endpoint->client_has_left || !connection->is_closing))
		endpoint_release(endpoint);

	if (link->kind->destroy != NULL)
		link->kind->destroy(link);
	queue_leave(&connection->links, &link->in_links);
	queue_leave(&connection->held_back, &link->in_held_back);
	strand_release(link->strand);
	g_free(link->path);
	g_free(link->audience);
	g_free(link->destination);
	g_free(link->token);
	g_free(link);
}

void
link_wake(Link *link)
{
	queue_join(&link->connection->due, &link->in_due, link);
	connection_wake(link->connection);
}

void
link_hold_back(Link *link)
{
	queue_join(&link->connection->held_back, &link->in_held_back, link);
}

void
links_wake_held_back(Connection *connection)
{
	Link *link;

	while ((link = g_queue_peek_head(&connection->held_back)) != NULL)
	{
		queue_leave(&connection->held_back, &link->in_held_back);
		link_wake(link);
	}
}

void
links_take_turns(Connection *connection)
{
	Link *link;

	while ((link = g_queue_peek_head(&connection->due)) != NULL)
	{
		queue_leave(&connection->due, &link->in_due);
		if (link->has_ended && link->work == 0 && is_still_sending(link))
			link_hold_back(link);
		else if (link->has_ended && link->work == 0)
			finish(link);
		else if (!link->has_ended && link->kind->turn != NULL)
			link->kind->turn(link);
	}
}

size_t
links_withheld(const Connection *connection, const LinkKind *kind)
{
	size_t size = 0;

	for (const GList *node = connection->links.head; node != NULL; node = node->next)
	{
		const Link *link = node->data;

		if (link->kind == kind && link->endpoint != NULL)
			size += link->endpoint->queued_size;
	}
	return size;
}

const char *
link_token(Link *link)
{
	const char *token =
		link->token ? credentials_find(link->connection->credentials, link->audience) : NULL;

	if (token != NULL && strcmp(token, link->token) != 0)
	{
		g_free(link->token);
		link->token = g_strdup(token);
	}
	return link->token;
}

void
link_begin_work(Link *link, size_t size)
{
	link->work++;
	link->connection->work_size += size;
	connection_update_account(link->connection);
}

void
link_end_work(Link *link, size_t size)
{
	link->work--;
	link->connection->work_size -= size;
	connection_update_account(link->connection);
	link_wake(link);
}

static void
on_job_freed(void *link, size_t size)
{
	link_end_work(link, size);
}

void
link_submit_to(Link *link, Strand *strand, Job *job)
{
	link_begin_work(link, job_size(job));
	job_set_epilogue(job, on_job_freed, link);
	strand_submit(strand, job);
}

void
link_submit(Link *link, Job *job)
{
	link_submit_to(link, link->strand, job);
}

static bool
client_keeps_up(const Link *link)
{
	return connection_unwritten(link->connection) < MAX_UNWRITTEN &&
		   link->endpoint->queued.length == 0 &&
		   links_withheld(link->connection, link->kind) < MAX_WITHHELD;
}

bool
link_may_fetch(Link *link)
{
	const Connection *connection = link->connection;

	if (connection->receives < MAX_RECEIVES && client_keeps_up(link) &&
		account_ask(connection->account, NEED_OUTPUT))
		return true;
	link_hold_back(link);
	return false;
}
