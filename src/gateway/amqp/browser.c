/*
 * browser.c
 *		A link on which a client sees copies of an entity's messages, and takes none.
 *
 * It peeks a page at a time, from where the last one ended, and looks again whenever the client
 * gives credit.  The client takes an answered drain for the end.  So a drain is answered only after
 * a peek that began later has found nothing, or the credit is used up.
 */
#include "amqp/browser.h"
#include "amqp/source.h"
#include "sql/outbound.h"
#include "sql/statements.h"

#define MAX_PAGE_MESSAGES 500
#define MAX_PAGE_SIZE MIB

/* A selector may pass over many, so it is not given them one at a time. */
#define MIN_SELECTED_PAGE_MESSAGES 32

typedef struct Browser
{
	Link link;
	char *selector; /* or NULL */
	int64_t next_number;
	bool is_peeking;
	bool may_have_more;
} Browser;

/* The client may have taken credit back, and what it has no room for is peeked at again. */
static void
show_page(Browser *browser, const PGresult *page)
{
	Link *link = &browser->link;
	int is_shown = PQfnumber(page, "is_shown");

	for (Row row = {page, 0}; row.number < PQntuples(page) && endpoint_room(link->endpoint) > 0;
		 row.number++)
	{
		if (row_bool(row, is_shown))
		{
			GByteArray *message = g_byte_array_sized_new(KIB);

			outbound_encode(message, row, OUTBOUND_PEEKED, link->connection->dialect);
			delivery_send_settled(link->endpoint, message);
		}
		browser->next_number = row_int(row, OUTBOUND_SEQUENCE_NUMBER) + 1;
	}
	browser->may_have_more |= PQntuples(page) > 0;
}

static void
on_peeked(const Job *job, const Failure *failure, void *context)
{
	Browser *browser = context;
	Link *link = context;

	browser->is_peeking = false;
	link->connection->receives--;
	links_wake_held_back(link->connection);
	if (failure != NULL)
		link_end(link, failure);
	else if (!link->has_ended)
		show_page(browser, job_result(job, 0));
}

static void
start_peek(Browser *browser)
{
	Link *link = &browser->link;
	Job *job = job_new(link_token(link), on_peeked, browser);
	int wanted = (int) MIN(endpoint_room(link->endpoint), MAX_PAGE_MESSAGES);

	job_expect_bulk(job);
	job_query(job, sql_browse);
	job_text(job, link->path);
	job_int(job, browser->selector != NULL ? MAX(wanted, MIN_SELECTED_PAGE_MESSAGES) : wanted);
	job_int(job, browser->next_number);
	job_int(job, MAX_PAGE_SIZE);
	job_text(job, browser->selector);
	job_int(job, wanted);
	browser->is_peeking = true;
	browser->may_have_more = false;
	link->connection->receives++;
	link_submit(link, job);
}

static void
take_turn(Link *link)
{
	Browser *browser = (Browser *) link;

	if (!link->is_open || browser->is_peeking)
		return;
	if (browser->may_have_more && endpoint_room(link->endpoint) > 0)
	{
		if (link_may_fetch(link))
			start_peek(browser);
	}
	else if (link->endpoint->is_draining)
		endpoint_drain(link->endpoint);
}

static void
take_flow(Link *link, const Flow *flow)
{
	((Browser *) link)->may_have_more = true;
}

static void
on_probed(const Job *job, const Failure *failure, void *context)
{
	Link *link = context;
	AmqpValue source;

	if (failure != NULL)
		link_end(link, failure);
	if (link->has_ended)
		return;
	source = endpoint_field(link->endpoint, ATTACH_SOURCE);
	link_open(link, &(AttachAnswer){.max_message_size = settings.max_message_size,
									.filters = source_filters(&source)});
}

static void
attach(Link *link)
{
	Browser *browser = (Browser *) link;
	AmqpValue source = endpoint_field(link->endpoint, ATTACH_SOURCE);
	Failure failure;
	Job *job;

	if (endpoint_sender_settle_mode(link->endpoint) == SENDER_SETTLE_UNSETTLED)
	{
		failure_set(&failure, FAILURE_NOT_IMPLEMENTED,
					"The distribution mode \"copy\" sends messages settled. Ask for them so.");
		link_end(link, &failure);
		return;
	}
	browser->selector = source_selector(&source);
	job = job_new(link_token(link), on_probed, link);
	job_query(job, sql_try_browsing);
	job_text(job, link->path);
	job_text(job, browser->selector);
	link_submit(link, job);
}

static void
end(Link *link)
{
	endpoint_stop(link->endpoint);
}

static void
destroy(Link *link)
{
	g_free(((Browser *) link)->selector);
}

const LinkKind browser_kind = {
	.size = sizeof(Browser),
	.right = "Listen",
	.attach = attach,
	.flow = take_flow,
	.turn = take_turn,
	.end = end,
	.destroy = destroy,
};
