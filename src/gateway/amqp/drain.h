/*
 * drain.h
 *		Telling a client that its link has no credit left.
 */
#ifndef SBMSG_GATEWAY_DRAIN_H
#define SBMSG_GATEWAY_DRAIN_H

#include "amqp/link.h"

/*
 * Answers a drain, once Proton has sent all that it was given for the link.  The
 * limit is the delivery count plus the credit of the client's last flow.
 */
extern void drain_answer(Link *link, uint32_t limit);

#endif
