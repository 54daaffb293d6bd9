/*
 * intake.h
 *		Putting a client's messages together from their frames.
 */
#ifndef SBMSG_GATEWAY_INTAKE_H
#define SBMSG_GATEWAY_INTAKE_H

#include "amqp/link.h"

/* Opens a link on which the client sends. */
extern void intake_open(Link *link, size_t max_message_size);

/*
 * Returns the message once it is whole, with its format in the link; the caller
 * must then answer the delivery.  A message that is too large ends the link.
 */
extern GByteArray *intake_read(Link *link, pn_delivery_t *delivery);

/* Rejects what arrives on a link that has ended, for the reason that it ended. */
extern void intake_refuse(pn_delivery_t *delivery);

#endif
