/*
 * start.c
 *		Gives a new subscription what its topic has retained.
 *
 * Creating a subscription takes no lock that senders take, so some will not know of it until after
 * the commit, and their messages may become visible at any later time.  Each row of the log says
 * which subscriptions its sender knew.  The new one reads the log like a stream, and copies just
 * the rows of those who did not know it, until there can be no more.  README.md has the argument.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"

#include "auth/rights.h"
#include "history/replay.h"
#include "history/start.h"
#include "routing/carry_out.h"
#include "routing/route.h"
#include "routing/topic.h"
#include "schedule/kind.h"
#include "shmem/entry.h"
#include "shmem/transaction.h"
#include "shmem/xid.h"
#include "storage/body.h"
#include "storage/cache.h"
#include "storage/entity.h"
#include "storage/position.h"
#include "storage/published.h"
#include "storage/published_read.h"
#include "storage/retained.h"
#include "stream/activity.h"
#include "stream/read.h"

/* A call that has copied nothing stores the position only to spare others at least so many rows. */
#define ROWS_WORTH_A_WRITE 100

/* How far a call reads while another transaction has the position, and it can store no progress. */
#define MAX_ROWS_WHILE_TAKEN 1000

/* How soon a receiver that has had to hold back looks again. */
#define HOLD_BACK_DELAY MILLISECONDS(10)

/* Our part of an entity's shared entry.  Zeros are always safe. */
typedef struct Progress
{
	uint64 seal;	   /* an xid that was open when every backend was told of the subscription */
	bool is_caught_up; /* the position is gone, and so calls need not look for it */
} Progress;

/* One read of the log. */
typedef struct CatchUp
{
	const Entity *subscription;
	bool is_first;			/* the subscription is being created, so an error undoes only that */
	PositionRow row;		/* as it was read, until the end */
	const RuleIndex *rules; /* compiled on first need */
	MemoryContext context;	/* for those */
	bool has_position;		/* we have written its row, and so nobody else can copy */
	bool is_behind;			/* we have stopped at a message that we could not copy */
} CatchUp;

static Subject subject;

static Progress
read_progress(EntityId id)
{
	SharedEntity *shared = sbmsg_shared_lock(id);
	Progress progress = *(Progress *) sbmsg_shared_part(shared, &subject);

	sbmsg_shared_unlock(shared);
	return progress;
}

static void
write_progress(EntityId id, Progress progress)
{
	SharedEntity *shared = sbmsg_shared_lock(id);

	*(Progress *) sbmsg_shared_part(shared, &subject) = progress;
	sbmsg_shared_unlock(shared);
}

/* Returns false if another transaction has the position.  The topic's trimming hears of the move.
 */
static bool
write_position(Store *store, CatchUp *catch_up)
{
	if (TransactionIdIsValid(catch_up->row.holder) &&
		TransactionIdIsInProgress(catch_up->row.holder))
		return false;
	sbmsg_stream_note_move(store, catch_up->subscription);
	return sbmsg_position_write(store, &catch_up->row, ON_CONFLICT_SKIP);
}

/*
 * Nobody can know of a subscription that is still being created.  Its id may be in the log all the
 * same, if a logical subscriber has taken over and issued that of a dropped one again.
 */
static bool
lacks_copy(const CatchUp *catch_up, const LogRow *row, TimestampTz now)
{
	const Entity *subscription = catch_up->subscription;

	return (catch_up->is_first || row->newest_subscription < subscription->id) &&
		   row->retained_at != NEVER && row->retained_at >= subscription->start_at &&
		   row->message.expires_at > now;
}

/*
 * Plans the copies of a row.  The first has the row's own number, and so takes its place ahead of
 * all that was sent afterwards.
 */
static void
plan_copies(Route *route, Store *store, CatchUp *catch_up, const Entity *topic, Message *message)
{
	Copy copy;

	if (catch_up->rules == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(catch_up->context);

		catch_up->rules = sbmsg_topic_compile_subscription(store, catch_up->subscription)->index;
		MemoryContextSwitchTo(caller);
	}
	sbmsg_body_detach(store, message);
	sbmsg_plan_resume(route, &copy, store, topic, message);
	route->entered = catch_up->subscription;
	route->entered_number = message->sequence_number;
	copy.ttl = message->expires_at == NEVER ? 0 : message->expires_at - store->now;
	sbmsg_route_through_rules(route, copy, catch_up->rules, message->enqueued_at,
							  message->scheduled_at);
}

/* A LogVisitor. */
static LogVerdict
copy_if_lacking(LogReader *reader, LogRow *row)
{
	CatchUp *catch_up = reader->state;
	Store *store = reader->store;
	const Entity *topic = sbmsg_cache_entity_by_id(store, reader->topic);
	Route route;

	if (topic == NULL || !lacks_copy(catch_up, row, store->now))
		return LOG_PASS;
	plan_copies(&route, store, catch_up, topic, &row->message);
	reader->budget -= TASK_WRITE_COST * list_length(route.deliveries);
	if (route.deliveries == NIL)
		return LOG_PASS;

	/*
	 * A late message has been accepted, so no quota refuses it.  If the subscription forwards, its
	 * id may be one that an open sender has, who must not hold up a receiver or the worker.
	 */
	if (catch_up->is_first)
		sbmsg_replay_require_room(&route, catch_up->subscription);
	else if (sbmsg_duplicates_would_wait(store, route.checks))
		catch_up->is_behind = true;
	else if (!catch_up->has_position)
	{
		catch_up->has_position = write_position(store, catch_up);
		catch_up->is_behind = !catch_up->has_position;
	}
	if (catch_up->is_behind)
		return LOG_STOP;
	sbmsg_carry_out(&route);
	return LOG_PASS;
}

/*
 * Copies what the subscription lacks and the active snapshot sees, and advances the position, which
 * the caller must store if it has been taken.
 */
static LogEnd
read_log(Store *store, CatchUp *catch_up, LogPosition *position, int *budget)
{
	LogReader reader = {store,
						catch_up->subscription->root,
						sbmsg_log_position_copy(&catch_up->row.position),
						copy_if_lacking,
						catch_up,
						*budget};
	LogEnd end;

	catch_up->context = CurrentMemoryContext;
	end = sbmsg_log_read(&reader);
	*position = reader.position;
	*budget = reader.budget;
	return end;
}

/* Stores a position, unless another transaction has it.  Then we have copied nothing. */
static void
store_position(Store *store, CatchUp *catch_up, LogPosition position)
{
	catch_up->row.position = position;
	if (!write_position(store, catch_up) && catch_up->has_position)
		elog(ERROR, "lost the position of subscription \"%s\"", catch_up->subscription->path);
}

/* Records since when a subscription that this transaction has made is owed messages. */
static const Entity *
record_start(Store *store, EntityId id, TimestampTz since)
{
	EntityRow row;

	if (!sbmsg_entity_row_by_id(store, id, &row))
		elog(ERROR, "could not find our own subscription %lld", (long long) id);
	row.has_start = true;
	row.start_at = since;
	if (!sbmsg_entity_update(store, &row))
		elog(ERROR, "could not update our own subscription \"%s\"", row.path);
	sbmsg_cache_refresh();
	return sbmsg_cache_entity_by_id(store, id);
}

/* Copies all that can be seen now, and leaves a position for the rest. */
static void
copy_retained(Store *store, const Entity *subscription)
{
	EntityId topic = subscription->root;
	CatchUp catch_up = {subscription, .is_first = true, .has_position = true};
	LogPosition position;
	int64 end;

	sbmsg_position_lock_out_trimming(store, topic);
	sbmsg_position_read(store, topic, SUBSCRIPTION_READER(subscription->id),
						sbmsg_store_latest_snapshot(), &catch_up.row);

	/* A row that is added during the search has a number from this one on. */
	end = sbmsg_log_end(store, topic);
	catch_up.row.position.next = sbmsg_retained_first_number(store, topic, subscription->start_at);
	catch_up.row.position.next = Min(catch_up.row.position.next, end);

	PushActiveSnapshot(sbmsg_store_latest_snapshot());
	while (read_log(store, &catch_up, &position, &(int){NO_LOG_BUDGET}) == LOG_OUT_OF_BUDGET)
		catch_up.row.position = position;
	PopActiveSnapshot();
	store_position(store, &catch_up, position);
	sbmsg_pending_note_reconfigured(subscription->id);
}

/*
 * Gives a subscription that this call has just made what its topic has retained since a time, or
 * raises an error.  Any Entity that the caller has found is no longer good afterwards.
 */
void
sbmsg_start_subscription(Store *store, EntityId id, TimestampTz start_at)
{
	const Entity *subscription;
	const Entity *topic;
	TimestampTz since;

	sbmsg_cache_refresh();
	subscription = sbmsg_cache_entity_by_id(store, id);
	topic = sbmsg_cache_entity_by_id(store, subscription->root);

	/* A token for just the subscription's path may create it, but not read the topic's past. */
	sbmsg_rights_require(RIGHT_MANAGE, topic);
	sbmsg_replay_require_retention(topic);

	/* Whatever is sent from now on is the subscription's in any case. */
	since = Max(Min(start_at, store->now), sbmsg_retained_since(topic->retain, store->now));
	if (subscription->is_stream)
		sbmsg_stream_seek(store, subscription, since);
	else
		copy_retained(store, record_start(store, id, since));
}

static bool
may_lack_messages(const Entity *entity)
{
	return unlikely(entity->has_start) && !read_progress(entity->id).is_caught_up;
}

/* Reads the position under the active snapshot, and returns false if that shows none. */
static bool
find_position(Store *store, CatchUp *catch_up)
{
	const Entity *subscription = catch_up->subscription;
	MailboxId reader = SUBSCRIPTION_READER(subscription->id);

	if (sbmsg_position_read(store, subscription->root, reader, GetActiveSnapshot(), &catch_up->row))
		return true;

	/* The snapshot may be older than the subscription. */
	if (!sbmsg_position_read(store, subscription->root, reader, sbmsg_store_latest_snapshot(),
							 &catch_up->row))
		write_progress(subscription->id, (Progress){.is_caught_up = true});
	return false;
}

/*
 * May a receiver pass a message that another transaction is copying?  Receivers that work side by
 * side promise no order, unless there are sessions.  A lone one must not overtake the worker.
 */
static bool
may_overtake(const CatchUp *catch_up)
{
	TransactionId holder = catch_up->row.holder;

	return !catch_up->subscription->requires_session && TransactionIdIsValid(holder) &&
		   TransactionIdIsInProgress(holder) &&
		   !sbmsg_stream_is_moved_by_worker(catch_up->subscription, holder);
}

/* Returns false if the caller's snapshot shows a message that lacks its copy, and must come first.
 */
static bool
catch_up_in_call(Store *store, const Entity *subscription)
{
	CatchUp catch_up = {subscription};
	LogPosition position;
	int allowed;
	int budget;

	if (!find_position(store, &catch_up))
		return true;
	allowed = TransactionIdIsValid(catch_up.row.holder) ? MAX_ROWS_WHILE_TAKEN : NO_LOG_BUDGET;
	budget = allowed;

	/* What the worker is copying may lie beyond where we have to stop, and it will soon be done. */
	if (read_log(store, &catch_up, &position, &budget) == LOG_OUT_OF_BUDGET)
		catch_up.is_behind |= TransactionIdIsValid(catch_up.row.holder) &&
							  sbmsg_stream_is_moved_by_worker(subscription, catch_up.row.holder);

	/* A call that goes on to sleep would keep the position from everybody else. */
	if (catch_up.has_position || (allowed - budget >= ROWS_WORTH_A_WRITE && !store->may_sleep))
		store_position(store, &catch_up, position);
	return !catch_up.is_behind || may_overtake(&catch_up);
}

/*
 * Does for a receiver what the worker may not have got round to: copies the late messages that the
 * active snapshot sees.  Returns false, and lowers the wake-up, if somebody else is copying one
 * that the receiver must not overtake.
 */
bool
sbmsg_start_catch_up(Maintenance *maintenance)
{
	Store *store = maintenance->store;
	NextWakeup *wakeup = maintenance->wakeup;
	bool may_deliver;

	if (!may_lack_messages(maintenance->entity))
		return true;

	/* This very statement may have moved the position. */
	CommandCounterIncrement();
	PushCopiedSnapshot(GetActiveSnapshot());
	UpdateActiveSnapshotCommandId();
	may_deliver = catch_up_in_call(store, maintenance->entity);
	PopActiveSnapshot();
	if (!may_deliver && wakeup != NULL)
		wakeup->due = Min(wakeup->due, store->now + HOLD_BACK_DELAY);
	return may_deliver;
}

/*
 * Has every call ended that might not know of the subscription?  The first time, this tells every
 * backend, since a commit is visible before it is announced.  Any call that had begun by then has a
 * snapshot that keeps the horizon from passing our own transaction.
 */
static bool
await_unaware_calls(Store *store, EntityId id)
{
	uint64 seal = read_progress(id).seal;

	if (seal != 0)
		return seal < sbmsg_xid_widen(GetOldestNonRemovableTransactionId(
						  sbmsg_store_table(store, TABLE_PUBLISHED)));
	sbmsg_catalog_announce_committed_change();
	write_progress(id, (Progress){.seal = sbmsg_xid_widen(GetTopTransactionId())});
	return false;
}

/*
 * A task: copies the late messages of a subscription that was made with a start, and deletes its
 * position once there can be no more.  It keeps its own position.  Any other entity costs nothing.
 */
TaskResult
sbmsg_start_continue(Store *store, const Entity *entity, int *budget)
{
	CatchUp catch_up = {entity};
	LogPosition position;
	int64 last_unaware = END_OF_LOG;
	LogEnd end;

	if (!may_lack_messages(entity) || !find_position(store, &catch_up))
		return sbmsg_task_done(NEVER);
	if (catch_up.row.position.next != END_OF_LOG && await_unaware_calls(store, entity->id))
		last_unaware = sbmsg_log_last_number(store, entity->root, catch_up.row.position.next);
	if (TransactionIdIsValid(catch_up.row.holder))
		return sbmsg_task_blocked(store->now + TASK_LAZY_DELAY);

	end = read_log(store, &catch_up, &position, budget);
	if (position.next > last_unaware)
		position.next = END_OF_LOG;
	if (position.next == END_OF_LOG && position.gap_count == 0)
	{
		sbmsg_stream_note_move(store, entity);
		if (sbmsg_position_delete(store, &catch_up.row))
			return sbmsg_task_done(NEVER);
		Assert(!catch_up.has_position);
	}
	else if (!sbmsg_log_position_equal(&position, &catch_up.row.position))
		store_position(store, &catch_up, position);

	/* A sender that does not know of the subscription will not say when it commits. */
	return end == LOG_OUT_OF_BUDGET ? sbmsg_task_more()
									: sbmsg_task_blocked(store->now + TASK_LAZY_DELAY);
}

static void
forget_progress(SharedEntity *shared)
{
	*(Progress *) sbmsg_shared_part(shared, &subject) = (Progress){0};
}

/* Registers the subject. */
void
sbmsg_start_init(void)
{
	subject = (Subject){.shared_size = sizeof(Progress), .reset = forget_progress};
	sbmsg_subject_register(&subject);
}
