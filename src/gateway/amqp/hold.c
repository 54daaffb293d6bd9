/*
 * hold.c
 *		A receiving link's hold on a session.
 */
#include "amqp/hold.h"
#include "amqp/identifier.h"
#include "amqp/source.h"
#include "base/queue.h"
#include "db/row.h"
#include "db/watch.h"
#include "sql/statements.h"
#include "wire/writer.h"

#define DEFAULT_WAIT_MS 60000
#define MAX_WAIT_MS 3600000
#define PAUSE_POLL_MS 500

/*
 * Like Service Bus, we tell an idle link a little late that its lock has lapsed.
 * A receive that waits just as long as the lock lasts then ends without an error.
 */
#define LAPSE_NOTICE_DELAY_MS 2000

/* .NET counts in 100 ns from the year 1. */
#define TICKS_PER_MILLISECOND 10000
#define UNIX_EPOCH_TICKS INT64_C(621355968000000000)

struct Hold
{
	Link *link;
	void (*opened)(Link *link);
	char *session_id;		 /* NULL while any will do */
	Bytes filter_descriptor; /* in the endpoint's attach; absent if the filter came bare */
	uint8_t token[UUID_SIZE];
	bool is_held;
	int64_t lapses_at;	 /* in milliseconds of the monotonic clock */
	struct event *timer; /* the end of the wait, and then of the lock */

	Watch *watch;
	struct event *poll_timer; /* instead of the watch, for a session that is named */
	bool is_trying;
	bool was_woken; /* since the present try began */
	bool is_out_of_time;

	GList in_closing;
	GQueue successors; /* holds that wait for this one to close its session */
	Hold *predecessor; /* the one among whose successors this is, or NULL */
	GList in_successors;
};

/*
 * The holds, of every connection, whose sessions are being closed.  The .NET SDKs
 * do not wait for a detach to be answered, so an application that has closed a
 * session may ask for it again while the database still has it locked.
 */
static GQueue closing = G_QUEUE_INIT;

static void try_to_accept(Hold *hold);

/* If the session that it names is being closed, puts it in line behind that close. */
static bool
wait_for_close(Hold *hold)
{
	for (const GList *node = closing.head; node != NULL; node = node->next)
	{
		Hold *other = node->data;

		if (g_strcmp0(other->session_id, hold->session_id) == 0 &&
			g_ascii_strcasecmp(other->link->path, hold->link->path) == 0)
		{
			hold->predecessor = other;
			queue_join(&other->successors, &hold->in_successors, hold);
			return true;
		}
	}
	return false;
}

static void
stop_waiting_for_close(Hold *hold)
{
	if (hold->predecessor != NULL)
		queue_leave(&hold->predecessor->successors, &hold->in_successors);
	hold->predecessor = NULL;
}

static void
on_closed(const Job *job, const Failure *failure, void *context)
{
	Hold *hold = context;
	Hold *successor;

	queue_leave(&closing, &hold->in_closing);
	while ((successor = g_queue_peek_head(&hold->successors)) != NULL)
	{
		stop_waiting_for_close(successor);
		try_to_accept(successor);
	}
}

/* If that fails, the lock will lapse. */
static void
close_session(Hold *hold)
{
	Job *job = job_new(link_token(hold->link), on_closed, hold);

	queue_join(&closing, &hold->in_closing, hold);
	job_query(job, sql_close_session);
	job_binary(job, hold_token(hold, NULL));
	job_allow_sharing(job);
	link_submit(hold->link, job);
	hold->is_held = false;
}

/* There may be more sessions on offer than the one that woke us. */
static void
stop_watching(Hold *hold)
{
	if (hold->watch == NULL)
		return;
	watch_pass_on(hold->watch);
	g_clear_pointer(&hold->watch, watch_end);
}

/*
 * The Go SDK sends the id with a descriptor and insists on one in the answer, and the others insist
 * on none.
 */
static void
put_filters(GByteArray *out, const Hold *hold)
{
	size_t map = amqp_open(out, AMQP_MAP);

	amqp_put_symbol(out, SESSION_FILTER);
	amqp_put_encoded_descriptor(out, hold->filter_descriptor);
	amqp_put_string(out, hold->session_id);
	amqp_close(out, map);
}

static void
open_link(Hold *hold, int64_t locked_until)
{
	g_autoptr(GByteArray) filters = g_byte_array_new();
	g_autoptr(GByteArray) properties = g_byte_array_new();
	size_t map = amqp_open(properties, AMQP_MAP);

	amqp_put_symbol(properties, "com.microsoft:locked-until-utc");
	amqp_put_integer(properties, AMQP_LONG,
					 locked_until * TICKS_PER_MILLISECOND + UNIX_EPOCH_TICKS);
	amqp_close(properties, map);
	put_filters(filters, hold);
	link_open(hold->link, &(AttachAnswer){.max_message_size = settings.max_message_size,
										  .filters = bytes_of_array(filters),
										  .properties = bytes_of_array(properties)});
	hold->opened(hold->link);
}

static void
take_session(Hold *hold, Row row)
{
	g_free(hold->session_id);
	hold->session_id = g_strdup(row_text(row, 0));
	memcpy(hold->token, row_bytes(row, 1).data, UUID_SIZE);
	hold->is_held = true;
	if (hold->link->has_ended)
	{
		close_session(hold);
		return;
	}
	stop_watching(hold);
	hold_renewed(hold, row_int(row, 3));
	open_link(hold, row_time(row, 2));
}

static const char *
watch_token(void *owner)
{
	return link_token(((Hold *) owner)->link);
}

static bool
on_woken(void *owner)
{
	Hold *hold = owner;

	hold->was_woken = true;
	if (hold->is_trying)
		return false;
	try_to_accept(hold);
	return true;
}

static void
on_watch_refused(void *owner, const Failure *failure)
{
	link_end(((Hold *) owner)->link, failure);
}

static void
give_up(Hold *hold)
{
	Failure failure;

	failure_set(&failure, FAILURE_TIMEOUT, "No session became available in time.");
	link_end(hold->link, &failure);
}

static void
on_tried(const Job *job, const Failure *failure, void *context)
{
	static const WatchHandler handler = {watch_token, on_woken, on_watch_refused,
										 .heeds_sends = false};
	Hold *hold = context;

	hold->is_trying = false;
	if (failure != NULL)
		link_end(hold->link, failure);
	else if (PQntuples(job_result(job, 1)) > 0)
		take_session(hold, (Row){job_result(job, 1), 0});
	else if (hold->is_out_of_time || hold->link->has_ended)
		give_up(hold);
	else if (hold->session_id != NULL)
	{
		/* The entity is paused.  No notification tells of the end of that, if it has no messages.
		 */
		timer_set(hold->poll_timer, PAUSE_POLL_MS);
	}
	else if (hold->watch == NULL)
	{
		hold->watch = watch_start(hold->link->path, (Bytes){0}, &handler, hold);
		watch_set_waiting(hold->watch, true);
	}
	else if (hold->was_woken)
		try_to_accept(hold);
}

/* The time left is by the server's clock, which need not agree with ours. */
static void
try_to_accept(Hold *hold)
{
	Job *job = job_new(link_token(hold->link), on_tried, hold);

	identifier_add_query(job, hold->link);
	job_query(job, sql_accept_session);
	job_text(job, hold->link->path);
	job_text(job, hold->session_id);
	hold->is_trying = true;
	hold->was_woken = false;
	link_submit(hold->link, job);
}

static void
on_poll_due(evutil_socket_t socket, short what, void *argument)
{
	try_to_accept(argument);
}

static void
on_timer(evutil_socket_t socket, short what, void *argument)
{
	Hold *hold = argument;
	Failure failure;

	hold->is_out_of_time = true;
	if (hold->is_held)
	{
		hold->is_held = false;
		failure_set(&failure, FAILURE_SESSION_LOCK_LOST, "The session's lock has lapsed.");
		link_end(hold->link, &failure);
	}
	else if (!hold->is_trying)
		give_up(hold);
}

static int64_t
time_to_wait(Link *link)
{
	AmqpValue properties = endpoint_field(link->endpoint, ATTACH_PROPERTIES);
	AmqpValue timeout = amqp_lookup(&properties, "com.microsoft:timeout");
	int64_t milliseconds;

	return amqp_integer(&timeout, &milliseconds) ? MIN(milliseconds, MAX_WAIT_MS) : DEFAULT_WAIT_MS;
}

Hold *
hold_start(Link *link, const AmqpValue *session_id, void (*opened)(Link *link))
{
	Hold *hold = g_new0(Hold, 1);
	Failure failure;

	hold->link = link;
	hold->opened = opened;
	hold->session_id = amqp_text(session_id);
	hold->filter_descriptor = session_id->descriptor;
	hold->timer = evtimer_new(event_loop, on_timer, hold);
	hold->poll_timer = evtimer_new(event_loop, on_poll_due, hold);
	if (hold->session_id == NULL && session_id->type != AMQP_NULL)
	{
		failure_set(&failure, FAILURE_BAD_ARGUMENT, "A session's id must be text.");
		link_end(link, &failure);
		return hold;
	}
	timer_set(hold->timer, time_to_wait(link));
	if (!wait_for_close(hold))
		try_to_accept(hold);
	return hold;
}

void
hold_end(Hold *hold)
{
	event_del(hold->timer);
	event_del(hold->poll_timer);
	stop_watching(hold);
	stop_waiting_for_close(hold);
	if (hold->is_held)
		close_session(hold);
}

void
hold_free(Hold *hold)
{
	g_assert(hold->in_closing.data == NULL && hold->predecessor == NULL);
	event_free(hold->timer);
	event_free(hold->poll_timer);
	g_free(hold->session_id);
	g_free(hold);
}

Bytes
hold_token(const Hold *hold, const char *session_id)
{
	if (hold == NULL || !hold->is_held ||
		(session_id != NULL && strcmp(session_id, hold->session_id) != 0))
		return (Bytes){0};
	return (Bytes){hold->token, UUID_SIZE};
}

const char *
hold_session_id(const Hold *hold)
{
	return hold != NULL && hold->is_held ? hold->session_id : NULL;
}

void
hold_renewed(Hold *hold, int64_t milliseconds_left)
{
	hold->lapses_at = g_get_monotonic_time() / G_TIME_SPAN_MILLISECOND + milliseconds_left;
	timer_set(hold->timer, milliseconds_left + LAPSE_NOTICE_DELAY_MS);
}

void
hold_lost(Hold *hold)
{
	/* If the lock has lapsed as we expected, the timer is right already. */
	if (g_get_monotonic_time() / G_TIME_SPAN_MILLISECOND < hold->lapses_at)
		hold_renewed(hold, 0);
}
