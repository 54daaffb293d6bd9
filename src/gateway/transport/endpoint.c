/*
 * endpoint.c
 *		Our end of a link: attaching, credit, what the client sends, and
 *		detaching.
 *
 * An endpoint is freed once its owner has released it and the client has left
 * it, in either order.
 */
#include "transport/delivery.h"
#include "transport/endpoint.h"
#include "transport/output.h"
#include "transport/session.h"

#define SOURCE_DESCRIPTOR 0x28
#define SOURCE_FILTERS 7
#define SOURCE_FIELDS 11
#define TARGET_DESCRIPTOR 0x29
#define TARGET_FIELDS 7

Endpoint *
endpoint_new(Session *session, uint32_t preferred_handle)
{
	Endpoint *endpoint = g_new0(Endpoint, 1);

	endpoint->session = session;
	endpoint->handle = unused_number(session->handles, preferred_handle);
	g_hash_table_add(session->handles, GUINT_TO_POINTER(endpoint->handle));
	queue_join(&session->endpoints, &endpoint->in_session, endpoint);
	return endpoint;
}

void
endpoint_free(Endpoint *endpoint)
{
	Session *session = endpoint->session;

	deliveries_free(endpoint);
	queue_leave(&session->endpoints, &endpoint->in_session);
	g_hash_table_remove(session->handles, GUINT_TO_POINTER(endpoint->handle));
	if (endpoint == session->spacer)
		session->spacer = NULL;
	else
		session->transport->link_count--;
	g_free((void *) endpoint->attach.encoded.data);
	g_free(endpoint->name);
	g_free(endpoint->error);
	g_free(endpoint);
}

void
endpoint_take_attach(Session *session, const Frame *frame)
{
	Transport *transport = session->transport;
	Endpoint *endpoint = endpoint_new(session, frame_number(frame, ATTACH_HANDLE));
	Bytes original = frame->performative.encoded;
	Bytes copy = {g_memdup2(original.data, original.size), original.size};

	amqp_read(&copy, &endpoint->attach);
	endpoint->name = amqp_text(&frame->fields[ATTACH_NAME]);
	endpoint->client_handle = frame_number(frame, ATTACH_HANDLE);
	endpoint->client_sends = !frame_flag(frame, ATTACH_IS_RECEIVER);
	if (endpoint->client_sends)
		endpoint->delivery_count = frame_number(frame, ATTACH_INITIAL_DELIVERY_COUNT);
	g_hash_table_insert(session->by_client_handle, GUINT_TO_POINTER(endpoint->client_handle),
						endpoint);
	transport->link_count++;
	transport->handler->attached(transport->owner, endpoint);
}

AmqpValue
endpoint_field(const Endpoint *endpoint, int field)
{
	return amqp_field(&endpoint->attach, field);
}

SenderSettleMode
endpoint_sender_settle_mode(const Endpoint *endpoint)
{
	AmqpValue mode = endpoint_field(endpoint, ATTACH_SENDER_SETTLE_MODE);

	return mode.type == AMQP_NULL ? SENDER_SETTLE_MIXED : (SenderSettleMode) mode.bits;
}

static void
put_encoded(GByteArray *out, Bytes value)
{
	if (value.data == NULL)
		amqp_put_null(out);
	else
		amqp_put_raw(out, value);
}

void
endpoint_put_terminus(GByteArray *out, bool is_source, Bytes address, Bytes filters)
{
	size_t list;

	amqp_put_descriptor(out, is_source ? SOURCE_DESCRIPTOR : TARGET_DESCRIPTOR);
	list = amqp_open(out, AMQP_LIST);
	amqp_put_bytes(out, AMQP_STRING, address);
	if (filters.data != NULL)
	{
		for (int field = TERMINUS_ADDRESS + 1; field < SOURCE_FILTERS; field++)
			amqp_put_null(out);
		amqp_put_raw(out, filters);
	}
	amqp_close_padded(out, list, is_source ? SOURCE_FIELDS : TARGET_FIELDS);
}

/* To echo more than the address, such as a capability, would be to promise it. */
static void
echo_terminus(GByteArray *out, const Endpoint *endpoint, int field, const AttachAnswer *answer)
{
	AmqpValue theirs = endpoint_field(endpoint, field);
	AmqpValue address = amqp_field(&theirs, TERMINUS_ADDRESS);

	if (answer == NULL || theirs.type == AMQP_NULL)
		amqp_put_null(out);
	else
		endpoint_put_terminus(out, field == ATTACH_SOURCE,
							  amqp_is_text(&address) ? address.content : (Bytes){0},
							  field == ATTACH_SOURCE ? answer->filters : (Bytes){0});
}

/* With no answer it has no termini, which tells the client that the link is refused. */
static void
send_attach(Endpoint *endpoint, const AttachAnswer *answer)
{
	Session *session = endpoint->session;
	GByteArray *out = output_begin(session->transport, session->channel, PERFORMATIVE_ATTACH);

	amqp_put_bytes(out, AMQP_STRING, endpoint_field(endpoint, ATTACH_NAME).content);
	amqp_put_integer(out, AMQP_UINT, endpoint->handle);
	amqp_put_integer(out, AMQP_BOOLEAN, endpoint->client_sends);
	amqp_put_integer(out, AMQP_UBYTE, endpoint_sender_settle_mode(endpoint));
	amqp_put_integer(out, AMQP_UBYTE,
					 (int64_t) endpoint_field(endpoint, ATTACH_RECEIVER_SETTLE_MODE).bits);
	if (answer != NULL && answer->source.data != NULL)
		amqp_put_raw(out, answer->source);
	else
		echo_terminus(out, endpoint, ATTACH_SOURCE, answer);
	if (answer != NULL && answer->target.data != NULL)
		amqp_put_raw(out, answer->target);
	else
		echo_terminus(out, endpoint, ATTACH_TARGET, answer);
	amqp_put_null(out); /* unsettled */
	amqp_put_null(out); /* incomplete-unsettled */
	amqp_put_integer(out, AMQP_UINT, 0);
	if (answer != NULL)
	{
		amqp_put_integer(out, AMQP_ULONG, (int64_t) answer->max_message_size);
		amqp_put_null(out); /* offered-capabilities */
		amqp_put_null(out); /* desired-capabilities */
		put_encoded(out, answer->properties);
	}
	output_finish(session->transport, (Bytes){0});
	endpoint->is_attached = true;
}

void
endpoint_attach(Endpoint *endpoint, const AttachAnswer *answer)
{
	g_assert(!endpoint->is_attached && !endpoint->client_has_left);
	send_attach(endpoint, answer);
}

void
endpoint_set_error(Endpoint *endpoint, const Failure *failure)
{
	if (endpoint->error == NULL)
		endpoint->error = g_memdup2(failure, sizeof(*failure));
}

static void
send_detach(Endpoint *endpoint)
{
	Session *session = endpoint->session;
	bool closes =
		!endpoint->client_awaits_detach || endpoint->client_has_closed || !endpoint->is_attached;
	GByteArray *out;

	if (!endpoint->is_attached)
		send_attach(endpoint, NULL);
	out = output_begin(session->transport, session->channel, PERFORMATIVE_DETACH);
	amqp_put_integer(out, AMQP_UINT, endpoint->handle);
	amqp_put_integer(out, AMQP_BOOLEAN, closes);
	output_put_error(session->transport, endpoint->error);
	output_finish(session->transport, (Bytes){0});
}

/*
 * The deliveries are not settled.  Told that they were, the JavaScript SDK would
 * not settle their messages by other means, and would take a settlement that it
 * has begun for a success.
 */
void
endpoint_release(Endpoint *endpoint)
{
	Session *session = endpoint->session;

	g_assert(!endpoint->is_released);
	endpoint->is_released = true;
	endpoint->owner = NULL;
	deliveries_free(endpoint);
	if (!endpoint->client_has_left || endpoint->client_awaits_detach)
		send_detach(endpoint);
	if (endpoint->client_has_left)
	{
		endpoint_free(endpoint);
		session_end_if_done(session);
	}
}

void
endpoint_take_leave(Endpoint *endpoint, const Frame *detach)
{
	Session *session = endpoint->session;

	if (g_hash_table_lookup(session->by_client_handle, GUINT_TO_POINTER(endpoint->client_handle)) ==
		endpoint)
		g_hash_table_remove(session->by_client_handle, GUINT_TO_POINTER(endpoint->client_handle));
	endpoint->client_has_left = true;
	endpoint->client_awaits_detach = detach != NULL;
	endpoint->client_has_closed = detach != NULL && frame_flag(detach, DETACH_CLOSED);

	if (endpoint->is_released)
		endpoint_free(endpoint);
	else if (endpoint->owner == NULL)
		endpoint_release(endpoint);
	else
		session->transport->handler->left(endpoint);
}

void
endpoint_give_credit(Endpoint *endpoint, uint32_t credit)
{
	g_assert(endpoint->client_sends && endpoint->is_attached);
	endpoint->credit = credit;
	output_flow(endpoint->session, endpoint, false);
}

/*
 * The client counts its credit from the last message that it has seen, so those on their way use it
 * up.
 */
static void
take_credit(Endpoint *endpoint, const Frame *frame)
{
	uint32_t seen = frame_number(frame, FLOW_DELIVERY_COUNT);
	uint32_t credit = frame_number(frame, FLOW_LINK_CREDIT);
	int32_t on_their_way = (int32_t) (endpoint->delivery_count - seen);
	Flow flow = {credit, (int32_t) (seen + credit - endpoint->credit_limit),
				 frame->fields[FLOW_PROPERTIES]};

	endpoint->credit = CLAMP((int64_t) credit - on_their_way, 0, UINT32_MAX);
	endpoint->credit_limit = seen + credit;
	endpoint->is_draining = frame_flag(frame, FLOW_DRAIN);
	endpoint_mark_ready(endpoint);
	if (endpoint->owner != NULL)
		endpoint->session->transport->handler->flowed(endpoint, &flow);
}

void
endpoint_take_flow(Endpoint *endpoint, const Frame *frame)
{
	if (!endpoint->client_sends && frame_has(frame, FLOW_LINK_CREDIT))
		take_credit(endpoint, frame);
	if (frame_flag(frame, FLOW_ECHO) && endpoint->is_attached && !endpoint->is_released)
		output_flow(endpoint->session, endpoint, false);
}

/*
 * The answer goes even if no credit is left.  The last of it may have gone on a
 * message that crossed the drain, and the JavaScript SDK closes a link whose
 * drain is not answered, which loses it its session.
 */
bool
endpoint_drain(Endpoint *endpoint)
{
	if (!endpoint->is_attached || endpoint_can_send(endpoint))
		return false;
	endpoint->delivery_count += endpoint->credit;
	endpoint->credit = 0;
	endpoint->is_draining = false;
	output_flow(endpoint->session, endpoint, true);
	return true;
}

/*
 * A delivery id is only handed back in the answer, and need not be new or in
 * order: the threads of the Python SDK's lock renewer sometimes use one twice.
 */
bool
endpoint_take_transfer(Endpoint *endpoint, const Frame *frame, Failure *failure)
{
	const Transport *transport = endpoint->session->transport;
	bool has_id = frame_has(frame, TRANSFER_DELIVERY_ID);
	uint32_t id = frame_number(frame, TRANSFER_DELIVERY_ID);
	Transfer transfer = {
		.state = frame->fields[TRANSFER_STATE],
		.payload = frame->payload,
		.is_first = !endpoint->is_amid_message,
		.is_last = !frame_flag(frame, TRANSFER_MORE) || frame_flag(frame, TRANSFER_ABORTED),
		.is_aborted = frame_flag(frame, TRANSFER_ABORTED),
	};

	if (!endpoint->client_sends)
		return failure_set(failure, FAILURE_FRAMING, "A message was sent on a link for receiving.");
	if (transfer.is_first && !has_id)
		return failure_set(failure, FAILURE_FRAMING, "A message's first frame has no delivery id.");
	if (!transfer.is_first && has_id && id != endpoint->arriving.id)
		return failure_set(failure, FAILURE_FRAMING,
						   "A message was begun before the last on its link was whole.");

	/* Later frames need not repeat what the first has said. */
	if (transfer.is_first)
	{
		endpoint->arriving = (Receipt){.id = id};
		endpoint->arriving_format = frame_number(frame, TRANSFER_MESSAGE_FORMAT);
		endpoint->delivery_count++;
		endpoint->credit -= endpoint->credit > 0;
	}
	endpoint->arriving.client_has_settled |=
		frame_flag(frame, TRANSFER_SETTLED) || transfer.is_aborted;
	endpoint->is_amid_message = !transfer.is_last;
	transfer.receipt = endpoint->arriving;
	transfer.message_format = endpoint->arriving_format;

	/* Left without an answer, a message on a link that has failed would keep its sender waiting. */
	if (endpoint->error != NULL && transfer.is_first)
		endpoint_answer(endpoint, transfer.receipt, endpoint->error);
	if (endpoint->error == NULL && endpoint->owner != NULL)
		transport->handler->transferred(endpoint, &transfer);
	else if (transport->handler->dropped != NULL)
		transport->handler->dropped(transport->owner, &transfer.state);
	return true;
}

void
endpoint_answer(Endpoint *endpoint, Receipt receipt, const Failure *failure)
{
	if (!receipt.client_has_settled)
		output_settlement(endpoint->session, true, receipt.id,
						  failure ? DELIVERY_REJECTED : DELIVERY_ACCEPTED, failure);
}

void
endpoint_answer_with(Endpoint *endpoint, Receipt receipt, Bytes state)
{
	if (!receipt.client_has_settled)
		output_state(endpoint->session, true, receipt.id, true, state);
}
