/*
 * http_request.h
 *		Reading HTTP requests from bytes that arrive in pieces.
 */
#ifndef SBMSG_GATEWAY_HTTP_REQUEST_H
#define SBMSG_GATEWAY_HTTP_REQUEST_H

#include <http_parser.h>

#include "base/failure.h"

/* The headers that matter here. */
typedef enum Header
{
	HEADER_AUTHORIZATION,
	HEADER_FORWARD_AUTHORIZATION,
	HEADER_DEAD_LETTER_AUTHORIZATION,
	HEADER_EXPECT,
	HEADER_HOST,
	HEADER_IF_MATCH,
	HEADER_USER_AGENT,
	NUM_HEADERS
} Header;

typedef struct HttpRequest
{
	enum http_method method;
	GString *url;
	char *headers[NUM_HEADERS]; /* NULL if absent */
	GByteArray *body;
	bool keep_alive;
} HttpRequest;

typedef enum HttpProgress
{
	HTTP_NEEDS_MORE,
	HTTP_AWAITS_CONTINUE, /* the client holds the body back until it is asked for */
	HTTP_COMPLETE,		  /* take the request before feeding more */
	HTTP_REFUSED,		  /* feed no more */
} HttpProgress;

typedef struct HttpRefusal
{
	int status;
	const char *reason;
} HttpRefusal;

typedef struct HttpReader HttpReader;

extern HttpReader *http_reader_new(void);
extern void http_reader_free(HttpReader *reader);

/* Moves the input past what it has read.  A request without a token is refused. */
extern HttpProgress http_reader_feed(HttpReader *reader, Bytes *input);
extern HttpRequest *http_reader_take(HttpReader *reader);
extern HttpRefusal http_reader_refusal(const HttpReader *reader);

extern void http_request_free(HttpRequest *request);

#endif
