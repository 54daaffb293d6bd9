/*
 * frame.h
 *		Checking a frame before Proton sees it.
 *
 * Proton does not tell of a transfer's message format, by which alone a batch
 * is known, and it sets no limit on what it decodes.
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

typedef struct Frame
{
	Bytes bytes;
	AmqpValue performative; /* a null in a heartbeat */
} Frame;

/* Looks at the first frame of the input, which stays there. */
extern FrameStatus frame_peek(struct evbuffer *input, FrameType type, Frame *frame, Failure *failure);

/* A performative's field, or 0 if it has no such number. */
extern int64_t frame_number(const Frame *frame, uint32_t field);

#endif
