/*
 * drain.c
 *		Telling a client that its link has no credit left.
 *
 * Proton answers a drain only if there is credit to use up.  But the last of it
 * may go on a message that crosses the drain, and the JavaScript SDK then closes
 * the link for want of an answer, which loses it its session.
 */
#include "amqp/drain.h"
#include "wire/writer.h"

/* Has Proton drain credit that the client never gave. */
static void
advance_count(Link *link, uint32_t count, uint32_t credit)
{
	SessionWindow window = dialogue_window(&link->connection->dialogue, link->channel);
	const uint32_t numbers[] = {window.next_id, window.size, 0, 0, link->handle, count, credit, 0};
	g_autoptr(GByteArray) fields = g_byte_array_new();

	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
		amqp_put_integer(fields, AMQP_UINT, numbers[i]);
	amqp_put_integer(fields, AMQP_BOOLEAN, true);
	connection_feed_made(link->connection, link->channel, PERFORMATIVE_FLOW, bytes_of_array(fields));
	pn_link_drained(link->pn);
}

void
drain_answer(Link *link, uint32_t limit)
{
	/* They add up to 2^32, which brings the delivery count round to where it was. */
	static const uint32_t steps[] = {INT32_MAX, INT32_MAX, 2};
	uint32_t count = limit - (uint32_t) pn_link_credit(link->pn);
	bool had_credit = pn_link_drained(link->pn) > 0;

	connection_write(link->connection);
	if (had_credit)
		return;

	/* The client hears only of the last step. */
	for (size_t i = 0; i < G_N_ELEMENTS(steps); i++)
	{
		connection_discard_output(link->connection);
		advance_count(link, count, steps[i]);
		count += steps[i];
	}
	connection_write(link->connection);
}
