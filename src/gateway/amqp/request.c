/*
 * request.c
 *		A request to $cbs or $management, and its reply.
 *
 * The client attaches a link for each direction, and names in each request the
 * one for the reply.
 */
#include "amqp/consumer.h"
#include "amqp/intake.h"
#include "amqp/request.h"
#include "wire/sections.h"
#include "wire/writer.h"

/* A reply may be large, so few requests are taken on at a time. */
#define REQUEST_SIZE MIB

/* Of replies for which the client gives no credit. */
#define MAX_WITHHELD (16 * MIB)
#define MAX_WITHHELD_FOR_STRANGER (64 * KIB)

typedef struct ReplyLink
{
	Link link;
	uint32_t replies; /* for their tags */
} ReplyLink;

static void
attach_reply_link(Link *link)
{
	link_echo(link);
	link_open(link);
}

static void
drain_reply_link(Link *link)
{
	pn_link_drained(link->pn);
}

const LinkKind reply_kind = {.size = sizeof(ReplyLink), .attach = attach_reply_link, .flow = drain_reply_link};

/* SDKs name it by its target or by its name, or rely on its being in the same session. */
static ReplyLink *
find_reply_link(const Request *request)
{
	const Link *asking = request->link;
	ReplyLink *neighbour = NULL;

	for (const GList *node = asking->connection->links.head; node != NULL; node = node->next)
	{
		Link *link = node->data;

		if (link->kind != &reply_kind || link->has_ended || strcmp(link->path, asking->path) != 0)
			continue;
		if (request->reply_to != NULL &&
			(g_strcmp0(request->reply_to, pn_terminus_get_address(pn_link_remote_target(link->pn))) == 0 ||
			 g_strcmp0(request->reply_to, pn_link_name(link->pn)) == 0))
			return (ReplyLink *) link;
		if (asking->pn != NULL && pn_link_session(link->pn) == pn_link_session(asking->pn))
			neighbour = (ReplyLink *) link;
	}
	return neighbour;
}

static bool
is_for_cbs(const Request *request)
{
	return request->token == NULL;
}

static void
put_status(GByteArray *out, const Request *request, int status, const Failure *failure)
{
	g_autofree char *description = failure ? failure_describe(failure) : NULL;
	size_t opened;

	amqp_put_descriptor(out, SECTION_PROPERTIES);
	opened = amqp_open(out, AMQP_LIST);
	for (int field = 0; field < FIELD_CORRELATION_ID; field++)
		amqp_put_null(out);
	amqp_put_value(out, &request->id);
	amqp_close(out, opened);

	amqp_put_descriptor(out, SECTION_APPLICATION_PROPERTIES);
	opened = amqp_open(out, AMQP_MAP);
	amqp_put_string(out, is_for_cbs(request) ? "status-code" : "statusCode");
	amqp_put_integer(out, AMQP_INT, status);
	amqp_put_string(out, is_for_cbs(request) ? "status-description" : "statusDescription");
	amqp_put_string(out, description ? description : "OK");
	if (failure != NULL)
	{
		amqp_put_string(out, is_for_cbs(request) ? "error-condition" : "errorCondition");
		amqp_put_symbol(out, failure_condition(failure));
	}
	amqp_close(out, opened);
}

static void
send_reply(const Request *request, int status, const Failure *failure, const GByteArray *body)
{
	ReplyLink *reply = find_reply_link(request);
	g_autoptr(GByteArray) head = g_byte_array_new();

	if (reply == NULL)
		return;
	put_status(head, request, status, failure);
	amqp_put_descriptor(head, SECTION_VALUE);
	if (body == NULL)
		amqp_put_null(head);

	reply->replies++;
	pn_delivery(reply->link.pn, pn_dtag((const char *) &reply->replies, sizeof(reply->replies)));
	pn_link_send(reply->link.pn, (const char *) head->data, head->len);
	if (body != NULL)
		pn_link_send(reply->link.pn, (const char *) body->data, body->len);
	link_send_settled(&reply->link);
}

static void
free_request(Request *request)
{
	link_end_work(request->link, REQUEST_SIZE);
	g_byte_array_unref(request->message);
	g_free(request->token);
	g_free(request->operation);
	g_free(request->reply_to);
	g_free(request);
}

void
request_reply(Request *request, int status, GByteArray *body)
{
	send_reply(request, status, NULL, body);
	if (body != NULL)
		g_byte_array_unref(body);
	free_request(request);
}

void
request_fail(Request *request, const Failure *failure)
{
	send_reply(request, failure_status(failure), failure, NULL);
	free_request(request);
}

static bool
parse(Request *request, Failure *failure)
{
	const Connection *connection = request->link->connection;
	size_t withheld_limit = peer_is_stranger(connection->peer) ? MAX_WITHHELD_FOR_STRANGER : MAX_WITHHELD;
	Sections sections;
	AmqpValue operation;
	AmqpValue reply_to;

	if (!sections_read(bytes_of_array(request->message), &sections, failure))
		return false;
	operation = amqp_lookup(&sections.application_properties, "operation");
	reply_to = amqp_field(&sections.properties, FIELD_REPLY_TO);
	request->operation = amqp_text(&operation);
	request->reply_to = amqp_text(&reply_to);
	request->id = amqp_field(&sections.properties, FIELD_MESSAGE_ID);
	request->properties = sections.application_properties;
	request->body = sections.first_body;

	if (find_reply_link(request) == NULL)
		return failure_set(failure, FAILURE_NOT_ALLOWED, "There is no link for the reply.");
	if (links_withheld(connection, &reply_kind) > withheld_limit)
		return failure_set(failure, FAILURE_LIMIT_EXCEEDED, "Too many replies have not been taken.");
	return true;
}

Request *
request_read(Link *link, pn_delivery_t *delivery)
{
	GByteArray *message = intake_read(link, delivery);
	Request *request;
	Failure failure;

	if (message == NULL)
		return NULL;
	request = g_new0(Request, 1);
	request->link = link;
	request->entity = link->path;
	request->token = g_strdup(link_token(link));
	request->message = message;
	link_begin_work(link, REQUEST_SIZE);

	if (!parse(request, &failure))
	{
		delivery_answer(delivery, &failure);
		free_request(request);
		return NULL;
	}

	/* This says only that the request has arrived. */
	delivery_answer(delivery, NULL);
	if (request->operation != NULL)
		return request;
	failure_set(&failure, FAILURE_BAD_ARGUMENT, "The request names no operation.");
	request_fail(request, &failure);
	return NULL;
}

void
request_submit(Request *request, Job *job)
{
	link_submit(request->link, job);
}

Bytes
request_session_token(const Request *request, const char *session_id)
{
	return hold_token(consumers_find_hold(request->link->connection, request->entity, session_id), NULL);
}

void
request_session_renewed(const Request *request, const char *session_id, int64_t milliseconds_left)
{
	Hold *hold = consumers_find_hold(request->link->connection, request->entity, session_id);

	if (hold != NULL)
		hold_renewed(hold, milliseconds_left);
}
