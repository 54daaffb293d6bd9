/*
 * frame.h
 *		Checking a frame before Proton sees it.
 *
 * Proton does not tell of a transfer's message format, by which alone a batch
 * is known, and it sets no limit on what it decodes.  So what a frame says
 * beyond Proton's own concerns is read from here.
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
	BEGIN_REMOTE_CHANNEL = 0,

	ATTACH_HANDLE = 1,
	ATTACH_IS_RECEIVER = 2,
	ATTACH_SOURCE = 5,
	ATTACH_PROPERTIES = 13,

	FLOW_NEXT_INCOMING_ID = 0,
	FLOW_INCOMING_WINDOW = 1,
	FLOW_HANDLE = 4,
	FLOW_DELIVERY_COUNT = 5,
	FLOW_LINK_CREDIT = 6,

	TRANSFER_HANDLE = 0,
	TRANSFER_DELIVERY_ID = 1,
	TRANSFER_MESSAGE_FORMAT = 3,
	TRANSFER_MORE = 5,
	TRANSFER_ABORTED = 9,

	DISPOSITION_FIRST = 1,
	DISPOSITION_LAST = 2,
	DISPOSITION_STATE = 4,

	DETACH_HANDLE = 0,
};

typedef struct Frame
{
	Bytes bytes;
	uint16_t channel;
	Performative kind;
	AmqpValue performative; /* a null in a heartbeat */
} Frame;

/* Looks at the first frame of the input, which stays there. */
extern FrameStatus frame_peek(struct evbuffer *input, FrameType type, Frame *frame, Failure *failure);

/* A performative's field.  One that is missing is 0 or false. */
extern int64_t frame_number(const Frame *frame, uint32_t field);
extern bool frame_flag(const Frame *frame, uint32_t field);
extern bool frame_has(const Frame *frame, uint32_t field);

/* Makes a frame of a performative's encoded fields.  The caller frees it. */
extern GByteArray *frame_make(uint16_t channel, Performative kind, Bytes fields);

#endif
