/*
 * transaction.h
 *		A client's AMQP transaction: the work that waits for its commit.
 *
 * Each piece of work is a job that is enlisted instead of being submitted.  The commit runs them
 * all as one job, in order, and each with its own token.  Until then the database knows nothing of
 * them.
 *
 * A transaction that has missed a piece is doomed: it takes no more, and its commit fails.
 */
#ifndef SBMSG_GATEWAY_TRANSACTION_H
#define SBMSG_GATEWAY_TRANSACTION_H

#include "amqp/link.h"

typedef struct Transaction Transaction;

typedef enum Ending
{
	ENDING_COMMITTED,
	ENDING_ROLLED_BACK,
	ENDING_IN_DOUBT, /* the connection to the database broke during the commit */
} Ending;

/* The failure says why a commit did not succeed, and is otherwise NULL. */
typedef void (*EndCallback)(Ending ending, const Failure *failure, void *context);

typedef void (*CommitCallback)(const Transaction *transaction, void *owner);

/* A field of something that must hear of a commit.  Zeroed, it is in no transaction. */
typedef struct Enlistment
{
	Transaction *transaction; /* NULL again once that has ended */
	CommitCallback committed;
	void *owner;
	GList in_transaction;
} Enlistment;

/*
 * It is in the coordinator's queue until it is ended, which must be no later than the coordinator
 * is.  NULL if the connection has too many.
 */
extern Transaction *transaction_begin(Link *coordinator, GQueue *begun, Failure *failure);

extern Bytes transaction_id(const Transaction *transaction);

/* NULL, with a failure, unless the connection has an open transaction of that id. */
extern Transaction *transaction_find(const Connection *connection, const TransactionId *id,
									 Failure *failure);

/*
 * Takes the job over, and never calls its callback.  If there is no room for it, or the transaction
 * is doomed, it fails and dooms the transaction.
 */
extern bool transaction_enlist(Transaction *transaction, Job *job, Failure *failure);

/* The first reason counts. */
extern void transaction_doom(Transaction *transaction, const Failure *failure);

/* If this state of a delivery names an open transaction, dooms it for having lost that piece. */
extern void transaction_doom_named(const Connection *connection, const AmqpValue *state);

/* Between these two calls a piece is on its way, and a commit would fail for lack of it. */
extern void transaction_await_piece(Transaction *transaction);
extern void transaction_stop_awaiting(Transaction *transaction);

/* Has the entity's receivers woken after the commit. */
extern void transaction_note_send(Transaction *transaction, const char *entity);

/*
 * Has the message abandoned, with that access token, unless the transaction commits.  If there is
 * no room to remember it, its lock is left to lapse.
 */
extern void transaction_abandon_on_rollback(Transaction *transaction, const char *token,
											Bytes lock_token);

/* Joining leaves any other transaction first. */
extern void enlistment_join(Enlistment *enlistment, Transaction *transaction,
							CommitCallback committed, void *owner);
extern void enlistment_leave(Enlistment *enlistment);

/*
 * Commits or rolls back, with jobs of this coordinator.  The callback, which may be NULL, is called
 * once, perhaps from here, after any messages have been abandoned.
 */
extern void transaction_end(Transaction *transaction, Link *coordinator, bool commits,
							EndCallback callback, void *context);

#endif
