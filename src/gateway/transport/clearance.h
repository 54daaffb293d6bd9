/*
 * clearance.h
 *		Messages whose last bytes go out only on their owner's word, and then at once.
 *
 * A held message waits its turn like any other.  When that comes, its link is given
 * a reservation, and progressed() is called.  While any link has one, no message is
 * added to the output but those that are cleared.  So the room that the owner finds
 * in the socket is still there when it has made up its mind.
 */
#ifndef SBMSG_GATEWAY_CLEARANCE_H
#define SBMSG_GATEWAY_CLEARANCE_H

#include "transport/delivery.h"

/* With this much room, the tail of any message can be cleared. */
#define MIN_CLEARANCE_ROOM 512

/*
 * As delivery_send_settled().  The delivery lasts until it is cleared or withdrawn, or its endpoint
 * is released.
 */
extern Delivery *delivery_send_held(Endpoint *endpoint, GByteArray *message);

/*
 * For a link with a reservation.  Counts its first held messages, up to a limit, that
 * the credit, the window and that much room let go whole.  Their size is taken off the room.
 */
extern unsigned endpoint_count_clearable(const Endpoint *endpoint, unsigned limit, size_t *room);

/*
 * For one that is too large for that.  All but a short tail goes ahead, and then it is held again.
 */
extern void delivery_hold_only_tail(Delivery *delivery);

extern void delivery_clear(Delivery *delivery);

/* Frees one that has not begun. */
extern void delivery_withdraw(Delivery *delivery);

/* Writes what has been cleared, and ends the reservation if there is one. */
extern void endpoint_send_cleared(Endpoint *endpoint);

#endif
