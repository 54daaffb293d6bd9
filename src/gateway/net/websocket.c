/*
 * websocket.c
 *		Two streams of bytes, carried in the frames of a WebSocket.
 *
 * The limits of WebSocket messages mean nothing to AMQP, so a frame's payload
 * is passed on as it arrives, and no message is ever held whole.
 */
#include <wslay/wslay.h>

#include "net/websocket.h"

/* With its header a frame fits 4 KiB, which is all that the Java SDK has room for. */
#define MAX_PAYLOAD (4 * KIB - 4)

/* No more output is packed while this much waits to be written. */
#define MAX_PACKED (256 * KIB)

/* So only pongs can make it this much, for a client that pings and does not read. */
#define MAX_UNWRITTEN MIB

struct WebSocket
{
	wslay_event_context_ptr wslay;
	struct evbuffer *frames_in;
	struct evbuffer *frames_out;
	struct evbuffer *input;
	struct evbuffer *output;
	size_t enough_input;
	bool is_in_data_frame;
};

static void
fail(WebSocket *websocket, uint16_t status)
{
	wslay_event_queue_close(websocket->wslay, status, NULL, 0);
	wslay_event_shutdown_read(websocket->wslay);
}

static ssize_t
take_frames(wslay_event_context_ptr wslay, uint8_t *buffer, size_t size, int flags, void *argument)
{
	WebSocket *websocket = argument;

	if (evbuffer_get_length(websocket->frames_in) > 0 &&
		evbuffer_get_length(websocket->input) < websocket->enough_input)
		return evbuffer_remove(websocket->frames_in, buffer, size);
	wslay_event_set_error(wslay, WSLAY_ERR_WOULDBLOCK);
	return -1;
}

static ssize_t
give_frames(wslay_event_context_ptr wslay, const uint8_t *data, size_t size, int flags,
			void *argument)
{
	WebSocket *websocket = argument;

	if (evbuffer_add(websocket->frames_out, data, size) != 0)
		g_error("out of memory");
	return (ssize_t) size;
}

static void
on_frame_start(wslay_event_context_ptr wslay,
			   const struct wslay_event_on_frame_recv_start_arg *frame, void *argument)
{
	WebSocket *websocket = argument;

	websocket->is_in_data_frame =
		frame->opcode == WSLAY_BINARY_FRAME || frame->opcode == WSLAY_CONTINUATION_FRAME;
	if (frame->opcode == WSLAY_TEXT_FRAME)
		fail(websocket, WSLAY_CODE_UNSUPPORTED_DATA);
}

static void
on_payload(wslay_event_context_ptr wslay, const struct wslay_event_on_frame_recv_chunk_arg *piece,
		   void *argument)
{
	WebSocket *websocket = argument;

	if (websocket->is_in_data_frame && piece->data_length > 0 &&
		evbuffer_add(websocket->input, piece->data, piece->data_length) != 0)
		g_error("out of memory");
}

WebSocket *
websocket_new(struct evbuffer *frames_in, struct evbuffer *frames_out)
{
	static const struct wslay_event_callbacks callbacks = {
		.recv_callback = take_frames,
		.send_callback = give_frames,
		.on_frame_recv_start_callback = on_frame_start,
		.on_frame_recv_chunk_callback = on_payload,
	};
	WebSocket *websocket = g_new0(WebSocket, 1);

	websocket->frames_in = frames_in;
	websocket->frames_out = frames_out;
	websocket->input = evbuffer_new();
	websocket->output = evbuffer_new();
	if (websocket->input == NULL || websocket->output == NULL ||
		wslay_event_context_server_init(&websocket->wslay, &callbacks, websocket) != 0)
		g_error("out of memory");
	wslay_event_config_set_no_buffering(websocket->wslay, true);
	return websocket;
}

void
websocket_free(WebSocket *websocket)
{
	wslay_event_context_free(websocket->wslay);
	evbuffer_free(websocket->input);
	evbuffer_free(websocket->output);
	g_free(websocket);
}

struct evbuffer *
websocket_input(WebSocket *websocket)
{
	return websocket->input;
}

struct evbuffer *
websocket_output(WebSocket *websocket)
{
	return websocket->output;
}

void
websocket_read(WebSocket *websocket, size_t enough)
{
	websocket->enough_input = enough;
	if (evbuffer_get_length(websocket->frames_out) > MAX_UNWRITTEN)
		fail(websocket, WSLAY_CODE_POLICY_VIOLATION);
	else if (wslay_event_recv(websocket->wslay) != 0)
		fail(websocket, WSLAY_CODE_PROTOCOL_ERROR);
	if (websocket_has_ended(websocket))
		evbuffer_drain(websocket->frames_in, evbuffer_get_length(websocket->frames_in));
}

bool
websocket_has_ended(const WebSocket *websocket)
{
	return !wslay_event_get_read_enabled(websocket->wslay);
}

static void
send_queued_frames(WebSocket *websocket)
{
	if (wslay_event_send(websocket->wslay) != 0)
		g_error("out of memory");
}

void
websocket_write(WebSocket *websocket, bool is_closing)
{
	size_t left;

	send_queued_frames(websocket);
	while ((left = evbuffer_get_length(websocket->output)) > 0 &&
		   evbuffer_get_length(websocket->frames_out) < MAX_PACKED)
	{
		uint8_t payload[MAX_PAYLOAD];
		struct wslay_event_msg message = {WSLAY_BINARY_FRAME, payload, MIN(left, MAX_PAYLOAD)};

		evbuffer_remove(websocket->output, payload, message.msg_length);

		/* Nothing may follow a close frame, so the rest is lost as if the client had hung up. */
		if (wslay_event_get_write_enabled(websocket->wslay) &&
			wslay_event_queue_msg(websocket->wslay, &message) != 0)
			g_error("out of memory");
		send_queued_frames(websocket);
	}
	if (is_closing && left == 0)
	{
		/* This does nothing if a close frame has been sent already. */
		wslay_event_queue_close(websocket->wslay, WSLAY_CODE_NORMAL_CLOSURE, NULL, 0);
		send_queued_frames(websocket);
	}
}
