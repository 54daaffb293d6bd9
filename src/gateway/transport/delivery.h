/*
 * delivery.h
 *		The messages that we send: their wait for credit, their frames, and their
 *		settlement.
 */
#ifndef SBMSG_GATEWAY_DELIVERY_H
#define SBMSG_GATEWAY_DELIVERY_H

#include "transport/transport.h"

/*
 * Both take the message over, and send it when the link's credit, the session's
 * window and the output allow.  The first returns a delivery that lasts until
 * it is settled or its endpoint is released.
 */
extern Delivery *delivery_send(Endpoint *endpoint, const uint8_t tag[DELIVERY_TAG_SIZE],
							   GByteArray *message, void *owner);
extern void delivery_send_settled(Endpoint *endpoint, GByteArray *message);

/* Frees a delivery that has been written, and tells the client unless it has settled it itself. */
extern void delivery_settle(Delivery *delivery, DeliveryState state, const Failure *failure);

/* Likewise with any other state, which is given encoded.  Unless it settles, the delivery stays. */
extern void delivery_report(Delivery *delivery, Bytes state, bool settles);

/* Rejects the outcome that the client chose.  The delivery stays, so it can choose another. */
extern void delivery_refuse(Delivery *delivery, const Failure *failure);

/* How many more messages the client is ready for, beyond those that are queued. */
extern uint32_t endpoint_room(const Endpoint *endpoint);

/*
 * How many messages of one frame the window has room for.  When that rises from 0, progressed() is
 * called.
 */
extern uint32_t session_room(const Session *session);

/* Whether a queued message has its credit, and waits only for the window or the output. */
extern bool endpoint_can_send(const Endpoint *endpoint);

/* Sends nothing more on the link, not even the rest of a message. */
extern void endpoint_stop(Endpoint *endpoint);

/* Ends the link's reservation, if it has one.  See clearance.h. */
extern void endpoint_end_reservation(Endpoint *endpoint);

/* The rest is for this layer. */

/* Enough for a transfer frame but for its payload. */
#define TRANSFER_OVERHEAD 64

extern Delivery *delivery_queue(Endpoint *endpoint, GByteArray *message, void *owner);
extern bool delivery_awaits_clearance(const Delivery *delivery);
extern void delivery_free(Delivery *delivery);
extern bool output_is_full(const Transport *transport);
extern void endpoint_mark_ready(Endpoint *endpoint);
extern void deliveries_send(Session *session);
extern bool deliveries_take_disposition(Session *session, const Frame *frame, Failure *failure);
extern void deliveries_free(Endpoint *endpoint);

#endif
