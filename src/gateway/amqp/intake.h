/*
 * intake.h
 *		Putting a client's messages together from their frames.
 */
#ifndef SBMSG_GATEWAY_INTAKE_H
#define SBMSG_GATEWAY_INTAKE_H

#include "amqp/link.h"

/*
 * Opens a link on which the client sends.  It is told of one limit on a message's size, and held to
 * another.
 */
extern void intake_open(Link *link, size_t announced_size, size_t max_message_size);

/*
 * Returns the message once it is whole; the caller must then answer it with the
 * transfer's receipt.  A message that is too large ends the link.
 */
extern GByteArray *intake_read(Link *link, const Transfer *transfer);

#endif
