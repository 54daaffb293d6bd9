/*
 * exchange.h
 *		A request on its way to being answered, through one job after another.
 */
#ifndef SBMSG_GATEWAY_EXCHANGE_H
#define SBMSG_GATEWAY_EXCHANGE_H

#include "admin/atom.h"
#include "admin/route.h"
#include "db/strand.h"
#include "http/request.h"

typedef struct Exchange Exchange;

/* Takes the document over; there may be none. */
typedef void (*AnswerCallback)(const Exchange *exchange, int status, xmlDoc *document,
							   void *context);

/* Follows a job that has committed.  It must answer, or submit the next job. */
typedef void (*Step)(Exchange *exchange, const Job *job);

struct Exchange
{
	HttpRequest *request;
	Route route;
	bool is_authenticated;
	xmlNode *description; /* what the body of a PUT holds */
	Strand *strand;

	/* The rest is for exchange.c. */
	Step step;
	AnswerCallback on_answer;
	void *context;
};

/* Takes the request over.  The callback is never called before a job has ended. */
extern Exchange *exchange_new(HttpRequest *request, Strand *strand, AnswerCallback on_answer,
							  void *context);

/* For when the client has gone.  It is freed when its job ends. */
extern void exchange_abandon(Exchange *exchange);

extern bool exchange_read_description(Exchange *exchange, Failure *failure);
extern bool exchange_is_creation(const Exchange *exchange);

/* The job has the request's token.  If it fails, that is the answer. */
extern Job *exchange_job(Exchange *exchange);
extern void exchange_submit(Exchange *exchange, Job *job, Step step);

/* Each frees the exchange.  An answer is the whole document that the element is in. */
extern void exchange_answer(Exchange *exchange, xmlNode *element);
extern void exchange_answer_empty(Exchange *exchange, const Job *job);
extern void exchange_refuse(Exchange *exchange, int status, const char *format, ...)
	G_GNUC_PRINTF(3, 4);
extern void exchange_fail(Exchange *exchange, const Failure *failure);

/* The host and port that the client knows the gateway by. */
extern const char *exchange_host(const Exchange *exchange);
extern char *exchange_url(const Exchange *exchange, const char *format, ...) G_GNUC_PRINTF(2, 3);

/*
 * Paging.  The first adds a query's LIMIT and OFFSET, which ask for a row more
 * than the page holds; the second makes the feed, and says how many rows go in it.
 */
extern void exchange_ask_for_page(const Exchange *exchange, Job *job);
extern xmlNode *exchange_feed(const Exchange *exchange, const char *title, const PGresult *rows,
							  int *count);

#endif
