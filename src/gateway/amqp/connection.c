/*
 * connection.c
 *		A client's AMQP connection: what its links share.
 */
#include "amqp/connection.h"
#include "amqp/data.h"

void
connection_wake(Connection *connection)
{
	event_active(connection->turn, 0, 0);
}

void
connection_feed(Connection *connection, Bytes input)
{
	while (input.size > 0)
	{
		ssize_t taken = pn_transport_push(connection->driver.transport, (const char *) input.data, input.size);

		if (taken <= 0)
			return;
		input = (Bytes){input.data + taken, input.size - taken};
	}
}

void
connection_feed_made(Connection *connection, uint16_t channel, Performative kind, Bytes fields)
{
	g_autoptr(GByteArray) frame = frame_make(channel, kind, fields);

	connection_feed(connection, bytes_of_array(frame));
}

void
connection_write(Connection *connection)
{
	pn_bytes_t output = pn_connection_driver_write_buffer(&connection->driver);

	while (output.size > 0)
	{
		evbuffer_add(peer_output(connection->peer), output.start, output.size);
		connection->output_total += output.size;
		output = pn_connection_driver_write_done(&connection->driver, output.size);
	}
}

void
connection_discard_output(Connection *connection)
{
	pn_bytes_t output = pn_connection_driver_write_buffer(&connection->driver);

	while (output.size > 0)
		output = pn_connection_driver_write_done(&connection->driver, output.size);
}

void
abort_unsent_deliveries(pn_link_t *pn)
{
	for (pn_delivery_t *delivery = pn_unsettled_head(pn), *next; delivery != NULL; delivery = next)
	{
		next = pn_unsettled_next(delivery);
		if (pn_delivery_buffered(delivery))
			pn_delivery_abort(delivery);
	}
}

/*
 * Proton settles the deliveries of a link that is freed.  Told so, the
 * JavaScript SDK would not settle their messages by other means, and would take
 * a settlement that it has begun for a success.
 */
void
connection_free_link(Connection *connection, pn_link_t *pn)
{
	bool is_sender = pn_link_is_sender(pn);

	connection_write(connection);
	abort_unsent_deliveries(pn);
	pn_link_free(pn);
	if (is_sender)
		connection_discard_output(connection);
}

size_t
connection_unwritten(const Connection *connection)
{
	return evbuffer_get_length(peer_output(connection->peer));
}

void
connection_close(Connection *connection, const Failure *failure)
{
	if (connection->is_closing)
		return;
	connection->is_closing = true;
	if (failure != NULL)
		condition_set(pn_connection_condition(connection->driver.connection), failure);
	if (failure != NULL && failure->kind != FAILURE_FORCED)
		log_line("%s: closing the connection: %s", peer_name(connection->peer), failure->description);
	connection_wake(connection);
}
