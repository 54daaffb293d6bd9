/*
 * activity.c
 *		Who must hear that a log has grown, or that a position has moved.
 *
 * A sender's commit touches its topic's shared entry and no stream's.  So a backend that waits on a
 * stream also signs on with the topic.  Listeners and handlers are served by the worker, which
 * passes the topic's news on to the streams that it watches for them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"

#include "notify/listeners.h"
#include "notify/notify.h"
#include "notify/waiters.h"
#include "routing/topic.h"
#include "schedule/entity.h"
#include "shmem/transaction.h"
#include "shmem/xid.h"
#include "storage/message.h"
#include "stream/activity.h"

/* Our part of the shared entry of a topic or a stream. */
typedef struct Activity
{
	bool is_watched; /* of a topic: some stream of it may be */

	/* These are of a topic. */
	bool has_news; /* since the worker last passed it on */
	TimestampTz trim_due;
	ExpiryProgress expiry;

	uint64 moved_by_worker; /* the latest of its transactions that has moved a stream */
} Activity;

/* Our part of a transaction's changes. */
typedef struct Changes
{
	bool has_appended;
	TimestampTz first_expiry; /* of those rows */
	bool has_moved;			  /* this stream */
	bool has_moved_stream;	  /* of this topic */
} Changes;

static Subject subject;

static Activity *
activity_of(SharedEntity *shared)
{
	return sbmsg_shared_part(shared, &subject);
}

static Changes *
changes_to(EntityId entity)
{
	return sbmsg_pending_part(sbmsg_pending_for(entity), &subject);
}

static void
mark_watched(EntityId entity)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);

	activity_of(shared)->is_watched = true;
	sbmsg_shared_unlock(shared);
}

/*
 * Asks to hear of the topic's next commit, if this process waits on the stream or works in the
 * background.  Call it before reading the log: the read meets a commit that came too early for
 * this.
 */
void
sbmsg_stream_await(Store *store, const Entity *stream)
{
	sbmsg_waiters_follow(MailboxOf(stream->id, SUBQUEUE_MAIN),
						 MailboxOf(stream->root, SUBQUEUE_MAIN));
	if (store->is_task || MyBackendType == B_BG_WORKER)
	{
		mark_watched(stream->id);
		mark_watched(stream->root);
	}
}

/*
 * For the worker: tells the watched streams of a topic that its log has grown.  A stream without
 * listeners is told once, and must then be watched anew.
 */
void
sbmsg_stream_relay_news(Store *store, const Entity *topic)
{
	SharedEntity *shared = sbmsg_shared_lock(topic->id);
	bool must_relay = activity_of(shared)->has_news && activity_of(shared)->is_watched;
	const CompiledTopic *compiled;
	bool is_still_watched = false;

	sbmsg_shared_unlock(shared);
	if (!must_relay)
		return;

	/* This may fail, so it comes before the marks are cleared. */
	compiled = sbmsg_topic_compiled(store, topic);
	shared = sbmsg_shared_lock(topic->id);
	activity_of(shared)->has_news = activity_of(shared)->is_watched = false;
	sbmsg_shared_unlock(shared);

	for (int i = 0; i < compiled->stream_count; i++)
	{
		SharedKey key = sbmsg_shared_key(compiled->streams[i].stream);

		shared = sbmsg_shared_lock_existing(&key);
		if (shared == NULL)
			continue;
		if (activity_of(shared)->is_watched)
		{
			activity_of(shared)->is_watched = sbmsg_listeners_exist(shared);
			is_still_watched |= activity_of(shared)->is_watched;
			sbmsg_listeners_announce(shared, SUBQUEUE_MAIN);
		}
		sbmsg_shared_unlock(shared);
	}

	/* A commit in the meantime has found the topic unwatched, and has called nobody. */
	shared = sbmsg_shared_lock(topic->id);
	activity_of(shared)->is_watched |= is_still_watched;
	if (activity_of(shared)->is_watched && activity_of(shared)->has_news)
		sbmsg_schedule_notification(shared, false);
	sbmsg_shared_unlock(shared);
}

/* Call before writing a stream's position.  Others are told when this transaction lets it go. */
void
sbmsg_stream_note_move(Store *store, const Entity *stream)
{
	changes_to(stream->root)->has_moved_stream = true;
	changes_to(stream->id)->has_moved = true;
	if (store->is_task)
	{
		uint64 xid = U64FromFullTransactionId(GetCurrentFullTransactionId());
		SharedEntity *shared = sbmsg_shared_lock(stream->id);

		activity_of(shared)->moved_by_worker = xid;
		sbmsg_shared_unlock(shared);
	}
}

/*
 * Call when a seek or a purge moves a stream.  Its handler may be waiting to retry a message that
 * is no longer next, and hears of this as it would of a new setting.
 */
void
sbmsg_stream_note_skip(EntityId stream)
{
	sbmsg_pending_note_reconfigured(stream);
}

/* Is this transaction, which has moved a stream's position, one of the worker's tasks? */
bool
sbmsg_stream_is_moved_by_worker(const Entity *stream, TransactionId mover)
{
	SharedEntity *shared = sbmsg_shared_lock(stream->id);
	uint64 xid = activity_of(shared)->moved_by_worker;

	sbmsg_shared_unlock(shared);
	return xid == sbmsg_xid_widen(mover);
}

/*
 * Returns true if a topic's log should be trimmed now, and says where expiry goes on.  The caller
 * must then call sbmsg_stream_next_trim().  Otherwise it says when.
 */
bool
sbmsg_stream_take_trim(EntityId topic, TimestampTz now, bool is_forced, ExpiryProgress *expiry,
					   TimestampTz *due)
{
	SharedEntity *shared = sbmsg_shared_lock(topic);
	Activity *activity = activity_of(shared);
	bool is_due = is_forced || activity->trim_due <= now;

	*expiry = is_forced ? EXPIRY_FROM_START : activity->expiry;
	*due = activity->trim_due;
	if (is_due)
	{
		activity->trim_due = NEVER;
		activity->expiry.from = HIGHEST_KEY;
	}
	sbmsg_shared_unlock(shared);
	return is_due;
}

static void
lower_expiry_from(Activity *activity, IndexKey key)
{
	if (sbmsg_index_key_precedes(key, activity->expiry.from))
		activity->expiry.from = key;
}

/* Adds what a trim has left to what commits have asked for since, and returns when the next is. */
TimestampTz
sbmsg_stream_next_trim(EntityId topic, ExpiryProgress expiry, TimestampTz due)
{
	SharedEntity *shared = sbmsg_shared_lock(topic);
	Activity *activity = activity_of(shared);

	lower_expiry_from(activity, expiry.from);
	activity->expiry.first_open = expiry.first_open;
	due = activity->trim_due = Min(activity->trim_due, due);
	sbmsg_shared_unlock(shared);
	return due;
}

static void
merge(void *outer_part, const void *inner_part)
{
	Changes *outer = outer_part;
	const Changes *inner = inner_part;

	if (inner->has_appended)
		outer->first_expiry = outer->has_appended ? Min(outer->first_expiry, inner->first_expiry)
												  : inner->first_expiry;
	outer->has_appended |= inner->has_appended;
	outer->has_moved |= inner->has_moved;
	outer->has_moved_stream |= inner->has_moved_stream;
}

static void
appended(const Entity *topic, TimestampTz first_expiry)
{
	merge(changes_to(topic->id), &(Changes){true, first_expiry});
}

static void
announce_rows(SharedEntity *shared, TimestampTz first_expiry)
{
	Activity *activity = activity_of(shared);

	sbmsg_waiters_wake(shared, SUBQUEUE_MAIN, PG_INT64_MAX);
	activity->has_news = true;
	if (activity->is_watched)
		sbmsg_schedule_notification(shared, false);
	if (first_expiry != NEVER)
		lower_expiry_from(activity, (IndexKey){first_expiry, PG_INT64_MIN});
}

/* A prepare counts as a commit.  Whoever then looks finds it prepared, and polls for its end. */
static void
apply(SharedEntity *shared, Pending *pending, XactEvent event)
{
	const Changes *changes = sbmsg_pending_part(pending, &subject);

	/* Others have found nothing while we had the position, and we may have left them something. */
	if (changes->has_moved)
		sbmsg_notify_arrivals(shared, SUBQUEUE_MAIN, 1);
	if (event == XACT_EVENT_ABORT)
		return;
	if (changes->has_appended)
		announce_rows(shared, changes->first_expiry);
	if (changes->has_appended || changes->has_moved_stream)
	{
		Activity *activity = activity_of(shared);

		activity->trim_due = Min(activity->trim_due, sbmsg_now() + TASK_LAZY_DELAY);
		sbmsg_schedule_entity_locked(shared, activity->trim_due);
	}
}

/* The worker's next task counts the entity as changed, which forces a trim. */
static void
reset(SharedEntity *shared)
{
	activity_of(shared)->trim_due = NEVER;
	activity_of(shared)->expiry = EXPIRY_FROM_START;
}

/* Registers the subject, and has it follow the logs. */
void
sbmsg_stream_init(void)
{
	static MessageObserver observer = {.appended = appended};

	subject = (Subject){
		.shared_size = sizeof(Activity),
		.reset = reset,
		.pending_size = sizeof(Changes),
		.merge = merge,
		.apply = apply,
	};
	sbmsg_subject_register(&subject);
	sbmsg_message_observe(&observer);
}
