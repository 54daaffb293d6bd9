/*
 * frame.c
 *		Checking a frame before Proton sees it.
 */
#include "amqp/frame.h"

/*
 * Proton takes some 70 bytes for each value that it decodes, and an array can
 * hold any number of them in no space.  Only a settlement, which may change a
 * message's properties, has reason to be large.
 */
#define MAX_VALUES 256
#define MAX_DISPOSITION_VALUES 4096

/* As it is on the wire. */
typedef struct FrameHeader
{
	uint32_t size;
	uint8_t data_offset; /* in units of four bytes */
	uint8_t type;
	uint16_t channel;
} FrameHeader;

/* amqp_read() has bounded the depth. */
static bool
fits_budget(const AmqpValue *value, int *budget)
{
	AmqpIterator elements = amqp_elements(value);
	Bytes encoded_descriptor = value->descriptor;
	AmqpValue inner;

	if (--*budget < 0 || (amqp_read(&encoded_descriptor, &inner) && !fits_budget(&inner, budget)))
		return false;
	while (amqp_next(&elements, &inner))
	{
		if (!fits_budget(&inner, budget))
			return false;
	}
	return true;
}

static bool
read_performative(Bytes body, AmqpValue *performative, Failure *failure)
{
	int budget;

	*performative = (AmqpValue){0};
	if (body.size == 0)
		return true;
	if (!amqp_read(&body, performative) || performative->type != AMQP_LIST || performative->descriptor.data == NULL)
		return failure_set(failure, FAILURE_MALFORMED, "A frame is malformed, or nested more than %d deep.", AMQP_MAX_DEPTH);

	budget = amqp_is_described_as(performative, 0x15, "amqp:disposition:list") ? MAX_DISPOSITION_VALUES : MAX_VALUES;
	if (!fits_budget(performative, &budget))
		return failure_set(failure, FAILURE_LIMIT_EXCEEDED, "A frame holds too many values.");
	return true;
}

FrameStatus
frame_peek(struct evbuffer *input, FrameType type, Frame *frame, Failure *failure)
{
	FrameHeader header;
	size_t size;
	size_t offset;

	if (evbuffer_copyout(input, &header, sizeof(header)) < (ev_ssize_t) sizeof(header))
		return FRAME_INCOMPLETE;
	size = g_ntohl(header.size);
	offset = (size_t) header.data_offset * 4;
	if (size > MAX_FRAME_SIZE)
	{
		failure_set(failure, FAILURE_FRAMING, "A frame is larger than %d bytes.", MAX_FRAME_SIZE);
		return FRAME_BAD;
	}
	if (offset < sizeof(header) || offset > size || header.type != type)
	{
		failure_set(failure, FAILURE_FRAMING, "A frame's header is malformed.");
		return FRAME_BAD;
	}

	frame->bytes = (Bytes){evbuffer_pullup(input, (ev_ssize_t) size), size};
	if (frame->bytes.data == NULL)
		return FRAME_INCOMPLETE;
	return read_performative((Bytes){frame->bytes.data + offset, size - offset}, &frame->performative, failure) ? FRAME_WHOLE : FRAME_BAD;
}

int64_t
frame_number(const Frame *frame, uint32_t field)
{
	AmqpValue value = amqp_field(&frame->performative, field);
	int64_t number;

	return amqp_integer(&value, &number) ? number : 0;
}
