/*
 * websocket.h
 *		Two streams of bytes, carried in the frames of a WebSocket.
 */
#ifndef SBMSG_GATEWAY_WEBSOCKET_H
#define SBMSG_GATEWAY_WEBSOCKET_H

#include <event2/buffer.h>

#include "base/program.h"

typedef struct WebSocket WebSocket;

/* The two buffers hold frames, as they are on the wire.  They remain the caller's. */
extern WebSocket *websocket_new(struct evbuffer *frames_in, struct evbuffer *frames_out);
extern void websocket_free(WebSocket *websocket);

/* The streams that the frames carry. */
extern struct evbuffer *websocket_input(WebSocket *websocket);
extern struct evbuffer *websocket_output(WebSocket *websocket);

/*
 * Unpacks frames until the input holds about that many bytes.  Their pongs go out with
 * websocket_write().
 */
extern void websocket_read(WebSocket *websocket, size_t enough);

/* Has the client closed the WebSocket, or broken its rules?  Then no more input will come. */
extern bool websocket_has_ended(const WebSocket *websocket);

/*
 * Packs some of the output into frames.  The rest stays, so that its length
 * tells how far behind the client is; call again when the frames have been
 * written.  With is_closing, a close frame follows the last of it.
 */
extern void websocket_write(WebSocket *websocket, bool is_closing);

#endif
