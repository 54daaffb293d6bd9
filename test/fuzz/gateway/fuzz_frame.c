/*
 * fuzz_frame.c
 *		Any bytes as AMQP frames, and the strings in them as addresses.
 */
#include "amqp/address.h"
#include "amqp/source.h"
#include "fuzz.h"
#include "transport/endpoint.h"

static void
check_addresses(const AmqpValue *value)
{
	g_autofree char *address = amqp_text(value);
	AmqpIterator iterator = amqp_elements(value);
	AmqpValue element;
	AddressKind kind;
	Failure failure;
	g_autofree char *path = address_parse(address, &kind, &failure);

	if (path == NULL)
		check_failure(&failure);
	else
		g_assert(path[0] != '/' && strlen(path) <= value->content.size &&
				 g_utf8_validate(path, -1, NULL));
	while (amqp_next(&iterator, &element))
		check_addresses(&element);
}

static void
check_source(const Frame *frame)
{
	AmqpValue session_id;
	Failure failure;

	if (!source_check(&frame->fields[ATTACH_SOURCE], "orders", ADDRESS_MANAGEMENT, &failure))
		check_failure(&failure);
	else
		g_assert(!source_wants_session(&frame->fields[ATTACH_SOURCE], &session_id));
}

/* This echoes whatever the attach holds. */
static void
accept_and_detach(void *owner, Endpoint *endpoint)
{
	endpoint_attach(endpoint, &(AttachAnswer){0});
	endpoint_release(endpoint);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const TransportHandler handler = {.attached = accept_and_detach};
	struct evbuffer *input = evbuffer_new();
	struct evbuffer *output = evbuffer_new();
	Transport *transport = transport_new(output, 0, &handler, NULL);
	FrameStatus status;
	Failure failure;
	Frame frame;

	/* In two pieces, which a frame may straddle. */
	evbuffer_add_reference(input, data, size / 2, NULL, NULL);
	evbuffer_add_reference(input, data + size / 2, size - size / 2, NULL, NULL);
	while ((status = frame_peek(input, FRAME_AMQP, &frame, &failure)) == FRAME_WHOLE)
	{
		g_assert(frame.size >= FRAME_HEADER_SIZE && frame.size <= evbuffer_get_length(input));
		g_assert(frame.performative.encoded.size <= frame.size - FRAME_HEADER_SIZE);
		check_addresses(&frame.performative);
		check_source(&frame);
		if (!transport_take_frame(transport, &frame, &failure))
			check_failure(&failure);
		evbuffer_drain(input, frame.size);
	}
	if (status == FRAME_BAD)
		check_failure(&failure);
	transport_free(transport);
	evbuffer_free(output);
	evbuffer_free(input);
	return 0;
}
