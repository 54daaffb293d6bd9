/*
 * clearance.c
 *		Messages whose last bytes go out only on their owner's word, and then at once.
 */
#include "transport/clearance.h"

/* It fits the smallest frame that a client may ask for. */
#define TAIL_SIZE (MIN_CLEARANCE_ROOM - TRANSFER_OVERHEAD)

Delivery *
delivery_send_held(Endpoint *endpoint, GByteArray *message)
{
	Delivery *delivery = delivery_queue(endpoint, message, NULL);

	delivery->held = message->len;
	endpoint_mark_ready(endpoint);
	deliveries_send(endpoint->session);
	return delivery;
}

unsigned
endpoint_count_clearable(const Endpoint *endpoint, unsigned limit, size_t *room)
{
	size_t per_frame = endpoint->session->transport->max_frame_size - TRANSFER_OVERHEAD;
	uint32_t window = endpoint->session->client_window;
	uint32_t credit = endpoint->credit;
	unsigned count = 0;

	for (const GList *node = endpoint->queued.head; node != NULL && count < limit;
		 node = node->next)
	{
		const Delivery *delivery = node->data;
		size_t frames = (delivery->held + per_frame - 1) / per_frame;
		size_t size = delivery->held + frames * TRANSFER_OVERHEAD;

		if (!delivery_awaits_clearance(delivery) || (credit == 0 && !delivery->has_begun) ||
			frames > window || size > *room)
			break;
		credit -= !delivery->has_begun;
		window -= frames;
		*room -= size;
		count++;
	}
	return count;
}

void
delivery_hold_only_tail(Delivery *delivery)
{
	g_assert(delivery->held > TAIL_SIZE);
	delivery->held = TAIL_SIZE;
}

void
delivery_clear(Delivery *delivery)
{
	g_assert(delivery_awaits_clearance(delivery));
	delivery->held = 0;
	delivery->is_cleared = true;
}

void
delivery_withdraw(Delivery *delivery)
{
	g_assert(delivery->held > 0 && !delivery->has_begun);
	delivery_free(delivery);
}

void
endpoint_send_cleared(Endpoint *endpoint)
{
	endpoint_end_reservation(endpoint);
	endpoint_mark_ready(endpoint);
	deliveries_send(endpoint->session);
}
