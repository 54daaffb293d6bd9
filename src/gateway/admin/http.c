/*
 * http.c
 *		The administration client's requests, as a route of the HTTP server.
 */
#include "admin/atom.h"
#include "admin/http.h"
#include "admin/service.h"

#define MAX_BODY_SIZE (512 * KIB)

/* Takes the document over; there may be none. */
static void
respond(HttpConnection *connection, int status, xmlDoc *document, bool is_authenticated)
{
	static const char *const challenge[] = {"WWW-Authenticate", "SharedAccessSignature", NULL};
	g_autofree char *body = document ? atom_text(document) : NULL;
	HttpResponse response = {
		.status = status, .body = bytes_of_string(body), .is_authenticated = is_authenticated};

	if (document != NULL)
		response.content_type =
			status < 300 ? "application/atom+xml; charset=utf-8" : "application/xml; charset=utf-8";
	if (status == HTTP_STATUS_UNAUTHORIZED)
		response.headers = challenge;
	if (status == HTTP_STATUS_UNAUTHORIZED && !is_authenticated)
		log_refused_login(peer_name(http_peer(connection)), "an HTTP request has no valid token");
	http_respond(connection, &response);
	xmlFreeDoc(document);
}

static void
on_answer(const Exchange *exchange, int status, xmlDoc *document, void *connection)
{
	strand_release(exchange->strand);
	respond(connection, status, document, exchange->is_authenticated);
}

static void
on_abandon(void *context)
{
	Exchange *exchange = context;

	strand_release(exchange->strand);
	exchange_abandon(exchange);
}

static void
serve(HttpConnection *connection, HttpRequest *request)
{
	Exchange *exchange = exchange_new(request, strand_new(), on_answer, connection);

	http_on_abandon(connection, on_abandon, exchange);
	service_begin(exchange);
}

void
admin_respond_with_error(HttpConnection *connection, int status, const char *detail,
						 bool is_authenticated)
{
	respond(connection, status, atom_error(status, detail), is_authenticated);
}

static void
refuse(HttpConnection *connection, int status, const char *reason)
{
	admin_respond_with_error(connection, status, reason, false);
}

const HttpRoute admin_route = {
	.needs_token = true, .max_body_size = MAX_BODY_SIZE, .serve = serve, .refuse = refuse};
