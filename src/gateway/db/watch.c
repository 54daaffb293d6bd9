/*
 * watch.c
 *		Learning that an entity or a session has something.
 *
 * One connection listens for all.  A notification wakes one watcher of its
 * channel, each in turn, and who cannot take all there is passes it on; so a
 * message costs one receive, however many links wait for it.
 *
 * What this gateway sends wakes a watcher directly.  While such sends stream in,
 * notifications tell us nothing new, and yet each costs the server a transaction.
 * So for that time we stop listening, and wake a watcher at short intervals.
 */
#include "base/program.h"
#include "db/row.h"
#include "db/strand.h"
#include "db/watch.h"

#define RETRY_MS 500

/*
 * A busy receiver stops and starts waiting with every message, so the count is reported at most
 * this often.
 */
#define REPORT_DELAY_MS 250
#define REPORT_UNKNOWN (-1)

/* Sends stream in while this many commits, at least, come in each period. */
#define STREAM_COMMITS 20
#define STREAM_PERIOD (100 * G_TIME_SPAN_MILLISECOND)
#define POLL_MS 10

/*
 * When a stream ends, each watcher listens anew and looks.  With more than these, that could
 * outweigh the gain.
 */
#define MAX_POLLING_WATCHES 8

typedef struct Channel
{
	char *name;
	GQueue watches;
	unsigned unlistens; /* submitted, and not yet finished */
	int reported;		/* how many waiters the server has been told of */

	/* These are NULL unless it is, or has been, in channels_by_entity. */
	char *entity;
	struct event *after_send;
	struct event *poll_timer; /* pending while we poll instead of listening */

	int64_t period_ends_at;
	int commits; /* of sends, in this period */
} Channel;

struct Watch
{
	char *entity;
	uint8_t session_token[UUID_SIZE];
	bool has_session;
	const WatchHandler *handler;
	void *owner; /* NULL once it has ended */
	bool is_starting;
	bool is_waiting;
	struct event *retry_timer; /* NULL until the database has been busy */
	Channel *channel;
	GList in_channel;
};

static GHashTable *channels;		   /* by name */
static GHashTable *channels_by_entity; /* those whose watchers heed sends */
static Strand *strand;
static struct event *report_timer;
static Job *report; /* NULL unless one is outstanding */

static void on_listening(const Job *job, const Failure *failure, void *context);
static void heed_sends(Channel *channel, const char *entity);

static void
start_listening(Watch *watch)
{
	Job *job = job_new(watch->handler->token(watch->owner), on_listening, watch);

	job_query(job, "SELECT sb.listen($1, session_token => $2)");
	job_text(job, watch->entity);
	job_binary(job, watch->has_session ? (Bytes){watch->session_token, UUID_SIZE} : (Bytes){0});
	job_allow_sharing(job);
	watch->is_starting = true;
	strand_submit(strand, job);
}

static void
report_soon(void)
{
	if (!evtimer_pending(report_timer, NULL))
		timer_set(report_timer, REPORT_DELAY_MS);
}

static void
forget_report(void *name, void *channel, void *unused)
{
	((Channel *) channel)->reported = REPORT_UNKNOWN;
}

static void
on_reported(const Job *job, const Failure *failure, void *context)
{
	report = NULL;
	if (failure != NULL && failure->kind == FAILURE_BUSY)
		g_hash_table_foreach(channels, forget_report, NULL);

	/* Counts may have changed while this report waited. */
	report_soon();
}

static void
add_to_report(void *name, void *pointer, void *unused)
{
	Channel *channel = pointer;
	int waiters = 0;

	for (const GList *node = channel->watches.head; node != NULL; node = node->next)
		waiters += ((const Watch *) node->data)->is_waiting;
	if (waiters == channel->reported || channel->watches.length == 0)
		return;
	if (report == NULL)
		report = job_new_without_token(on_reported, NULL);
	job_query(report, "SELECT sb.report_waiters($1, $2)");
	job_text(report, channel->name);
	job_int(report, waiters);
	channel->reported = waiters;
}

/*
 * One job reports all channels, and the next waits for it, so reports cannot pile up behind a slow
 * database.
 */
static void
on_report_due(evutil_socket_t socket, short what, void *argument)
{
	if (report != NULL)
		return;
	g_hash_table_foreach(channels, add_to_report, NULL);
	if (report != NULL)
		strand_submit(strand, report);
}

void
watch_set_waiting(Watch *watch, bool is_waiting)
{
	if (is_waiting != watch->is_waiting)
		report_soon();
	watch->is_waiting = is_waiting;
}

static Channel *
find_channel(const char *name)
{
	Channel *channel = g_hash_table_lookup(channels, name);

	if (channel == NULL)
	{
		channel = g_new0(Channel, 1);
		channel->name = g_strdup(name);
		g_hash_table_insert(channels, channel->name, channel);
	}
	return channel;
}

static void
free_channel(void *pointer)
{
	Channel *channel = pointer;

	if (channel->entity != NULL &&
		g_hash_table_lookup(channels_by_entity, channel->entity) == channel)
		g_hash_table_remove(channels_by_entity, channel->entity);
	g_clear_pointer(&channel->after_send, event_free);
	g_clear_pointer(&channel->poll_timer, event_free);
	g_free(channel->entity);
	g_free(channel->name);
	g_free(channel);
}

static bool
is_unused(const Channel *channel)
{
	return channel->watches.length == 0 && channel->unlistens == 0;
}

static void
on_unlistened(const Job *job, const Failure *failure, void *context)
{
	Channel *channel = context;

	channel->unlistens--;
	if (is_unused(channel))
		g_hash_table_remove(channels, channel->name);
}

static void
unlisten(Channel *channel)
{
	Job *job = job_new_without_token(on_unlistened, channel);

	job_query(job, "SELECT sb.unlisten_channel($1)");
	job_text(job, channel->name);
	channel->unlistens++;
	channel->reported = 0;
	strand_submit(strand, job);
}

static void
unlisten_if_unwatched(Channel *channel)
{
	if (channel->watches.length == 0)
		unlisten(channel);
}

static void
free_watch(Watch *watch)
{
	g_clear_pointer(&watch->retry_timer, event_free);
	g_free(watch->entity);
	g_free(watch);
}

static void
on_retry_due(evutil_socket_t socket, short what, void *watch)
{
	start_listening(watch);
}

static void
retry_later(Watch *watch)
{
	if (watch->retry_timer == NULL)
		watch->retry_timer = evtimer_new(event_loop, on_retry_due, watch);
	timer_set(watch->retry_timer, RETRY_MS);
}

static void
on_listening(const Job *job, const Failure *failure, void *context)
{
	Watch *watch = context;
	Channel *channel = failure ? NULL : find_channel(row_text((Row){job_result(job, 0), 0}, 0));

	watch->is_starting = false;
	if (watch->owner == NULL)
	{
		if (channel != NULL)
			unlisten_if_unwatched(channel);
		free_watch(watch);
	}
	else if (failure != NULL && failure->kind == FAILURE_BUSY)
		retry_later(watch);
	else if (failure != NULL)
		watch->handler->refused(watch->owner, failure);
	else if (channel->unlistens > 0)
	{
		/* An unlisten that is still to run would undo this one, so get behind it. */
		start_listening(watch);
	}
	else
	{
		watch->channel = channel;
		g_queue_push_tail_link(&channel->watches, &watch->in_channel);
		if (watch->handler->heeds_sends && !watch->has_session)
			heed_sends(channel, watch->entity);
		report_soon();
		watch->handler->wake(watch->owner);
	}
}

Watch *
watch_start(const char *entity, Bytes session_token, const WatchHandler *handler, void *owner)
{
	Watch *watch = g_new0(Watch, 1);

	watch->entity = g_strdup(entity);
	watch->has_session = session_token.data != NULL;
	if (watch->has_session)
		memcpy(watch->session_token, session_token.data, UUID_SIZE);
	watch->handler = handler;
	watch->owner = owner;
	watch->in_channel.data = watch;
	start_listening(watch);
	return watch;
}

static void
wake_one(Channel *channel, const Watch *except)
{
	for (GList *node = channel->watches.head; node != NULL; node = node->next)
	{
		Watch *watch = node->data;

		if (watch != except && watch->handler->wake(watch->owner))
		{
			g_queue_unlink(&channel->watches, node);
			g_queue_push_tail_link(&channel->watches, node);
			return;
		}
	}
}

void
watch_pass_on(Watch *watch)
{
	if (watch->channel != NULL)
		wake_one(watch->channel, watch);
}

void
watch_end(Watch *watch)
{
	watch->owner = NULL;
	watch_set_waiting(watch, false);
	if (watch->channel != NULL)
	{
		g_queue_unlink(&watch->channel->watches, &watch->in_channel);
		unlisten_if_unwatched(watch->channel);
	}
	if (!watch->is_starting)
		free_watch(watch);
}

static void
listen_again(Channel *channel)
{
	GList *node;

	if (channel->poll_timer != NULL)
		event_del(channel->poll_timer);
	channel->reported = REPORT_UNKNOWN;
	while ((node = g_queue_pop_head_link(&channel->watches)) != NULL)
	{
		Watch *watch = node->data;

		watch->channel = NULL;
		start_listening(watch);
	}
}

static bool
is_polled(const Channel *channel)
{
	return evtimer_pending(channel->poll_timer, NULL);
}

static void
begin_period(Channel *channel)
{
	channel->period_ends_at = g_get_monotonic_time() + STREAM_PERIOD;
	channel->commits = 0;
}

static void
on_poll_due(evutil_socket_t socket, short what, void *argument)
{
	Channel *channel = argument;

	if (g_get_monotonic_time() >= channel->period_ends_at)
	{
		/* Half the rate keeps a stream going, so that one near the limit does not keep stopping. */
		bool has_ended = channel->commits < STREAM_COMMITS / 2;

		begin_period(channel);
		if (has_ended)
		{
			listen_again(channel);
			unlisten_if_unwatched(channel);
			return;
		}
	}
	timer_set(channel->poll_timer, POLL_MS);
	wake_one(channel, NULL);
}

static void
on_sent(evutil_socket_t socket, short what, void *argument)
{
	Channel *channel = argument;

	if (!is_polled(channel) && g_get_monotonic_time() >= channel->period_ends_at)
		begin_period(channel);
	channel->commits++;
	if (!is_polled(channel) && channel->commits >= STREAM_COMMITS && channel->watches.length > 0 &&
		channel->watches.length <= MAX_POLLING_WATCHES)
	{
		unlisten(channel);
		timer_set(channel->poll_timer, POLL_MS);
	}
	wake_one(channel, NULL);
}

/* If an entity is dropped and made again, the new one's channel takes the path over. */
static void
heed_sends(Channel *channel, const char *entity)
{
	if (channel->entity != NULL)
		return;
	channel->entity = g_strdup(entity);
	channel->after_send = event_new(event_loop, -1, 0, on_sent, channel);
	channel->poll_timer = evtimer_new(event_loop, on_poll_due, channel);
	g_hash_table_replace(channels_by_entity, channel->entity, channel);
}

void
watches_note_send(const char *entity)
{
	const Channel *channel = g_hash_table_lookup(channels_by_entity, entity);

	/* Not at once: the sends of one commit should wake one watcher between them. */
	if (channel != NULL)
		event_active(channel->after_send, 0, 0);
}

/* An empty payload says that the entity was dropped.  Another may have its path by now. */
void
watches_notify(const char *channel_name, const char *payload)
{
	Channel *channel = g_hash_table_lookup(channels, channel_name);

	if (channel == NULL)
		return;
	if (*payload != '\0')
		wake_one(channel, NULL);
	else
	{
		listen_again(channel);
		unlisten_if_unwatched(channel);
	}
}

static gboolean
restart_channel(void *name, void *channel, void *unused)
{
	listen_again(channel);
	return is_unused(channel);
}

void
watches_restart(void)
{
	if (channels == NULL)
	{
		channels = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_channel);
		channels_by_entity = g_hash_table_new(g_str_hash, g_str_equal);
		strand = strand_new_for_listening();
		report_timer = evtimer_new(event_loop, on_report_due, NULL);
	}
	g_hash_table_foreach_remove(channels, restart_channel, NULL);
}
