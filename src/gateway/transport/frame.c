/*
 * frame.c
 *		Reading and writing the frames of AMQP and of SASL.
 */
#include "transport/frame.h"
#include "wire/writer.h"

/* A link keeps its attach for as long as it lasts. */
#define MAX_ATTACH_SIZE 8192

#define ERROR_DESCRIPTOR 0x1d

/*
 * Where the list of a frame that we write begins: after the header, and a descriptor of three
 * bytes.
 */
#define FIELDS_OFFSET (FRAME_HEADER_SIZE + 3)

typedef struct Shape
{
	const char *name;
	int field_count;

	/*
	 * A letter for the type of each field that is read, and "-" for one that is
	 * not.  See type_of_letter().  A capital says that the field is required.
	 */
	const char *fields;
} Shape;

static const Shape shapes[] = {
	[PERFORMATIVE_OPEN] = {"amqp:open:list", 10, "--i-i"},
	[PERFORMATIVE_BEGIN] = {"amqp:begin:list", 8, "hii"},
	[PERFORMATIVE_ATTACH] = {"amqp:attach:list", 14, "SIfbbll--i"},
	[PERFORMATIVE_FLOW] = {"amqp:flow:list", 11, "ii--iii-ff"},
	[PERFORMATIVE_TRANSFER] = {"amqp:transfer:list", 11, "Ii-iff-l-f"},
	[PERFORMATIVE_DISPOSITION] = {"amqp:disposition:list", 6, "FIifl"},
	[PERFORMATIVE_DETACH] = {"amqp:detach:list", 3, "If"},
	[PERFORMATIVE_END] = {"amqp:end:list", 1, ""},
	[PERFORMATIVE_CLOSE] = {"amqp:close:list", 1, ""},
};

/* As it is on the wire. */
typedef struct FrameHeader
{
	uint32_t size;
	uint8_t data_offset; /* in units of four bytes */
	uint8_t type;
	uint16_t channel;
} FrameHeader;

static Performative
kind_of(const AmqpValue *performative)
{
	if (amqp_described_value(performative).descriptor.data != NULL)
		return PERFORMATIVE_NONE;
	for (Performative kind = PERFORMATIVE_OPEN; kind <= PERFORMATIVE_CLOSE; kind++)
	{
		if (amqp_is_described_as(performative, kind, shapes[kind].name))
			return kind;
	}
	return PERFORMATIVE_NONE;
}

static AmqpType
type_of_letter(char letter)
{
	static const AmqpType types[] = {
		['b'] = AMQP_UBYTE, ['f'] = AMQP_BOOLEAN, ['h'] = AMQP_USHORT,
		['i'] = AMQP_UINT,	['l'] = AMQP_LIST,	  ['s'] = AMQP_STRING,
	};

	return types[(unsigned char) g_ascii_tolower(letter)];
}

/* Of the fields that are read, only a list may be described. */
static bool
has_shape(const Frame *frame, const Shape *shape)
{
	for (int i = 0; shape->fields[i] != '\0'; i++)
	{
		const AmqpValue *field = &frame->fields[i];
		char letter = shape->fields[i];

		if (letter == '-' || (field->type == AMQP_NULL && g_ascii_islower(letter)))
			continue;
		if (field->type != type_of_letter(letter) ||
			(field->descriptor.data != NULL && field->type != AMQP_LIST))
			return false;
	}
	return true;
}

static bool
read_body(Bytes body, FrameType type, Frame *frame, Failure *failure)
{
	AmqpValue *performative = &frame->performative;

	if (body.size == 0)
		return true;
	if (!amqp_read(&body, performative) || performative->type != AMQP_LIST ||
		performative->descriptor.data == NULL)
		return failure_set(failure, FAILURE_MALFORMED,
						   "A frame is malformed, or nested more than %d deep.", AMQP_MAX_DEPTH);
	amqp_fields(performative, frame->fields, MIN(performative->count, MAX_FRAME_FIELDS));
	frame->payload = body;
	if (type == FRAME_SASL)
		return true;

	frame->kind = kind_of(performative);
	if (frame->kind == PERFORMATIVE_NONE)
		return failure_set(failure, FAILURE_MALFORMED, "A frame is of an unknown kind.");
	if (!has_shape(frame, &shapes[frame->kind]))
		return failure_set(failure, FAILURE_MALFORMED,
						   "A frame (%s) lacks a field, or has one of the wrong type.",
						   shapes[frame->kind].name);
	if (frame->kind == PERFORMATIVE_ATTACH && performative->encoded.size > MAX_ATTACH_SIZE)
		return failure_set(failure, FAILURE_LIMIT_EXCEEDED, "An attach may have at most %d bytes.",
						   MAX_ATTACH_SIZE);
	return true;
}

FrameStatus
frame_peek(struct evbuffer *input, FrameType type, Frame *frame, Failure *failure)
{
	FrameHeader header;
	const uint8_t *bytes;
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

	bytes = evbuffer_pullup(input, (ev_ssize_t) size);
	if (bytes == NULL)
		return FRAME_INCOMPLETE;
	*frame = (Frame){.size = size, .channel = g_ntohs(header.channel)};
	return read_body((Bytes){bytes + offset, size - offset}, type, frame, failure) ? FRAME_WHOLE
																				   : FRAME_BAD;
}

uint32_t
frame_number(const Frame *frame, int field)
{
	return (uint32_t) frame->fields[field].bits;
}

bool
frame_flag(const Frame *frame, int field)
{
	return frame->fields[field].bits != 0;
}

bool
frame_has(const Frame *frame, int field)
{
	return frame->fields[field].type != AMQP_NULL;
}

void
frame_begin(GByteArray *out, FrameType type, uint16_t channel, uint64_t descriptor)
{
	FrameHeader header = {0, sizeof(header) / 4, type, g_htons(channel)};

	g_byte_array_set_size(out, 0);
	g_byte_array_append(out, (const uint8_t *) &header, sizeof(header));
	amqp_put_descriptor(out, descriptor);
	g_assert(out->len == FIELDS_OFFSET);
	amqp_open(out, AMQP_LIST);
}

/*
 * The standard lets trailing nulls be left out, but the Python SDK reads fields
 * by their places without looking at the count.  So every field is written.
 */
void
frame_finish(GByteArray *out, size_t payload_size)
{
	uint8_t descriptor = out->data[FIELDS_OFFSET - 1];
	uint32_t size;

	amqp_close_padded(out, FIELDS_OFFSET,
					  descriptor < G_N_ELEMENTS(shapes) ? shapes[descriptor].field_count : 0);
	size = g_htonl(out->len + payload_size);
	memcpy(out->data, &size, sizeof(size));
}

/* JMS knows a client id that is taken by the name of the field. */
static void
put_error_info(GByteArray *out, const Failure *failure)
{
	size_t map;

	if (failure->kind != FAILURE_CLIENT_ID_TAKEN)
	{
		amqp_put_null(out);
		return;
	}
	map = amqp_open(out, AMQP_MAP);
	amqp_put_symbol(out, "invalid-field");
	amqp_put_symbol(out, "container-id");
	amqp_close(out, map);
}

void
frame_put_error(GByteArray *out, const Failure *failure, size_t max_description)
{
	g_autofree char *description = failure ? failure_describe(failure) : NULL;
	const char *end;
	size_t list;

	if (failure == NULL)
	{
		amqp_put_null(out);
		return;
	}

	/* This finds the end of the last character that fits whole. */
	g_utf8_validate_len(description, MIN(strlen(description), max_description), &end);

	amqp_put_descriptor(out, ERROR_DESCRIPTOR);
	list = amqp_open(out, AMQP_LIST);
	amqp_put_symbol(out, failure_condition(failure));
	amqp_put_bytes(out, AMQP_STRING, (Bytes){(const uint8_t *) description, end - description});
	put_error_info(out, failure);
	amqp_close(out, list);
}
