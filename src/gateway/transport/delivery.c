/*
 * delivery.c
 *		The messages that we send: their wait for credit, their frames, and their
 *		settlement.
 *
 * A session's links take turns, a whole message at a time.
 */
#include "base/program.h"
#include "transport/delivery.h"
#include "transport/output.h"
#include "transport/spacer.h"

/* Messages wait while the output has this much, so that a large one is not kept twice. */
#define FULL_OUTPUT (2 * MIB)

/* About what a queued delivery takes besides its message. */
#define DELIVERY_OVERHEAD KIB

static size_t
queued_size_of(const Delivery *delivery)
{
	return delivery->message->len + DELIVERY_OVERHEAD;
}

static void
drop_message(Delivery *delivery)
{
	Endpoint *endpoint = delivery->endpoint;

	queue_leave(&endpoint->queued, &delivery->in_endpoint);
	endpoint->queued_size -= queued_size_of(delivery);
	endpoint->session->transport->queued_size -= queued_size_of(delivery);
	g_clear_pointer(&delivery->message, g_byte_array_unref);
}

void
delivery_free(Delivery *delivery)
{
	Session *session = delivery->endpoint->session;

	if (delivery->message != NULL)
		drop_message(delivery);
	queue_leave(&delivery->endpoint->unsettled, &delivery->in_endpoint);
	if (g_hash_table_lookup(session->unsettled_by_id, GUINT_TO_POINTER(delivery->id)) == delivery)
		g_hash_table_remove(session->unsettled_by_id, GUINT_TO_POINTER(delivery->id));
	queue_leave(&session->unsettled, &delivery->in_session);
	g_free(delivery);
}

void
deliveries_free(Endpoint *endpoint)
{
	endpoint_stop(endpoint);
	while (endpoint->queued.length > 0)
		delivery_free(g_queue_peek_head(&endpoint->queued));
	while (endpoint->unsettled.length > 0)
		delivery_free(g_queue_peek_head(&endpoint->unsettled));
}

static Delivery *
next_delivery(const Endpoint *endpoint)
{
	return g_queue_peek_head((GQueue *) &endpoint->queued);
}

bool
endpoint_can_send(const Endpoint *endpoint)
{
	const Delivery *next = next_delivery(endpoint);

	return next != NULL && !endpoint->is_stopped && (next->has_begun || endpoint->credit > 0);
}

uint32_t
endpoint_room(const Endpoint *endpoint)
{
	const Delivery *next = next_delivery(endpoint);
	uint32_t waiting = endpoint->queued.length - (next != NULL && next->has_begun);

	return endpoint->credit > waiting ? endpoint->credit - waiting : 0;
}

uint32_t
session_room(const Session *session)
{
	return session->spacer ? session->client_window / 2 : session->client_window;
}

/* Its session has been waiting too, and goes on when the others do. */
void
endpoint_end_reservation(Endpoint *endpoint)
{
	Session *session = endpoint->session;
	Transport *transport = session->transport;

	if (!endpoint->has_reservation)
		return;
	endpoint->has_reservation = false;
	transport->must_resume = --transport->reservations == 0;
	queue_join(&transport->backed_up, &session->in_backed_up, session);
}

void
endpoint_stop(Endpoint *endpoint)
{
	endpoint_end_reservation(endpoint);
	endpoint->is_stopped = true;
	queue_leave(&endpoint->session->ready, &endpoint->in_ready);
}

void
endpoint_mark_ready(Endpoint *endpoint)
{
	if (endpoint_can_send(endpoint))
		queue_join(&endpoint->session->ready, &endpoint->in_ready, endpoint);
}

bool
output_is_full(const Transport *transport)
{
	return evbuffer_get_length(transport->output) >= FULL_OUTPUT;
}

static void
begin_delivery(Delivery *delivery)
{
	Endpoint *endpoint = delivery->endpoint;

	delivery->has_begun = true;
	delivery->id = endpoint->session->next_delivery_id++;
	endpoint->delivery_count++;
	endpoint->credit--;
}

static void
write_frame(Delivery *delivery)
{
	Session *session = delivery->endpoint->session;
	Transport *transport = session->transport;
	size_t left = delivery->message->len - delivery->written;
	size_t size = MIN(left - delivery->held, transport->max_frame_size - TRANSFER_OVERHEAD);
	Bytes piece = {delivery->message->data + delivery->written, size};
	GByteArray *out = output_begin(transport, session->channel, PERFORMATIVE_TRANSFER);

	amqp_put_integer(out, AMQP_UINT, delivery->endpoint->handle);
	amqp_put_integer(out, AMQP_UINT, delivery->id);
	amqp_put_bytes(out, AMQP_BINARY, (Bytes){delivery->tag, sizeof(delivery->tag)});
	amqp_put_integer(out, AMQP_UINT, 0); /* message-format */
	amqp_put_integer(out, AMQP_BOOLEAN, delivery->owner == NULL);
	amqp_put_integer(out, AMQP_BOOLEAN, piece.size < left);
	output_finish(transport, piece);
	delivery->written += piece.size;
	session->next_outgoing_id++;
	session->client_window--;
}

/*
 * Only now can the client's word settle it: a range of ids must not complete a message that it has
 * not had.
 */
static void
finish_delivery(Delivery *delivery)
{
	Endpoint *endpoint = delivery->endpoint;
	Session *session = endpoint->session;

	if (delivery->owner == NULL)
	{
		delivery_free(delivery);
		return;
	}
	drop_message(delivery);
	delivery->end_of_output = session->transport->output_total;
	queue_join(&endpoint->unsettled, &delivery->in_endpoint, delivery);
	queue_join(&session->unsettled, &delivery->in_session, delivery);
	g_hash_table_insert(session->unsettled_by_id, GUINT_TO_POINTER(delivery->id), delivery);
}

/* Writes the message's next frame.  True if that was its last. */
static bool
advance(Delivery *delivery)
{
	if (!delivery->has_begun)
		begin_delivery(delivery);
	write_frame(delivery);
	if (delivery->written < delivery->message->len)
		return false;
	finish_delivery(delivery);
	return true;
}

Delivery *
delivery_queue(Endpoint *endpoint, GByteArray *message, void *owner)
{
	Delivery *delivery = g_new0(Delivery, 1);

	g_assert(endpoint->is_attached && !endpoint->is_released && !endpoint->client_sends &&
			 message->len > 0);
	delivery->endpoint = endpoint;
	delivery->owner = owner;
	delivery->message = message;
	queue_join(&endpoint->queued, &delivery->in_endpoint, delivery);
	endpoint->queued_size += queued_size_of(delivery);
	endpoint->session->transport->queued_size += queued_size_of(delivery);
	return delivery;
}

bool
delivery_awaits_clearance(const Delivery *delivery)
{
	return delivery->held > 0 && delivery->written + delivery->held == delivery->message->len;
}

/* Links may have reservations together, but none gets one ahead of a session that is waiting. */
static bool
must_wait_for_output(const Delivery *next)
{
	const Transport *transport = next->endpoint->session->transport;

	if (next->is_cleared || next->endpoint->has_reservation)
		return false;
	if (output_is_full(transport))
		return true;
	if (delivery_awaits_clearance(next))
		return transport->backed_up.length > 0 && !transport->is_resuming;
	return transport->reservations > 0;
}

static void
reserve(Endpoint *endpoint)
{
	Transport *transport = endpoint->session->transport;

	if (endpoint->has_reservation)
		return;
	endpoint->has_reservation = true;
	transport->reservations++;
	transport->handler->progressed(endpoint);
}

/* Messages that were cleared together go together, since the room was found for them all. */
static void
end_turn(Endpoint *endpoint)
{
	if (endpoint_can_send(endpoint) && next_delivery(endpoint)->is_cleared)
		return;
	queue_leave(&endpoint->session->ready, &endpoint->in_ready);
	endpoint_mark_ready(endpoint);
	if (!endpoint_can_send(endpoint) && endpoint->owner != NULL)
		endpoint->session->transport->handler->progressed(endpoint);
}

void
deliveries_send(Session *session)
{
	Endpoint *endpoint;

	while ((endpoint = g_queue_peek_head(&session->ready)) != NULL)
	{
		if (!endpoint_can_send(endpoint))
		{
			end_turn(endpoint);
			continue;
		}
		if (session->client_window == 0)
			return;
		if (must_wait_for_output(next_delivery(endpoint)))
		{
			queue_join(&session->transport->backed_up, &session->in_backed_up, session);
			return;
		}
		if (delivery_awaits_clearance(next_delivery(endpoint)))
		{
			reserve(endpoint);
			return;
		}

		if (spacer_must_precede(next_delivery(endpoint)))
		{
			if (session->spacer->credit == 0)
				return;
			advance(delivery_queue(session->spacer, spacer_message(), NULL));
		}
		else if (advance(next_delivery(endpoint)))
			end_turn(endpoint);
	}
}

Delivery *
delivery_send(Endpoint *endpoint, const uint8_t tag[DELIVERY_TAG_SIZE], GByteArray *message,
			  void *owner)
{
	Delivery *delivery = delivery_queue(endpoint, message, owner);

	g_assert(owner != NULL);
	memcpy(delivery->tag, tag, DELIVERY_TAG_SIZE);
	endpoint_mark_ready(endpoint);
	deliveries_send(endpoint->session);
	return delivery;
}

void
delivery_send_settled(Endpoint *endpoint, GByteArray *message)
{
	delivery_queue(endpoint, message, NULL);
	endpoint_mark_ready(endpoint);
	deliveries_send(endpoint->session);
}

void
delivery_settle(Delivery *delivery, DeliveryState state, const Failure *failure)
{
	g_assert(delivery->message == NULL);
	if (!delivery->client_has_settled)
		output_settlement(delivery->endpoint->session, false, delivery->id, state, failure);
	delivery_free(delivery);
}

void
delivery_report(Delivery *delivery, Bytes state, bool settles)
{
	g_assert(delivery->message == NULL);
	if (!delivery->client_has_settled)
		output_state(delivery->endpoint->session, false, delivery->id, settles, state);
	if (settles)
		delivery_free(delivery);
}

void
delivery_refuse(Delivery *delivery, const Failure *failure)
{
	g_assert(delivery->message == NULL && !delivery->client_has_settled);
	output_refusal(delivery->endpoint->session, delivery->id, failure);
}

/* True if it has an owner to tell. */
static bool
dispose(Delivery *delivery, const Frame *frame, const Disposition *disposition)
{
	delivery->client_has_settled |= frame_flag(frame, DISPOSITION_SETTLED);
	if (delivery->endpoint->owner == NULL)
		return false;
	delivery->endpoint->session->transport->handler->disposed(delivery, disposition);
	return true;
}

/* Returns how many of the range's deliveries have reached an owner. */
static uint32_t
dispose_range(Session *session, const Frame *frame, const Disposition *disposition)
{
	uint32_t first = frame_number(frame, DISPOSITION_FIRST);
	uint32_t reached = 0;

	/* A range may be far longer than the list, or far shorter. */
	if (disposition->range_size <= session->unsettled.length)
	{
		for (uint32_t i = 0; i < disposition->range_size; i++)
		{
			Delivery *delivery =
				g_hash_table_lookup(session->unsettled_by_id, GUINT_TO_POINTER(first + i));

			reached += delivery != NULL && dispose(delivery, frame, disposition);
		}
		return reached;
	}
	for (GList *node = session->unsettled.head, *next; node != NULL; node = next)
	{
		Delivery *delivery = node->data;

		next = node->next;
		reached +=
			delivery->id - first < disposition->range_size && dispose(delivery, frame, disposition);
	}
	return reached;
}

bool
deliveries_take_disposition(Session *session, const Frame *frame, Failure *failure)
{
	const Transport *transport = session->transport;
	uint32_t first = frame_number(frame, DISPOSITION_FIRST);
	uint32_t span =
		frame_has(frame, DISPOSITION_LAST) ? frame_number(frame, DISPOSITION_LAST) - first : 0;
	Disposition disposition = {frame->fields[DISPOSITION_STATE], span + 1};

	if (span > INT32_MAX)
		return failure_set(failure, FAILURE_FRAMING,
						   "A disposition's last delivery comes before its first.");

	/*
	 * We settle what the client sends in the act of answering it, so a sender has nothing to add.
	 */
	if (!frame_flag(frame, DISPOSITION_IS_RECEIVER))
		return true;

	if (dispose_range(session, frame, &disposition) < disposition.range_size &&
		transport->handler->dropped != NULL)
		transport->handler->dropped(transport->owner, &disposition.state);
	return true;
}
