/*
 * identifier.c
 *		What a client calls itself, which the database shows beside its locks.
 */
#include "amqp/identifier.h"
#include "sql/statements.h"

/* As much as the database keeps. */
#define MAX_IDENTIFIER_LENGTH 63

/*
 * Returns a new string, or NULL.  The SDKs put a receiver's identifier in a property of its link,
 * or in its target's address.  Failing those, the client is known by its container.
 */
static char *
identifier_of(const Link *link)
{
	const Endpoint *endpoint = link->endpoint;
	AmqpValue properties;
	AmqpValue target;
	AmqpValue name;

	if (endpoint == NULL)
		return NULL;
	properties = endpoint_field(endpoint, ATTACH_PROPERTIES);
	target = endpoint_field(endpoint, ATTACH_TARGET);
	name = amqp_lookup(&properties, "com.microsoft:receiver-name");
	if (!amqp_is_text(&name) && !endpoint->client_sends)
		name = amqp_field(&target, 0);
	return amqp_is_text(&name) && name.content.size > 0
			   ? amqp_text(&name)
			   : g_strdup(endpoint->session->transport->container_id);
}

void
identifier_add_query(Job *job, const Link *link)
{
	g_autofree char *name = identifier_of(link);
	g_autofree char *shown = g_strndup(name ? name : "", MAX_IDENTIFIER_LENGTH);

	/* As the server does with an application_name.  The result is valid in every encoding. */
	for (char *c = shown; *c != '\0'; c++)
	{
		if (!g_ascii_isprint(*c))
			*c = '?';
	}
	job_query(job, sql_name_consumer);
	job_text(job, shown);
}
