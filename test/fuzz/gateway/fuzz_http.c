/*
 * fuzz_http.c
 *		Any bytes as HTTP requests, and their URLs as routes.  The requests must
 *		be the same however the bytes are divided.
 */
#include "admin/http_request.h"
#include "admin/route.h"
#include "fuzz.h"

static void
check_printable(const char *text)
{
	for (; text != NULL && *text != '\0'; text++)
		g_assert(g_ascii_isprint(*text));
}

static void
check_route(const char *url)
{
	Failure failure;
	Route route;

	if (route_parse(url, &route, &failure))
	{
		check_printable(route.destination);
		check_printable(route.subscription);
		check_printable(route.rule);
		check_printable(route.entity);
		check_printable(route.path);
		g_assert(route.skip >= 0 && route.top >= 0);
		g_assert(route_is_in_scope(&route, ""));
		route_is_in_scope(&route, url);
	}
	else
		check_failure(&failure);
	route_clear(&route);
}

static void
record(GString *transcript, HttpRequest *request)
{
	g_string_append_printf(transcript, "%d %s %d\n", request->method, request->url->str, request->keep_alive);
	for (int i = 0; i < NUM_HEADERS; i++)
		g_string_append_printf(transcript, "%s\n", request->headers[i] ? request->headers[i] : "absent");
	g_string_append_len(transcript, (const char *) bytes_of_array(request->body).data, request->body->len);
	check_route(request->url->str);
	http_request_free(request);
}

static GString *
read_in_pieces(Bytes input, size_t piece_size)
{
	HttpReader *reader = http_reader_new();
	GString *transcript = g_string_new(NULL);
	HttpProgress progress = HTTP_NEEDS_MORE;
	Bytes piece = {0};

	while (progress != HTTP_REFUSED && piece.size + input.size > 0)
	{
		if (piece.size == 0)
			piece = draw_bytes(&input, piece_size);
		progress = http_reader_feed(reader, &piece);
		if (progress == HTTP_COMPLETE)
			record(transcript, http_reader_take(reader));
	}
	if (progress == HTTP_REFUSED)
		g_assert(http_reader_refusal(reader).status >= 400 && http_reader_refusal(reader).reason != NULL);
	http_reader_free(reader);
	return transcript;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GString) whole = read_in_pieces((Bytes){data, size}, size);
	g_autoptr(GString) divided = read_in_pieces((Bytes){data, size}, 1 + size % 13);
	g_autofree char *url = g_strndup((const char *) data, size);

	g_assert(g_string_equal(whole, divided));
	if (url != NULL)
		check_route(url);
	return 0;
}
