/*
 * intake.h
 *		Putting a client's messages together from their frames.
 */
#ifndef SBMSG_GATEWAY_INTAKE_H
#define SBMSG_GATEWAY_INTAKE_H

#include "amqp/transaction.h"

/*
 * Opens a link on which the client sends.  It is told of one limit on a message's size, and held to
 * another.
 */
extern void intake_open(Link *link, size_t announced_size, size_t max_message_size);

/* The same, for a link that has an answer of its own to the attach. */
extern void intake_open_with(Link *link, const AttachAnswer *answer, size_t max_message_size);

/*
 * Returns the message once it is whole; the caller must then answer it with the
 * transfer's receipt.  A message that is too large ends the link.
 */
extern GByteArray *intake_read(Link *link, const Transfer *transfer);

/*
 * Finds the transaction of the message that was just read, or NULL if it names none.  Fails if the
 * one that it names is not open.
 */
extern bool intake_transaction(const Link *link, Transaction **transaction, Failure *failure);

/*
 * Finds the token for a link that sends via one entity to another: that of its destination.  It is
 * good until the next one is looked for.
 */
extern bool intake_destination_token(const Link *link, const char **token, Failure *failure);

#endif
