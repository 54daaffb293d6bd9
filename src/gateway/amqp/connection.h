/*
 * connection.h
 *		A client's AMQP connection: what its links share.
 *
 * Callbacks change Proton's objects and mark links as due.  The connection's
 * turn, which follows in the same round of the event loop, serves those links
 * and writes the output.  Only there is anything freed.
 */
#ifndef SBMSG_GATEWAY_CONNECTION_H
#define SBMSG_GATEWAY_CONNECTION_H

#include <proton/connection_driver.h>
#include <proton/engine.h>

#include "amqp/credentials.h"
#include "amqp/dialogue.h"
#include "net/peer.h"

typedef struct Connection
{
	Peer *peer; /* NULL once it has gone, and the driver with it */
	pn_connection_driver_t driver;
	Dialogue dialogue;
	Credentials *credentials;
	const Frame *frame; /* the one whose events are being handled, or NULL */
	bool is_closing;	/* it takes no more input, and closes when its links have ended */

	struct event *turn;
	struct event *rest; /* pending until the next round, while it is not read */
	struct event *heartbeat;
	struct event *token_expiry;

	GQueue links; /* until their last job has ended */
	GQueue due;
	GQueue held_back; /* links that wait for leave to receive */
	GQueue leases;	  /* that the client has yet to settle, oldest first */

	/* What the client may make us keep. */
	int session_count;
	int link_count;
	int refused_tokens;
	int receives;		   /* submitted and unfinished */
	size_t work_size;	   /* of jobs and requests that are unfinished */
	size_t partial_size;   /* of messages that have partly arrived */
	size_t unsettled_size; /* of deliveries that it has not settled */
	size_t stranded_size;  /* of deliveries that Proton can neither send nor free */
	size_t stranger_input; /* read before it authenticated */

	uint64_t output_total;
} Connection;

extern void connection_wake(Connection *connection);

/* Gives Proton input, or a frame of our own making as if it were the client's. */
extern void connection_feed(Connection *connection, Bytes input);
extern void connection_feed_made(Connection *connection, uint16_t channel, Performative kind, Bytes fields);

/* Moves what Proton has to say into the peer's output, or throws it away. */
extern void connection_write(Connection *connection);
extern void connection_discard_output(Connection *connection);
extern size_t connection_unwritten(const Connection *connection);

/* Proton would keep what it could not send on a link that goes.  This frees those that are unsettled. */
extern void abort_unsent_deliveries(pn_link_t *pn);

/* Frees a link that both ends have detached, saying nothing of its deliveries. */
extern void connection_free_link(Connection *connection, pn_link_t *pn);

/* The failure, if there is one, is the client's to read and is logged. */
extern void connection_close(Connection *connection, const Failure *failure);

#endif
