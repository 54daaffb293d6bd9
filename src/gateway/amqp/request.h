/*
 * request.h
 *		A request to $cbs or $management, and its reply.
 */
#ifndef SBMSG_GATEWAY_REQUEST_H
#define SBMSG_GATEWAY_REQUEST_H

#include "amqp/transaction.h"
#include "wire/value.h"

/* All of it lasts until the request is answered, which must happen exactly once. */
typedef struct Request
{
	const char *entity; /* the address without "/$management", in lower case */
	char *token;		/* to run jobs with; NULL at $cbs */
	char *operation;
	AmqpValue properties; /* the application properties */
	AmqpValue body;
	Dialect dialect; /* of the client, for the reply */

	/*
	 * The lock tokens, end to end, of messages that are to be deleted as the reply goes; or NULL.
	 * An answer may set it.
	 */
	GByteArray *to_delete;

	/* The transaction that its transfer named, which may end before the request does. */
	bool is_transactional;
	TransactionId transaction_id;

	/* The rest is for request.c. */
	Link *link;
	GByteArray *message;
	AmqpValue id;
	char *reply_to;
} Request;

/* The link on which the client takes replies. */
extern const LinkKind reply_kind;

/* Returns a request once all of it has arrived, unless it had to be refused. */
extern Request *request_read(Link *link, const Transfer *transfer);

/* For one that is transactional.  NULL, with a failure, unless its transaction is open. */
extern Transaction *request_transaction(const Request *request, Failure *failure);

/* If it names a transaction that is open, dooms that. */
extern void request_doom_transaction(const Request *request, const Failure *failure);

/* A link's requests run in order. */
extern void request_submit(Request *request, Job *job);

/*
 * The body is one encoded value, or NULL for none.  Both free the request; this frees the body too.
 */
extern void request_reply(Request *request, int status, GByteArray *body);
extern void request_fail(Request *request, const Failure *failure);

/*
 * A new string: the id of the session that the receiver named by "associated-link-name" holds.
 * Else NULL.
 */
extern char *request_associated_session(const Request *request);

/* The link that "associated-link-name" names, or else the request's own. */
extern const Link *request_associated_link(const Request *request);

/* The token of this session, if a link of the same connection holds it; else absent. */
extern Bytes request_session_token(const Request *request, const char *session_id);

/* Tells that link how long its lock now has left. */
extern void request_session_renewed(const Request *request, const char *session_id,
									int64_t milliseconds_left);

#endif
