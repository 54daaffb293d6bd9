/*
 * http_request.c
 *		Reading HTTP requests from bytes that arrive in pieces.
 */
#include "admin/http_request.h"
#include "base/program.h"

#define MAX_HEAD_SIZE (16 * KIB)
#define MAX_BODY_SIZE (512 * KIB)

static const char *const header_names[NUM_HEADERS] = {
	[HEADER_AUTHORIZATION] = "Authorization",
	[HEADER_FORWARD_AUTHORIZATION] = "ServiceBusSupplementaryAuthorization",
	[HEADER_DEAD_LETTER_AUTHORIZATION] = "ServiceBusDlqSupplementaryAuthorization",
	[HEADER_EXPECT] = "Expect",
	[HEADER_HOST] = "Host",
	[HEADER_IF_MATCH] = "If-Match",
	[HEADER_USER_AGENT] = "User-Agent",
};

static const HttpRefusal malformed = {HTTP_STATUS_BAD_REQUEST, "the request is not valid HTTP/1.1"};
static const HttpRefusal repeated_header = {HTTP_STATUS_BAD_REQUEST, "a header is given twice"};
static const HttpRefusal no_token = {HTTP_STATUS_UNAUTHORIZED, "the request has no shared access signature in its Authorization header"};
static const HttpRefusal head_too_large = {HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE, "the URL and headers are larger than 16 KiB"};
static const HttpRefusal body_too_large = {HTTP_STATUS_PAYLOAD_TOO_LARGE, "the body is larger than 512 KiB"};

struct HttpReader
{
	http_parser parser;
	HttpRequest *request;
	HttpProgress progress;
	HttpRefusal refusal;

	/* The header being read. */
	GString *name;
	GString *value;
	bool has_value;
};

static HttpRequest *
http_request_new(void)
{
	HttpRequest *request = g_new0(HttpRequest, 1);

	request->url = g_string_new(NULL);
	request->body = g_byte_array_new();
	return request;
}

void
http_request_free(HttpRequest *request)
{
	for (int header = 0; header < NUM_HEADERS; header++)
		g_free(request->headers[header]);
	g_string_free(request->url, true);
	g_byte_array_unref(request->body);
	g_free(request);
}

/* Returns what makes http-parser give up. */
static int
refuse(HttpReader *reader, HttpRefusal refusal)
{
	reader->progress = HTTP_REFUSED;
	reader->refusal = refusal;
	return -1;
}

static int
end_header(HttpReader *reader)
{
	for (int header = 0; header < NUM_HEADERS; header++)
	{
		if (g_ascii_strcasecmp(reader->name->str, header_names[header]) != 0)
			continue;
		if (reader->request->headers[header] != NULL)
			return refuse(reader, repeated_header);
		reader->request->headers[header] = g_strchomp(g_utf8_make_valid(reader->value->str, -1));
	}
	g_string_truncate(reader->name, 0);
	g_string_truncate(reader->value, 0);
	reader->has_value = false;
	return 0;
}

static int
on_message_begin(http_parser *parser)
{
	HttpReader *reader = parser->data;

	/* The trailers of the last request's chunks are dropped. */
	g_string_truncate(reader->name, 0);
	return end_header(reader);
}

static int
on_url(http_parser *parser, const char *piece, size_t size)
{
	HttpReader *reader = parser->data;

	g_string_append_len(reader->request->url, piece, size);
	return 0;
}

static int
on_header_field(http_parser *parser, const char *piece, size_t size)
{
	HttpReader *reader = parser->data;

	if (reader->has_value && !(parser->flags & F_TRAILING) && end_header(reader) != 0)
		return -1;
	g_string_append_len(reader->name, piece, size);
	return 0;
}

static int
on_header_value(http_parser *parser, const char *piece, size_t size)
{
	HttpReader *reader = parser->data;

	/* http-parser does not check a value's first byte. */
	if (memchr(piece, '\0', size) != NULL)
		return refuse(reader, malformed);
	g_string_append_len(reader->value, piece, size);
	reader->has_value = true;
	return 0;
}

static int
on_headers_complete(http_parser *parser)
{
	HttpReader *reader = parser->data;
	char **headers = reader->request->headers;

	if (end_header(reader) != 0)
		return -1;
	if (headers[HEADER_AUTHORIZATION] == NULL)
		return refuse(reader, no_token);
	if ((parser->flags & F_CONTENTLENGTH) && parser->content_length > MAX_BODY_SIZE)
		return refuse(reader, body_too_large);
	if (headers[HEADER_EXPECT] != NULL && g_ascii_strcasecmp(headers[HEADER_EXPECT], "100-continue") == 0 && parser->http_minor > 0)
		reader->progress = HTTP_AWAITS_CONTINUE;
	return 0;
}

static int
on_body(http_parser *parser, const char *piece, size_t size)
{
	HttpReader *reader = parser->data;

	if (size > MAX_BODY_SIZE - reader->request->body->len)
		return refuse(reader, body_too_large);
	g_byte_array_append(reader->request->body, (const uint8_t *) piece, size);
	return 0;
}

static int
on_message_complete(http_parser *parser)
{
	HttpReader *reader = parser->data;

	reader->request->method = parser->method;
	reader->request->keep_alive = http_should_keep_alive(parser) && !parser->upgrade;
	reader->progress = HTTP_COMPLETE;
	http_parser_pause(parser, true);
	return 0;
}

static const http_parser_settings callbacks = {
	.on_message_begin = on_message_begin,
	.on_url = on_url,
	.on_header_field = on_header_field,
	.on_header_value = on_header_value,
	.on_headers_complete = on_headers_complete,
	.on_body = on_body,
	.on_message_complete = on_message_complete,
};

HttpReader *
http_reader_new(void)
{
	HttpReader *reader = g_new0(HttpReader, 1);

	http_parser_set_max_header_size(MAX_HEAD_SIZE);
	http_parser_init(&reader->parser, HTTP_REQUEST);
	reader->parser.data = reader;
	reader->request = http_request_new();
	reader->name = g_string_new(NULL);
	reader->value = g_string_new(NULL);
	return reader;
}

void
http_reader_free(HttpReader *reader)
{
	http_request_free(reader->request);
	g_string_free(reader->name, true);
	g_string_free(reader->value, true);
	g_free(reader);
}

HttpProgress
http_reader_feed(HttpReader *reader, Bytes *input)
{
	size_t used;
	enum http_errno error;

	/* To http-parser, no bytes mean the end of the stream. */
	if (input->size == 0)
		return HTTP_NEEDS_MORE;

	reader->progress = HTTP_NEEDS_MORE;
	used = http_parser_execute(&reader->parser, &callbacks, (const char *) input->data, input->size);
	*input = (Bytes){input->data + used, input->size - used};

	error = HTTP_PARSER_ERRNO(&reader->parser);
	if (error == HPE_PAUSED)
		http_parser_pause(&reader->parser, false);
	else if (error != HPE_OK && reader->progress != HTTP_REFUSED)
		refuse(reader, error == HPE_HEADER_OVERFLOW ? head_too_large : malformed);
	return reader->progress;
}

HttpRequest *
http_reader_take(HttpReader *reader)
{
	HttpRequest *request = reader->request;

	reader->request = http_request_new();
	return request;
}

HttpRefusal
http_reader_refusal(const HttpReader *reader)
{
	return reader->refusal;
}
