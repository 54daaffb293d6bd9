/*
 * frame.c
 *		Checking a frame before Proton sees it.
 */
#include "amqp/frame.h"
#include "wire/writer.h"

#define MAX_TYPED_FIELDS 10

/*
 * Proton keeps what it decodes of a frame for as long as the link or delivery,
 * at some 70 bytes a value, and an array can hold many values in no space.
 *
 * It also takes a field of the wrong type for a missing one.  So that it and we
 * read a frame alike, the types are checked as far as the last field that both
 * of us read.
 */
typedef struct Shape
{
	size_t max_size;
	int max_values; /* 0 where Proton is not shown the large field */
	AmqpType types[MAX_TYPED_FIELDS];
} Shape;

static const Shape shapes[] = {
	[PERFORMATIVE_NONE] = {MAX_FRAME_SIZE, 256, {0}},
	[PERFORMATIVE_OPEN] = {MAX_FRAME_SIZE, 256, {0}},
	[PERFORMATIVE_BEGIN] = {MAX_FRAME_SIZE, 256, {AMQP_USHORT}},
	[PERFORMATIVE_ATTACH] = {8192, 256, {AMQP_STRING, AMQP_UINT, AMQP_BOOLEAN}},
	[PERFORMATIVE_FLOW] = {MAX_FRAME_SIZE, 256, {AMQP_UINT, AMQP_UINT, AMQP_UINT, AMQP_UINT, AMQP_UINT, AMQP_UINT, AMQP_UINT}},
	[PERFORMATIVE_TRANSFER] = {512, 32, {AMQP_UINT, AMQP_UINT, AMQP_BINARY, AMQP_UINT, AMQP_BOOLEAN, AMQP_BOOLEAN, AMQP_UBYTE, AMQP_LIST, AMQP_BOOLEAN, AMQP_BOOLEAN}},
	[PERFORMATIVE_DISPOSITION] = {MAX_FRAME_SIZE, 0, {AMQP_BOOLEAN, AMQP_UINT, AMQP_UINT, AMQP_BOOLEAN, AMQP_LIST}},
	[PERFORMATIVE_DETACH] = {MAX_FRAME_SIZE, 256, {AMQP_UINT}},
	[PERFORMATIVE_END] = {MAX_FRAME_SIZE, 256, {0}},
	[PERFORMATIVE_CLOSE] = {MAX_FRAME_SIZE, 256, {0}},
};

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

/* Any field may be a null, and only a list may be described. */
static bool
has_types(const AmqpValue *performative, const AmqpType *types)
{
	AmqpIterator fields = amqp_elements(performative);
	AmqpValue field;

	for (int i = 0; i < MAX_TYPED_FIELDS && types[i] != AMQP_NULL && amqp_next(&fields, &field); i++)
	{
		if ((field.type != types[i] && field.type != AMQP_NULL) || (field.descriptor.data != NULL && field.type != AMQP_LIST))
			return false;
	}
	return true;
}

/* Proton knows a performative only by a single descriptor that is a number. */
static Performative
kind_of(const AmqpValue *performative)
{
	Bytes encoded = performative->descriptor;
	AmqpValue code;

	if (!amqp_read(&encoded, &code) || code.type != AMQP_ULONG || amqp_described_value(performative).descriptor.data != NULL)
		return PERFORMATIVE_NONE;
	return code.bits >= PERFORMATIVE_OPEN && code.bits <= PERFORMATIVE_CLOSE ? (Performative) code.bits : PERFORMATIVE_NONE;
}

static bool
read_performative(Bytes body, FrameType type, Frame *frame, Failure *failure)
{
	AmqpValue *performative = &frame->performative;
	const Shape *shape;
	int budget;

	*performative = (AmqpValue){0};
	frame->kind = PERFORMATIVE_NONE;
	if (body.size == 0)
		return true;
	if (!amqp_read(&body, performative) || performative->type != AMQP_LIST || performative->descriptor.data == NULL)
		return failure_set(failure, FAILURE_MALFORMED, "A frame is malformed, or nested more than %d deep.", AMQP_MAX_DEPTH);
	if (type == FRAME_AMQP && (frame->kind = kind_of(performative)) == PERFORMATIVE_NONE)
		return failure_set(failure, FAILURE_MALFORMED, "A frame is of an unknown kind.");

	shape = &shapes[frame->kind];
	budget = shape->max_values;
	if (!has_types(performative, shape->types))
		return failure_set(failure, FAILURE_MALFORMED, "A frame has a field of the wrong type.");
	if (performative->encoded.size > shape->max_size || (budget > 0 && !fits_budget(performative, &budget)))
		return failure_set(failure, FAILURE_LIMIT_EXCEEDED, "A frame's fields are too many or too large.");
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
	frame->channel = g_ntohs(header.channel);
	return read_performative((Bytes){frame->bytes.data + offset, size - offset}, type, frame, failure) ? FRAME_WHOLE : FRAME_BAD;
}

int64_t
frame_number(const Frame *frame, uint32_t field)
{
	AmqpValue value = amqp_field(&frame->performative, field);
	int64_t number;

	return amqp_integer(&value, &number) ? number : 0;
}

bool
frame_flag(const Frame *frame, uint32_t field)
{
	AmqpValue value = amqp_field(&frame->performative, field);

	return value.type == AMQP_BOOLEAN && value.bits != 0;
}

bool
frame_has(const Frame *frame, uint32_t field)
{
	return amqp_field(&frame->performative, field).type != AMQP_NULL;
}

GByteArray *
frame_make(uint16_t channel, Performative kind, Bytes fields)
{
	FrameHeader header = {0, sizeof(header) / 4, FRAME_AMQP, g_htons(channel)};
	GByteArray *frame = g_byte_array_set_size(g_byte_array_new(), sizeof(header));
	size_t list;

	amqp_put_descriptor(frame, kind);
	list = amqp_open(frame, AMQP_LIST);
	amqp_put_raw(frame, fields);
	amqp_close(frame, list);
	header.size = g_htonl(frame->len);
	memcpy(frame->data, &header, sizeof(header));
	return frame;
}
