/*
 * request.c
 *		A request to $cbs or $management, and its reply.
 *
 * The client attaches a link for each direction, and names in each request the
 * one for the reply.
 */
#include "amqp/consumer.h"
#include "amqp/deleter.h"
#include "amqp/intake.h"
#include "amqp/request.h"
#include "wire/sections.h"
#include "wire/writer.h"

/* Of replies for which the client gives no credit. */
#define MAX_WITHHELD (16 * MIB)
#define MAX_WITHHELD_FOR_STRANGER (64 * KIB)

typedef struct ReplyLink
{
	Link link;
	Deleter deleter;
} ReplyLink;

static Deleter *
deleter_of(Link *link)
{
	return &((ReplyLink *) link)->deleter;
}

static void
attach_reply_link(Link *link)
{
	*deleter_of(link) = (Deleter){.link = link, .kind = DELETER_OF_REPLIES};
	link_open(link, &(AttachAnswer){.max_message_size = settings.max_message_size});
}

static void
serve_reply_link(Link *link)
{
	deleter_take_turn(deleter_of(link));
	if (link->endpoint->is_draining)
		endpoint_drain(link->endpoint);
}

static void
end_reply_link(Link *link)
{
	deleter_give_back(deleter_of(link));
}

static void
sever_reply_link(Link *link)
{
	deleter_sever(deleter_of(link));
}

const LinkKind reply_kind = {
	.size = sizeof(ReplyLink),
	.attach = attach_reply_link,
	.turn = serve_reply_link,
	.end = end_reply_link,
	.sever = sever_reply_link,
};

static bool
is_called(const Endpoint *endpoint, const char *name)
{
	AmqpValue target = endpoint_field(endpoint, ATTACH_TARGET);

	return bytes_spell(amqp_field(&target, TERMINUS_ADDRESS).content, name) ||
		   g_strcmp0(endpoint->name, name) == 0;
}

/* SDKs name it by its target or by its name, or rely on its being in the same session. */
static Link *
find_reply_link(const Request *request)
{
	const Link *asking = request->link;
	Link *neighbour = NULL;

	for (const GList *node = asking->connection->links.head; node != NULL; node = node->next)
	{
		Link *link = node->data;

		if (link->kind != &reply_kind || link->has_ended ||
			strcmp(link->audience, asking->audience) != 0)
			continue;
		if (request->reply_to != NULL && is_called(link->endpoint, request->reply_to))
			return link;
		if (asking->endpoint != NULL && link->endpoint->session == asking->endpoint->session)
			neighbour = link;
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
send_reply(Request *request, int status, const Failure *failure, const GByteArray *body)
{
	Link *reply = find_reply_link(request);
	GByteArray *message;

	if (reply == NULL && request->to_delete != NULL)
		deleter_release(request->link, request->to_delete);
	if (reply == NULL)
		return;
	message = g_byte_array_new();
	put_status(message, request, status, failure);
	amqp_put_descriptor(message, SECTION_VALUE);
	if (body == NULL)
		amqp_put_null(message);
	else
		amqp_put_raw(message, bytes_of_array(body));
	if (request->to_delete != NULL)
		deleter_send(deleter_of(reply), message, g_steal_pointer(&request->to_delete));
	else
		delivery_send_settled(reply->endpoint, message);
}

static void
free_request(Request *request)
{
	request->link->connection->requests--;
	link_end_work(request->link, request->message->len);
	g_byte_array_unref(request->message);
	g_clear_pointer(&request->to_delete, g_byte_array_unref);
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
	size_t withheld_limit =
		peer_is_stranger(connection->peer) ? MAX_WITHHELD_FOR_STRANGER : MAX_WITHHELD;
	size_t withheld;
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
	withheld = links_withheld(connection, &reply_kind);
	if (withheld > MAX_WITHHELD_FOR_STRANGER && !budget_has_output_room())
		return refuse_for_memory(failure);
	if (withheld > withheld_limit)
		return failure_set(failure, FAILURE_LIMIT_EXCEEDED,
						   "Too many replies have not been taken.");
	return true;
}

Request *
request_read(Link *link, const Transfer *transfer)
{
	GByteArray *message = intake_read(link, transfer);
	Request *request;
	Failure failure;

	if (message == NULL)
		return NULL;
	request = g_new0(Request, 1);
	request->link = link;
	request->entity = link->path;
	request->dialect = link->connection->dialect;
	request->token = g_strdup(link_token(link));
	request->message = message;
	request->is_transactional = link->is_transactional;
	request->transaction_id = link->transaction_id;
	link->connection->requests++;
	link_begin_work(link, message->len);

	if (!parse(request, &failure))
	{
		request_doom_transaction(request, &failure);
		endpoint_answer(link->endpoint, transfer->receipt, &failure);
		free_request(request);
		return NULL;
	}

	/* This says only that the request has arrived. */
	endpoint_answer(link->endpoint, transfer->receipt, NULL);
	if (request->operation != NULL)
		return request;
	failure_set(&failure, FAILURE_BAD_ARGUMENT, "The request names no operation.");
	request_doom_transaction(request, &failure);
	request_fail(request, &failure);
	return NULL;
}

Transaction *
request_transaction(const Request *request, Failure *failure)
{
	g_assert(request->is_transactional);
	return transaction_find(request->link->connection, &request->transaction_id, failure);
}

void
request_doom_transaction(const Request *request, const Failure *failure)
{
	Failure ignored;
	Transaction *transaction =
		request->is_transactional ? request_transaction(request, &ignored) : NULL;

	if (transaction != NULL)
		transaction_doom(transaction, failure);
}

void
request_submit(Request *request, Job *job)
{
	link_submit(request->link, job);
}

char *
request_associated_session(const Request *request)
{
	AmqpValue property = amqp_lookup(&request->properties, "associated-link-name");
	g_autofree char *name = amqp_text(&property);

	return name ? g_strdup(consumers_find_session(request->link->connection, request->entity, name))
				: NULL;
}

const Link *
request_associated_link(const Request *request)
{
	AmqpValue property = amqp_lookup(&request->properties, "associated-link-name");
	g_autofree char *name = amqp_text(&property);

	for (GList *each = request->link->connection->links.head; each != NULL && name != NULL;
		 each = each->next)
	{
		const Link *link = each->data;

		if (link->endpoint != NULL && g_strcmp0(link->endpoint->name, name) == 0)
			return link;
	}
	return request->link;
}

Bytes
request_session_token(const Request *request, const char *session_id)
{
	return hold_token(consumers_find_hold(request->link->connection, request->entity, session_id),
					  NULL);
}

void
request_session_renewed(const Request *request, const char *session_id, int64_t milliseconds_left)
{
	Hold *hold = consumers_find_hold(request->link->connection, request->entity, session_id);

	if (hold != NULL)
		hold_renewed(hold, milliseconds_left);
}
