/*
 * deleter.h
 *		Messages that a client receives and deletes, until they are deleted.
 */
#ifndef SBMSG_GATEWAY_DELETER_H
#define SBMSG_GATEWAY_DELETER_H

#include "amqp/link.h"

typedef enum DeleterKind
{
	DELETER_OF_MESSAGES,
	DELETER_OF_SESSION, /* whose link closes the session when it ends */
	DELETER_OF_STREAM,	/* whose messages are only previewed, and hold no locks */
	DELETER_OF_REPLIES, /* each of which may carry many messages */
} DeleterKind;

typedef struct Deleter
{
	Link *link;
	DeleterKind kind;
	GQueue parcels; /* oldest first */

	/* The deletion that is under way, if there is one.  It is of the first parcels. */
	Job *job;
	unsigned count;
	size_t size;
} Deleter;

/*
 * Takes over an encoded message, and the lock tokens, end to end, of what must be deleted before it
 * goes.
 */
extern void deleter_send(Deleter *deleter, GByteArray *message, GByteArray *lock_tokens);

/*
 * Releases such locks instead, where there is no link to send the message on.  If that fails, they
 * will lapse.
 */
extern void deleter_release(Link *link, const GByteArray *lock_tokens);

/*
 * Releases the messages whose deletion has not begun, but for one that is partly sent
 * on a link that goes on.  Call it when the link ends.  What is being deleted still goes,
 * even to a client that has detached: the Go SDK keeps what comes before our answer.
 */
extern void deleter_give_back(Deleter *deleter);

/* As a LinkKind's turn() and sever(). */
extern void deleter_take_turn(Deleter *deleter);
extern void deleter_sever(Deleter *deleter);

#endif
