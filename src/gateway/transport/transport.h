/*
 * transport.h
 *		The server's side of AMQP 1.0's connections, sessions and links.
 *
 * This layer turns frames into calls of a handler, and calls into frames.  It
 * keeps the protocol's counts: handles, windows, credit and delivery ids.  It
 * knows nothing of sockets, time, queues or rights.
 *
 * The client begins every session and attaches every link.  A link's end on our
 * side is an Endpoint.  Its owner may take as long as it needs to answer an
 * attach or a detach, and a session's end is answered only after its last link.
 *
 * Others may read the fields of these structs, and write only an "owner".
 */
#ifndef SBMSG_GATEWAY_TRANSPORT_H
#define SBMSG_GATEWAY_TRANSPORT_H

#include "base/queue.h"
#include "transport/frame.h"

#define DELIVERY_TAG_SIZE 16

typedef struct Transport Transport;
typedef struct Session Session;
typedef struct Endpoint Endpoint;

/* The descriptors of the states that a delivery may have. */
typedef enum DeliveryState
{
	DELIVERY_RECEIVED = 0x23,
	DELIVERY_ACCEPTED,
	DELIVERY_REJECTED,
	DELIVERY_RELEASED,
	DELIVERY_MODIFIED,
} DeliveryState;

/*
 * A message that we send.  One that goes settled is freed once it is written, and any other when it
 * is settled.
 */
typedef struct Delivery
{
	Endpoint *endpoint;
	void *owner; /* NULL for one that goes settled */
	uint8_t tag[DELIVERY_TAG_SIZE];
	GByteArray *message; /* NULL once all of it is in the output */
	size_t written;
	size_t held; /* bytes at its end that may not be written yet; see clearance.h */
	bool is_cleared;
	bool has_begun; /* it has an id, and has used a credit */
	uint32_t id;
	uint64_t end_of_output; /* the transport's output_total just after its last frame */
	bool client_has_settled;
	GList in_endpoint;
	GList in_session;
} Delivery;

/* What it takes to answer a message that the client sends. */
typedef struct Receipt
{
	uint32_t id;
	bool client_has_settled; /* it wants no answer */
} Receipt;

/* One frame of a message that the client sends. */
typedef struct Transfer
{
	Receipt receipt;
	uint32_t message_format;
	AmqpValue state; /* as this frame gives it; here a transaction would be named */
	Bytes payload;
	bool is_first;
	bool is_last;
	bool is_aborted; /* then it is the last too */
} Transfer;

/* What the client says of a delivery. */
typedef struct Disposition
{
	AmqpValue state;
	uint32_t range_size; /* how many delivery ids the frame covers */
} Disposition;

/* What the client says of the credit of a link on which it receives. */
typedef struct Flow
{
	uint32_t credit;
	int32_t added; /* since its last flow; negative if it takes credit back */
	AmqpValue properties;
} Flow;

/*
 * Only attached() is called for an endpoint that has no owner.  A call may free only what it is
 * about.
 */
typedef struct TransportHandler
{
	/* Must give the endpoint an owner, or release it. */
	void (*attached)(void *transport_owner, Endpoint *endpoint);

	void (*flowed)(Endpoint *endpoint, const Flow *flow);
	void (*transferred)(Endpoint *endpoint, const Transfer *transfer);
	void (*disposed)(Delivery *delivery, const Disposition *disposition);

	/*
	 * The window has opened, all that could be sent has been, or it has a reservation.  This must
	 * not call the layer.
	 */
	void (*progressed)(Endpoint *endpoint);

	/*
	 * The client has detached, or ended the session.  Must lead, now or later, to
	 * endpoint_release().  After a detach alone, messages can be sent until then.
	 */
	void (*left)(Endpoint *endpoint);

	/*
	 * A transfer, or some of a disposition, had this state and has reached no owner, as when it
	 * crosses our detach.  May be NULL.
	 */
	void (*dropped)(void *transport_owner, const AmqpValue *state);

	/*
	 * The client has opened.  Must lead, now or later, to transport_open() or transport_close(),
	 * and no frame may be taken meanwhile.  If this is NULL, the open is answered at once.
	 */
	void (*opened)(void *transport_owner, const Frame *open);
} TransportHandler;

struct Endpoint
{
	Session *session;
	void *owner;
	uint32_t handle;		/* ours */
	uint32_t client_handle; /* which it may use again as soon as it has detached */
	AmqpValue attach;		/* a copy of the client's */
	char *name;
	bool client_sends;
	Failure *error; /* for our detach; NULL if there is none */

	bool is_attached; /* by us */
	bool is_released;
	bool client_has_left;
	bool client_awaits_detach;
	bool client_has_closed; /* its detach was for good */

	uint32_t delivery_count;
	uint32_t credit;

	/* Where the client sends. */
	bool is_amid_message;
	Receipt arriving;
	uint32_t arriving_format;

	/* Where it receives. */
	uint32_t credit_limit; /* the delivery count at which its last flow's credit ends */
	bool is_draining;	   /* it has asked for a drain, and awaits the answer */
	bool is_stopped;	   /* nothing more is sent */
	bool has_reservation;  /* see clearance.h */
	GQueue queued;		   /* deliveries that are not yet all in the output */
	size_t queued_size;
	GQueue unsettled; /* the others */

	GList in_session;
	GList in_ready; /* its data is NULL unless it is in that queue */
};

struct Session
{
	Transport *transport;
	uint16_t channel; /* ours */
	bool client_has_ended;

	GQueue endpoints;
	GHashTable *by_client_handle; /* those that the client has not detached */
	GHashTable *handles;		  /* ours that are in use */

	/* These three count transfer frames. */
	uint32_t next_incoming_id;
	uint32_t next_outgoing_id;
	uint32_t client_window;

	uint32_t next_delivery_id;
	GQueue ready;	  /* endpoints that may have something to send */
	GQueue unsettled; /* deliveries that have been written, oldest first */
	GHashTable *unsettled_by_id;
	Endpoint *spacer; /* see spacer.c; NULL for most clients */

	GList in_backed_up; /* its data is NULL unless it is in that queue */
};

/* Settlements of consecutive deliveries, which one frame will tell of. */
typedef struct SettledRange
{
	Session *session; /* NULL if there are none */
	bool is_incoming;
	DeliveryState state;
	uint32_t first;
	uint32_t last;
} SettledRange;

struct Transport
{
	const TransportHandler *handler;
	void *owner;
	struct evbuffer *output;
	uint64_t output_total; /* bytes ever added to it */
	GByteArray *frame;	   /* the one that is being written */
	SettledRange settled;

	bool client_has_opened;
	bool is_open; /* we have answered that */
	bool client_has_closed;
	uint32_t idle_timeout;		  /* that we ask for, in milliseconds */
	uint32_t client_idle_timeout; /* 0 for none */
	uint32_t max_frame_size;	  /* of what we send */
	char *product;				  /* what the client calls itself, or NULL */
	char *container_id;			  /* or NULL */

	GHashTable *by_client_channel; /* the sessions that the client has not ended */
	GHashTable *sessions;		   /* all of them, by our channel */

	/* Sessions that wait for the output to be written, or for reservations to end. */
	GQueue backed_up;
	unsigned reservations;
	bool is_resuming;
	bool must_resume; /* the last reservation has ended */

	/* What the client makes us keep. */
	int link_count;
	size_t queued_size;
};

/* Begins the output with the protocol header.  The client's has been read already. */
extern Transport *transport_new(struct evbuffer *output, uint32_t idle_timeout,
								const TransportHandler *handler, void *owner);

/* Frees its sessions, endpoints and deliveries too, and calls no handler. */
extern void transport_free(Transport *transport);

/*
 * Acts on the client's next frame.  After a failure, or the client's close, it must be given no
 * more.
 */
extern bool transport_take_frame(Transport *transport, const Frame *frame, Failure *failure);

/* Answers the client's open.  The capabilities that are offered are encoded, or empty. */
extern void transport_open(Transport *transport, Bytes capabilities);

/*
 * Messages are put in the output only a little ahead of the socket.  Call this when
 * the output has been written, and before waiting if "must_resume" is set.
 */
extern void transport_resume(Transport *transport);

/* Adds the settlements that were held back in the hope of more.  Call this before waiting. */
extern void transport_flush(Transport *transport);

/* Sends an empty frame. */
extern void transport_send_heartbeat(Transport *transport);

/* Sends the last frame.  The failure may be NULL. */
extern void transport_close(Transport *transport, const Failure *failure);

#endif
