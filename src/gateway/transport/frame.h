/*
 * frame.h
 *		Reading and writing the frames of AMQP and of SASL.
 */
#ifndef SBMSG_GATEWAY_FRAME_H
#define SBMSG_GATEWAY_FRAME_H

#include <event2/buffer.h>

#include "base/failure.h"
#include "wire/value.h"

#define MAX_FRAME_SIZE 65536
#define FRAME_HEADER_SIZE 8

#define PROTOCOL_HEADER_SIZE 8
#define AMQP_PROTOCOL_HEADER "AMQP\0\1\0\0"

typedef enum FrameType
{
	FRAME_AMQP,
	FRAME_SASL,
} FrameType;

typedef enum FrameStatus
{
	FRAME_INCOMPLETE,
	FRAME_WHOLE,
	FRAME_BAD,
} FrameStatus;

/* Their descriptors. */
typedef enum Performative
{
	PERFORMATIVE_NONE, /* a heartbeat, or a frame of SASL */
	PERFORMATIVE_OPEN = 0x10,
	PERFORMATIVE_BEGIN,
	PERFORMATIVE_ATTACH,
	PERFORMATIVE_FLOW,
	PERFORMATIVE_TRANSFER,
	PERFORMATIVE_DISPOSITION,
	PERFORMATIVE_DETACH,
	PERFORMATIVE_END,
	PERFORMATIVE_CLOSE,
} Performative;

/* The fields that are read, by their places. */
enum
{
	OPEN_CONTAINER_ID = 0,
	OPEN_MAX_FRAME_SIZE = 2,
	OPEN_IDLE_TIMEOUT = 4,
	OPEN_DESIRED_CAPABILITIES = 8,
	OPEN_PROPERTIES = 9,

	BEGIN_REMOTE_CHANNEL = 0,
	BEGIN_NEXT_OUTGOING_ID = 1,
	BEGIN_INCOMING_WINDOW = 2,

	ATTACH_NAME = 0,
	ATTACH_HANDLE = 1,
	ATTACH_IS_RECEIVER = 2,
	ATTACH_SENDER_SETTLE_MODE = 3,
	ATTACH_RECEIVER_SETTLE_MODE = 4,
	ATTACH_SOURCE = 5,
	ATTACH_TARGET = 6,
	ATTACH_INITIAL_DELIVERY_COUNT = 9,
	ATTACH_DESIRED_CAPABILITIES = 12,
	ATTACH_PROPERTIES = 13,

	FLOW_NEXT_INCOMING_ID = 0,
	FLOW_INCOMING_WINDOW = 1,
	FLOW_HANDLE = 4,
	FLOW_DELIVERY_COUNT = 5,
	FLOW_LINK_CREDIT = 6,
	FLOW_DRAIN = 8,
	FLOW_ECHO = 9,
	FLOW_PROPERTIES = 10,

	TRANSFER_HANDLE = 0,
	TRANSFER_DELIVERY_ID = 1,
	TRANSFER_MESSAGE_FORMAT = 3,
	TRANSFER_SETTLED = 4,
	TRANSFER_MORE = 5,
	TRANSFER_STATE = 7,
	TRANSFER_ABORTED = 9,

	DISPOSITION_IS_RECEIVER = 0,
	DISPOSITION_FIRST = 1,
	DISPOSITION_LAST = 2,
	DISPOSITION_SETTLED = 3,
	DISPOSITION_STATE = 4,

	DETACH_HANDLE = 0,
	DETACH_CLOSED = 1,

	MAX_FRAME_FIELDS = 14,
};

/* It points into the input, so it lasts until that is drained. */
typedef struct Frame
{
	size_t size;
	uint16_t channel;
	Performative kind;
	AmqpValue performative; /* a null in a heartbeat */
	AmqpValue fields[MAX_FRAME_FIELDS];
	Bytes payload;
} Frame;

/* Looks at the first frame of the input, which stays there. */
extern FrameStatus frame_peek(struct evbuffer *input, FrameType type, Frame *frame,
							  Failure *failure);

/* A performative's field.  One that is missing is 0 or false. */
extern uint32_t frame_number(const Frame *frame, int field);
extern bool frame_flag(const Frame *frame, int field);
extern bool frame_has(const Frame *frame, int field);

/*
 * Empties the array and begins a frame in it.  The caller puts the first fields, and then calls
 * frame_finish().
 */
extern void frame_begin(GByteArray *out, FrameType type, uint16_t channel, uint64_t descriptor);

/* Ends the fields.  The frame's size allows for a payload, which the caller writes after it. */
extern void frame_finish(GByteArray *out, size_t payload_size);

/*
 * Puts an error as a frame's field, with a description of at most so many bytes; a null for no
 * failure.
 */
extern void frame_put_error(GByteArray *out, const Failure *failure, size_t max_description);

#endif
