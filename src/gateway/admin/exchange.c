/*
 * exchange.c
 *		A request on its way to being answered, through one job after another.
 */
#include "admin/exchange.h"

Exchange *
exchange_new(HttpRequest *request, Strand *strand, AnswerCallback on_answer, void *context)
{
	Exchange *exchange = g_new(Exchange, 1);

	*exchange = (Exchange){
		.request = request, .strand = strand, .on_answer = on_answer, .context = context};
	return exchange;
}

static void
exchange_free(Exchange *exchange)
{
	if (exchange->description != NULL)
		xmlFreeDoc(exchange->description->doc);
	http_request_free(exchange->request);
	route_clear(&exchange->route);
	g_free(exchange);
}

void
exchange_abandon(Exchange *exchange)
{
	exchange->on_answer = NULL;
}

bool
exchange_read_description(Exchange *exchange, Failure *failure)
{
	xmlDoc *document = xml_parse(bytes_of_array(exchange->request->body), failure);

	exchange->description = document ? xml_description(document, failure) : NULL;
	if (exchange->description == NULL)
		xmlFreeDoc(document);
	return exchange->description != NULL;
}

/* A PUT with If-Match is an update. */
bool
exchange_is_creation(const Exchange *exchange)
{
	return exchange->request->method == HTTP_PUT &&
		   exchange->request->headers[HEADER_IF_MATCH] == NULL;
}

static void
on_job_end(const Job *job, const Failure *failure, void *context)
{
	Exchange *exchange = context;

	if (exchange->on_answer == NULL)
		exchange_free(exchange);
	else if (failure != NULL)
		exchange_fail(exchange, failure);
	else
	{
		exchange->is_authenticated = true;
		exchange->step(exchange, job);
	}
}

Job *
exchange_job(Exchange *exchange)
{
	return job_new(exchange->request->headers[HEADER_AUTHORIZATION], on_job_end, exchange);
}

void
exchange_submit(Exchange *exchange, Job *job, Step step)
{
	exchange->step = step;
	strand_submit(exchange->strand, job);
}

static void
finish(Exchange *exchange, int status, xmlDoc *document)
{
	exchange->on_answer(exchange, status, document, exchange->context);
	exchange_free(exchange);
}

void
exchange_answer(Exchange *exchange, xmlNode *element)
{
	finish(exchange, exchange_is_creation(exchange) ? HTTP_STATUS_CREATED : HTTP_STATUS_OK,
		   element->doc);
}

void
exchange_answer_empty(Exchange *exchange, const Job *job)
{
	finish(exchange, HTTP_STATUS_OK, NULL);
}

void
exchange_refuse(Exchange *exchange, int status, const char *format, ...)
{
	g_autofree char *detail = NULL;
	va_list arguments;

	va_start(arguments, format);
	detail = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	finish(exchange, status, atom_error(status, detail));
}

void
exchange_fail(Exchange *exchange, const Failure *failure)
{
	exchange_refuse(exchange, failure_status(failure), "%s", failure->description);
}

const char *
exchange_host(const Exchange *exchange)
{
	return http_request_host(exchange->request);
}

char *
exchange_url(const Exchange *exchange, const char *format, ...)
{
	g_autofree char *path = NULL;
	va_list arguments;

	va_start(arguments, format);
	path = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	return g_strdup_printf("sb://%s/%s", exchange_host(exchange), path);
}

void
exchange_ask_for_page(const Exchange *exchange, Job *job)
{
	job_int(job, exchange->route.top + 1);
	job_int(job, exchange->route.skip);
}

xmlNode *
exchange_feed(const Exchange *exchange, const char *title, const PGresult *rows, int *count)
{
	const Route *route = &exchange->route;
	g_autofree char *url =
		exchange_url(exchange, "%s?$skip=%d&$top=%d", route->path, route->skip, route->top);
	g_autofree char *next = exchange_url(exchange, "%s?$skip=%d&$top=%d", route->path,
										 route->skip + route->top, route->top);

	*count = MIN(PQntuples(rows), route->top);
	return atom_feed(url, title, PQntuples(rows) > route->top ? next : NULL);
}
