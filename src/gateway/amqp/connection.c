/*
 * connection.c
 *		A client's AMQP connection: what its links share.
 */
#include "amqp/connection.h"

void
connection_wake(Connection *connection)
{
	event_active(connection->turn, 0, 0);
}

size_t
connection_unwritten(const Connection *connection)
{
	return evbuffer_get_length(peer_output(connection->peer));
}

void
connection_update_account(Connection *connection)
{
	Holdings holdings = {
		.arriving = connection->partial_size,
		.in_hand = connection->work_size,
		.buffered = connection->buffered_size,
		.reserved = (size_t) connection->receives * LARGE_ROW_SIZE,
		.unsent = connection->peer
					  ? connection->transport->queued_size + connection_unwritten(connection)
					  : 0,
	};

	account_set(connection->account, holdings);

	/* An overdraft lasts until the message for which it was taken has been stored. */
	if (holdings.arriving == 0 && holdings.in_hand < MIB)
		account_yield(connection->account);
}

bool
refuse_for_memory(Failure *failure)
{
	return failure_set(failure, FAILURE_BUSY,
					   "The gateway is short of memory, because messages are not being taken.");
}

void
connection_close(Connection *connection, const Failure *failure)
{
	if (connection->is_closing)
		return;
	connection->is_closing = true;
	if (failure != NULL)
		connection->error = g_memdup2(failure, sizeof(*failure));
	if (failure != NULL && failure->kind != FAILURE_FORCED)
		log_line("%s: closing the connection: %s", peer_name(connection->peer),
				 failure->description);
	connection_wake(connection);
}
