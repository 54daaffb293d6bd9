/*
 * output.h
 *		How the files of this layer write frames.
 */
#ifndef SBMSG_GATEWAY_OUTPUT_H
#define SBMSG_GATEWAY_OUTPUT_H

#include "transport/transport.h"
#include "wire/writer.h"

/* What slows a client down is that it is not read, so the windows that we announce never close. */
#define WIDE_WINDOW INT32_MAX

/* Returns the array in which to put the frame's first fields.  output_finish() must follow. */
extern GByteArray *output_begin(Transport *transport, uint16_t channel, Performative kind);

/* Adds that frame to the output.  The payload may be absent. */
extern void output_finish(Transport *transport, Bytes payload);

/* Adds bytes that are no performative. */
extern void output_add(Transport *transport, Bytes bytes);

/* Puts an error, or a null for none, short enough for the client's frames. */
extern void output_put_error(Transport *transport, const Failure *failure);

/* Sends the state of the session, and of the endpoint unless that is NULL. */
extern void output_flow(Session *session, const Endpoint *endpoint, bool answers_drain);

/* Settles a delivery of the client's or of ours.  A failure may go with DELIVERY_REJECTED. */
extern void output_settlement(Session *session, bool is_incoming, uint32_t id, DeliveryState state,
							  const Failure *failure);

/* Calls a delivery of ours rejected, without settling it. */
extern void output_refusal(Session *session, uint32_t id, const Failure *failure);

/* Tells of one delivery's state, which is given encoded. */
extern void output_state(Session *session, bool is_incoming, uint32_t id, bool settles,
						 Bytes state);

#endif
