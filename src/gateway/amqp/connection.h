/*
 * connection.h
 *		A client's AMQP connection: what its links share.
 *
 * Callbacks do their part and mark links as due.  The connection's turn, which
 * follows in the same round of the event loop, serves those links.  Only there
 * is a link or the connection freed.
 */
#ifndef SBMSG_GATEWAY_CONNECTION_H
#define SBMSG_GATEWAY_CONNECTION_H

#include "amqp/credentials.h"
#include "base/budget.h"
#include "net/peer.h"
#include "transport/transport.h"
#include "wire/dialect.h"

typedef struct Connection
{
	Peer *peer; /* NULL once it has gone, and the transport with it */
	Transport *transport;
	Credentials *credentials;
	Dialect dialect;
	struct Claim *claim; /* on its client id, or NULL; see opening.c */
	bool is_closing;	 /* it takes no more input, and closes when its links have ended */
	Failure *error;		 /* why, or NULL */

	int64_t heard_at; /* these two are in monotonic milliseconds */
	int64_t spoke_at;
	uint64_t output_noted; /* the transport's output_total at that time */

	struct event *turn;
	struct event *rest; /* pending until the next round, while it is not read */
	struct event *heartbeat;
	struct event *token_expiry;

	GQueue links; /* until their last job has ended */
	GQueue due;
	GQueue held_back; /* links that wait for leave to receive */
	GQueue leases;	  /* that the client has yet to settle, oldest first */

	GHashTable *transactions; /* those that are open, by id; NULL until the first */

	size_t size_being_deleted; /* how much of the socket's room is spoken for; see deleter.c */

	/* What the client may make us keep. */
	Account *account;
	int refused_tokens;
	int receives;		   /* submitted and unfinished */
	int requests;		   /* to $cbs or $management, and unanswered */
	size_t work_size;	   /* of jobs and requests that are unfinished */
	size_t partial_size;   /* of messages that have partly arrived */
	size_t buffered_size;  /* of its open transactions */
	size_t stranger_input; /* read before it authenticated */
	uint64_t input_total;
} Connection;

extern void connection_wake(Connection *connection);

/* Bytes of output that the socket has yet to take. */
extern size_t connection_unwritten(const Connection *connection);

/*
 * Brings its account up to date.  Call this after a change to what it holds that others must see at
 * once.
 */
extern void connection_update_account(Connection *connection);

/* Returns false, with a failure that SDKs retry. */
extern bool refuse_for_memory(Failure *failure);

/* The failure, if there is one, is the client's to read and is logged. */
extern void connection_close(Connection *connection, const Failure *failure);

#endif
