/*
 * receive.c
 *		A request that waits for a message, and locks or deletes it.
 *
 * It looks once, and if there is nothing, looks again whenever its watch wakes it.
 * In both modes the message is first locked, and offered to the client.  Only when the
 * socket has room for the end of the response is it deleted, or the lock given away.
 * Until then a client that leaves costs nothing: the message is released.
 *
 * A stream has no locks, so its message is previewed, and the position moved in place
 * of the deletion.
 */
#include "rest/receive.h"

#include "db/array.h"
#include "db/watch.h"
#include "rest/outgoing.h"
#include "sql/outbound.h"
#include "sql/settlement.h"
#include "sql/statements.h"

#define RETRY_MS 500

/* After another reader of a stream was quicker.  It may keep the position for a while. */
#define CONTENTION_MS 20

typedef struct Receive
{
	Call *call;
	char *entity_url; /* NULL if it deletes, and so shows no lock */
	Watch *watch;	  /* NULL unless it has found nothing, and has no message yet */
	struct event *timeout;
	struct event *retry_timer;
	bool is_overdue;		/* it begins no further look */
	bool may_have_messages; /* it was woken, and has not looked since */
	bool owes_a_look;		/* it took a wake-up, and must find the entity empty or pass that on */
	bool database_was_busy; /* at the last look */
	bool has_message;
	uint8_t lock_token[UUID_SIZE];
} Receive;

static void look(Receive *receive);
static void on_looked(const Job *job, const Failure *failure, void *context);

static bool
previews(const Receive *receive)
{
	return receive->call->is_stream && receive->entity_url == NULL;
}

static void
stop_watching(Receive *receive)
{
	if (receive->watch != NULL && receive->owes_a_look)
		watch_pass_on(receive->watch);
	receive->owes_a_look = false;
	g_clear_pointer(&receive->watch, watch_end);
}

/* If this fails, the lock will lapse. */
static void
release_message(Receive *receive)
{
	Call *call = receive->call;
	Failure never;
	Job *job;

	receive->has_message = false;
	if (previews(receive))
		return;
	job = job_new(call->token, NULL, NULL);
	settlement_add(job, &(Settlement){.kind = SETTLE_RELEASE},
				   (Bytes){receive->lock_token, UUID_SIZE}, &never);
	job_allow_sharing(job);
	strand_submit(call->strand, job);
}

/* Releases the message if it still has one, frees the receive, and returns its call. */
static Call *
finish(Receive *receive)
{
	Call *call = receive->call;

	if (receive->has_message)
		release_message(receive);
	stop_watching(receive);
	event_free(receive->timeout);
	event_free(receive->retry_timer);
	g_free(receive->entity_url);
	g_free(receive);
	return call;
}

static void
on_abandon(void *context)
{
	Receive *receive = context;

	stop_watching(receive);
	event_del(receive->timeout);
	if (call_abandon(receive->call))
		call_free(finish(receive));
}

/* Waiting */

static bool
is_idle(const Receive *receive)
{
	return receive->call->job == NULL && !receive->has_message;
}

/* The client must not be told that there is no message, if we could not look. */
static void
give_up(Receive *receive)
{
	Failure failure;

	if (receive->database_was_busy)
	{
		failure_set(&failure, FAILURE_BUSY, "the database cannot be reached, or is busy");
		call_fail(finish(receive), &failure);
	}
	else
		call_succeed(finish(receive), HTTP_STATUS_NO_CONTENT, NULL);
}

/* A look that is under way may still bring a message. */
static void
stop_waiting(void *context)
{
	Receive *receive = context;

	receive->is_overdue = true;
	if (is_idle(receive))
		give_up(receive);
}

static void
on_timeout(evutil_socket_t socket, short what, void *receive)
{
	stop_waiting(receive);
}

static void
on_retry_due(evutil_socket_t socket, short what, void *receive)
{
	look(receive);
}

static void
retry_later(Receive *receive, int milliseconds)
{
	if (receive->is_overdue)
		give_up(receive);
	else
		timer_set(receive->retry_timer, milliseconds);
}

static const char *
watch_token(void *owner)
{
	return ((const Receive *) owner)->call->token;
}

static bool
on_woken(void *owner)
{
	Receive *receive = owner;

	receive->may_have_messages = true;
	if (!is_idle(receive))
		return false;
	look(receive);
	return true;
}

/* A look that is under way will most likely fail in the same way, and is the one to answer. */
static void
on_watch_refused(void *owner, const Failure *failure)
{
	Receive *receive = owner;

	stop_watching(receive);
	if (is_idle(receive))
		call_fail(finish(receive), failure);
}

static void
wait_for_more(Receive *receive)
{
	static const WatchHandler handler = {watch_token, on_woken, on_watch_refused,
										 .heeds_sends = true};

	receive->owes_a_look = receive->may_have_messages;
	if (receive->is_overdue)
		give_up(receive);
	else if (receive->may_have_messages)
		look(receive);
	else if (receive->watch == NULL)
		receive->watch = watch_start(receive->call->target.entity, (Bytes){0}, &handler, receive);
	else
		watch_set_waiting(receive->watch, true);
}

/* Handing the message over */

static void
hand_over(Receive *receive)
{
	receive->has_message = false;
	http_confirm(receive->call->connection);
	call_free(finish(receive));
}

static void
on_deleted(const Job *job, const Failure *failure, void *context)
{
	Receive *receive = context;
	Call *call = receive->call;

	/* The statement gives a row for each message that it did not get. */
	bool is_deleted = failure == NULL && PQntuples(job_last_result(job)) == 0;

	call->job = NULL;

	/* Without a failure the lock is gone, one way or the other. */
	receive->has_message = failure != NULL;
	if (call->connection == NULL)
	{
		if (is_deleted)
			log_line("a client left while receiving and deleting from \"%s\", and missed a message",
					 call->target.entity);
		call_free(finish(receive));
	}
	else if (is_deleted)
		hand_over(receive);
	else if (!http_retract(call->connection))
		call_free(finish(receive));
	else if (failure != NULL)
		call_fail(finish(receive), failure);
	else
		retry_later(receive, CONTENTION_MS);
}

static void
delete_message(Receive *receive)
{
	Call *call = receive->call;
	Job *job = job_new(call->token, on_deleted, receive);
	GByteArray *tokens = array_new(ELEMENT_UUID);

	array_add(tokens, (Bytes){receive->lock_token, UUID_SIZE});
	if (previews(receive))
	{
		/* The position stays taken until the commit, and a rollback uses up the rate; so no
		 * sharing. */
		job_query(job, sql_confirm_preview);
		job_text(job, call->target.entity);
	}
	else
	{
		job_query(job, sql_complete_batch);
		job_allow_sharing(job);
	}
	job_array(job, tokens);
	call_submit(call, job);
}

static void
on_socket_ready(void *context)
{
	Receive *receive = context;

	if (receive->entity_url != NULL)
		hand_over(receive);
	else
		delete_message(receive);
}

static void
offer(Receive *receive, Row message)
{
	g_auto(GStrv) headers = outgoing_headers(message, receive->entity_url);
	HttpResponse response = {
		.status = receive->entity_url != NULL ? HTTP_STATUS_CREATED : HTTP_STATUS_OK,
		.body = outgoing_body(message),
		.headers = (const char *const *) headers,
	};

	/* There may be more messages, for others who wait. */
	receive->owes_a_look = true;
	stop_watching(receive);
	http_offer(receive->call->connection, &response, on_socket_ready);
}

/* Looking */

static void
look(Receive *receive)
{
	Call *call = receive->call;
	Job *job = job_new(call->token, on_looked, receive);
	g_autofree char *consumer = g_strconcat("http ", peer_name(http_peer(call->connection)), NULL);

	job_expect_bulk(job);
	job_query(job, sql_name_consumer);
	job_text(job, consumer);
	job_query(job, previews(receive) ? sql_preview : sql_receive);
	job_text(job, call->target.entity);
	job_int(job, 1);
	if (!previews(receive))
		job_binary(job, (Bytes){0});
	job_int(job, MIB); /* any size would do, since the first message may exceed it */
	call_submit(call, job);

	receive->owes_a_look |= receive->may_have_messages;
	receive->may_have_messages = false;
	event_del(receive->retry_timer);
	if (receive->watch != NULL)
		watch_set_waiting(receive->watch, false);
}

static void
on_looked(const Job *job, const Failure *failure, void *context)
{
	Receive *receive = context;
	Row message = {failure == NULL ? job_last_result(job) : NULL, 0};

	receive->call->job = NULL;
	receive->database_was_busy = failure != NULL && failure->kind == FAILURE_BUSY;
	receive->has_message = failure == NULL && PQntuples(message.result) > 0;
	if (receive->has_message)
		memcpy(receive->lock_token, row_bytes(message, OUTBOUND_LOCK_TOKEN).data, UUID_SIZE);

	if (receive->call->connection == NULL)
		call_free(finish(receive));
	else if (receive->has_message)
		offer(receive, message);
	else if (receive->database_was_busy)
		retry_later(receive, RETRY_MS);
	else if (failure != NULL)
		call_fail(finish(receive), failure);
	else
		wait_for_more(receive);
}

/* A client that came through TLS must not be told to send its token in the clear. */
static char *
url_of_entity(const Call *call, const HttpRequest *request)
{
	bool has_tls = peer_has_tls(http_peer(call->connection)) ||
				   http_header_lists(request, HEADER_FORWARDED_PROTO, "https");
	g_autofree char *path = g_uri_escape_string(call->target.entity, "/$", false);

	return g_strdup_printf("%s://%s/%s", has_tls ? "https" : "http", http_request_host(request),
						   path);
}

void
receive_begin(Call *call, const HttpRequest *request)
{
	Receive *receive = g_new0(Receive, 1);

	receive->call = call;
	if (call->target.action == ACTION_PEEK_LOCK)
		receive->entity_url = url_of_entity(call, request);
	receive->timeout = evtimer_new(event_loop, on_timeout, receive);
	receive->retry_timer = evtimer_new(event_loop, on_retry_due, receive);
	http_on_abandon(call->connection, on_abandon, receive);
	receive->is_overdue =
		!http_on_stop(call->connection, stop_waiting) || call->target.timeout == 0;
	timer_set(receive->timeout, (int64_t) call->target.timeout * 1000);
	look(receive);
}
