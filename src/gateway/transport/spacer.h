/*
 * spacer.h
 *		Keeping the JavaScript SDK's unsettled deliveries from having consecutive ids.
 */
#ifndef SBMSG_GATEWAY_SPACER_H
#define SBMSG_GATEWAY_SPACER_H

#include "transport/transport.h"

/*
 * Call this for a link that is to send unsettled messages.  It does nothing unless the client needs
 * spacers.
 */
extern void spacer_start(Session *session);

/* The rest is for this layer. */
extern bool spacer_must_precede(const Delivery *delivery);
extern GByteArray *spacer_message(void);

/* True if this is the client's answer to the spacer's attach, which is then dealt with. */
extern bool spacer_take_attach(Session *session, const Frame *frame);

#endif
