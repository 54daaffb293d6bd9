/*
 * output.c
 *		How the files of this layer write frames.
 */
#include "transport/output.h"

/* Enough for all of a frame but its error's description. */
#define ERROR_FRAME_OVERHEAD 128

void
output_add(Transport *transport, Bytes bytes)
{
	if (bytes.size > 0 && evbuffer_add(transport->output, bytes.data, bytes.size) != 0)
		g_error("out of memory");
	transport->output_total += bytes.size;
}

GByteArray *
output_begin(Transport *transport, uint16_t channel, Performative kind)
{
	transport_flush(transport);
	frame_begin(transport->frame, FRAME_AMQP, channel, kind);
	return transport->frame;
}

void
output_finish(Transport *transport, Bytes payload)
{
	frame_finish(transport->frame, payload.size);
	output_add(transport, bytes_of_array(transport->frame));
	output_add(transport, payload);
}

void
output_put_error(Transport *transport, const Failure *failure)
{
	frame_put_error(transport->frame, failure, transport->max_frame_size - ERROR_FRAME_OVERHEAD);
}

void
output_flow(Session *session, const Endpoint *endpoint, bool answers_drain)
{
	GByteArray *out = output_begin(session->transport, session->channel, PERFORMATIVE_FLOW);

	amqp_put_integer(out, AMQP_UINT, session->next_incoming_id);
	amqp_put_integer(out, AMQP_UINT, WIDE_WINDOW);
	amqp_put_integer(out, AMQP_UINT, session->next_outgoing_id);
	amqp_put_integer(out, AMQP_UINT, WIDE_WINDOW);
	if (endpoint != NULL)
	{
		amqp_put_integer(out, AMQP_UINT, endpoint->handle);
		amqp_put_integer(out, AMQP_UINT, endpoint->delivery_count);
		amqp_put_integer(out, AMQP_UINT, endpoint->credit);
		amqp_put_null(out); /* available */
		amqp_put_integer(out, AMQP_BOOLEAN, answers_drain);
	}
	output_finish(session->transport, (Bytes){0});
}

static void
write_range(SettledRange range, bool settles, const Failure *failure)
{
	Transport *transport = range.session->transport;
	GByteArray *out = transport->frame;
	size_t state;

	frame_begin(out, FRAME_AMQP, range.session->channel, PERFORMATIVE_DISPOSITION);
	amqp_put_integer(out, AMQP_BOOLEAN, range.is_incoming);
	amqp_put_integer(out, AMQP_UINT, range.first);
	amqp_put_integer(out, AMQP_UINT, range.last);
	amqp_put_integer(out, AMQP_BOOLEAN, settles);
	amqp_put_descriptor(out, range.state);
	state = amqp_open(out, AMQP_LIST);
	if (range.state == DELIVERY_REJECTED)
		output_put_error(transport, failure);
	amqp_close_padded(out, state, range.state == DELIVERY_MODIFIED ? 3 : 0);
	output_finish(transport, (Bytes){0});
}

void
transport_flush(Transport *transport)
{
	if (transport->settled.session != NULL)
		write_range(transport->settled, true, NULL);
	transport->settled.session = NULL;
}

void
output_settlement(Session *session, bool is_incoming, uint32_t id, DeliveryState state,
				  const Failure *failure)
{
	SettledRange *pending = &session->transport->settled;
	SettledRange range = {session, is_incoming, state, id, id};

	g_assert(failure == NULL || state == DELIVERY_REJECTED);

	/*
	 * Most clients count up from a range's first id to its last, so a range must not wrap around.
	 */
	if (failure == NULL && pending->session == session && pending->is_incoming == is_incoming &&
		pending->state == state && id == pending->last + 1 && id != 0)
	{
		pending->last = id;
		return;
	}
	transport_flush(session->transport);
	if (failure != NULL)
		write_range(range, true, failure);
	else
		*pending = range;
}

void
output_refusal(Session *session, uint32_t id, const Failure *failure)
{
	transport_flush(session->transport);
	write_range((SettledRange){session, false, DELIVERY_REJECTED, id, id}, false, failure);
}

void
output_state(Session *session, bool is_incoming, uint32_t id, bool settles, Bytes state)
{
	GByteArray *out = output_begin(session->transport, session->channel, PERFORMATIVE_DISPOSITION);

	amqp_put_integer(out, AMQP_BOOLEAN, is_incoming);
	amqp_put_integer(out, AMQP_UINT, id);
	amqp_put_integer(out, AMQP_UINT, id);
	amqp_put_integer(out, AMQP_BOOLEAN, settles);
	amqp_put_raw(out, state);
	output_finish(session->transport, (Bytes){0});
}
