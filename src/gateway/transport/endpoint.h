/*
 * endpoint.h
 *		Our end of a link: attaching, credit, what the client sends, and
 *		detaching.
 */
#ifndef SBMSG_GATEWAY_ENDPOINT_H
#define SBMSG_GATEWAY_ENDPOINT_H

#include "transport/transport.h"

/* The fields that a source and a target have in common, by their places. */
enum
{
	TERMINUS_ADDRESS = 0,
	TERMINUS_DURABLE = 1,
	TERMINUS_DYNAMIC = 4,
	TERMINUS_DYNAMIC_PROPERTIES = 5,
};

#define TARGET_CAPABILITIES 6

typedef enum SenderSettleMode
{
	SENDER_SETTLE_UNSETTLED,
	SENDER_SETTLE_SETTLED,
	SENDER_SETTLE_MIXED,
} SenderSettleMode;

/* What the answer to an attach says, besides the client's own addresses and modes. */
typedef struct AttachAnswer
{
	uint64_t max_message_size;
	Bytes filters;	  /* of the source: an encoded map, or absent */
	Bytes properties; /* likewise, of the link */
	Bytes target;	  /* encoded; if absent, one with the address that the client gave */
	Bytes source;	  /* likewise */
} AttachAnswer;

/* A field of the client's attach. */
extern AmqpValue endpoint_field(const Endpoint *endpoint, int field);
extern SenderSettleMode endpoint_sender_settle_mode(const Endpoint *endpoint);

/* Answers the attach, and so accepts the link. */
extern void endpoint_attach(Endpoint *endpoint, const AttachAnswer *answer);

/*
 * Notes why the link is to end, for endpoint_release() to tell the client.  The first reason
 * counts.
 */
extern void endpoint_set_error(Endpoint *endpoint, const Failure *failure);

/*
 * Detaches the link, or refuses it if its attach is unanswered.  Its deliveries
 * are freed with nothing said of them.  The caller must not use any of it again.
 */
extern void endpoint_release(Endpoint *endpoint);

/* Lets the client have this many messages on their way, from now. */
extern void endpoint_give_credit(Endpoint *endpoint, uint32_t credit);

/* Accepts a message that the client sent, or with a failure rejects it. */
extern void endpoint_answer(Endpoint *endpoint, Receipt receipt, const Failure *failure);

/* Settles it with any other state, which is given encoded. */
extern void endpoint_answer_with(Endpoint *endpoint, Receipt receipt, Bytes state);

/*
 * Gives up the credit that is left, and tells the client.  False, with nothing
 * done, while messages that have credit are still to be sent.
 */
extern bool endpoint_drain(Endpoint *endpoint);

/*
 * The rest is for this layer.  An endpoint that we begin has no attach, and the client's handle
 * comes later.
 */
extern Endpoint *endpoint_new(Session *session, uint32_t preferred_handle);
extern void endpoint_free(Endpoint *endpoint);
extern void endpoint_take_attach(Session *session, const Frame *frame);
extern void endpoint_take_flow(Endpoint *endpoint, const Frame *frame);
extern bool endpoint_take_transfer(Endpoint *endpoint, const Frame *frame, Failure *failure);

/* The frame is the client's detach, or NULL if it ends the session without one. */
extern void endpoint_take_leave(Endpoint *endpoint, const Frame *detach);

/* Puts a source or a target that has an address, and perhaps filters.  Either may be absent. */
extern void endpoint_put_terminus(GByteArray *out, bool is_source, Bytes address, Bytes filters);

#endif
