/*
 * quota.c
 *		Enforces max_size_bytes.
 *
 * Shared memory has the committed size of each queue, and of each topic with its subscriptions.  A
 * sender adds what its own transaction has written, so it needs to read no rows.  They are counted
 * only when the size is in doubt, and before it refuses a send.  README.md says why that suffices.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "utils/snapmgr.h"

#include "errors.h"
#include "order.h"
#include "schedule/entity.h"
#include "schedule/task.h"
#include "shmem/transaction.h"
#include "stats/log_size.h"
#include "stats/quota.h"
#include "stats/tally.h"
#include "storage/entity.h"
#include "storage/message.h"

/* The rows, dead ones included, that a sender reads at most.  An entity with more is large. */
#define MAX_ROWS_FOR_SENDER 2000

/*
 * Senders to a large entity, and the worker for them, spend at most one part in this on counting
 * it.
 */
#define COUNT_TIME_SHARE 10

/* When a count has stood still for this long, the worker is taken to be absent. */
#define WORKER_PATIENCE SECONDS(1)

/* A count in slices is done again if more than one part in this has come and gone during it. */
#define MAX_TURNOVER 16

/* How far the size can be relied on. */
typedef enum SizeQuality
{
	SIZE_UNKNOWN,	/* it has not been counted since the entry was made or reset */
	SIZE_DOUBTFUL,	/* it may be wrong either way, and is counted at the next send */
	SIZE_ESTIMATED, /* it may be somewhat off, and is counted again at a refusal */
	SIZE_KNOWN
} SizeQuality;

/* A count of a large entity, which is done a slice at a time. */
typedef struct RunningCount
{
	MessagePosition next;
	int64 bytes; /* so far */
	int64 added; /* by commits since it began */
	int64 removed;
	TimestampTz started_at;
	TimestampTz worker_seen_at;
	Duration time_spent;
	bool met_open_transaction;
} RunningCount;

/* Our part of the shared entry of a queue, or of a topic with its subscriptions. */
typedef struct Usage
{
	int64 bytes;
	int64 added;	   /* the sum of all increases so far */
	uint32 generation; /* changes whenever "bytes" is replaced or a count begins */
	SizeQuality quality;
	TimestampTz next_count_at;
	bool is_counting;
	RunningCount running;
} Usage;

/* Our part of a transaction's changes. */
typedef struct UsageChange
{
	int64 bytes;
	uint32 generation; /* as read before the commit became visible */
} UsageChange;

static Subject subject;

static Usage *
usage_of(SharedEntity *shared)
{
	return sbmsg_shared_part(shared, &subject);
}

static UsageChange *
change_of(Pending *pending)
{
	return sbmsg_pending_part(pending, &subject);
}

static Usage
read_usage(EntityId entity)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);
	Usage usage = *usage_of(shared);

	sbmsg_shared_unlock(shared);
	return usage;
}

/* The bytes that this transaction has added to an entity, or removed. */
static int64
own_bytes(EntityId entity)
{
	int64 bytes = 0;

	for (Pending *pending = sbmsg_pending_find(entity); pending != NULL;
		 pending = pending->shadowed)
		bytes += change_of(pending)->bytes;
	return bytes;
}

static void
add_bytes(Tally *tally, Message *message)
{
	*(int64 *) tally->sums += message->size;
}

static int
compare_ids(const ListCell *a, const ListCell *b)
{
	return sbmsg_compare_int64(lfirst(a), lfirst(b));
}

/*
 * Adds to "bytes" the committed rows of a queue, or of a topic and its subscriptions, from the
 * tally's position on.  Returns false if its budget ran out.
 */
static bool
count_bytes(Tally *tally, const Entity *entity, int64 *bytes)
{
	List *ids =
		entity->kind == KIND_TOPIC ? sbmsg_entity_subscription_ids(tally->store, entity->id) : NIL;
	bool is_complete = true;
	ListCell *cell;

	/* A position includes the entity's id, so in this order one position serves for them all. */
	ids = lappend(ids, unconstify(EntityId *, &entity->id));
	list_sort(ids, compare_ids);
	tally->count = add_bytes;
	tally->sums = bytes;

	/* As of its first command, this transaction has changed nothing. */
	PushCopiedSnapshot(sbmsg_store_latest_snapshot());
	GetActiveSnapshot()->curcid = FirstCommandId;
	foreach(cell, ids)
	{
		EntityId id = *(const EntityId *) lfirst(cell);

		if (id < MailboxEntity(tally->next.mailbox))
			continue;
		if (id > MailboxEntity(tally->next.mailbox))
			tally->next = (MessagePosition){MailboxOf(id, 0), 0};
		is_complete = tally->budget > 0 && sbmsg_tally_entity(tally, id);
		if (is_complete && id == entity->id && entity->kind == KIND_TOPIC)
			is_complete = sbmsg_log_size_count(tally, id, bytes);
		if (!is_complete)
			break;
		tally->budget--; /* for the look at an entity, which may be empty */
	}
	PopActiveSnapshot();
	return is_complete;
}

static void
begin_count(SharedEntity *shared, TimestampTz now)
{
	Usage *usage = usage_of(shared);

	Assert(!usage->is_counting);
	usage->is_counting = true;
	usage->generation++;
	usage->running =
		(RunningCount){.next = FIRST_MESSAGE, .started_at = now, .worker_seen_at = now};
	sbmsg_schedule_entity_locked(shared, AT_ONCE);
}

static void
finish_count(Usage *usage)
{
	const RunningCount *running = &usage->running;
	int64 turnover = running->added + running->removed;
	int64 counted = Max(running->bytes + running->added - running->removed, 0);

	if (turnover > counted / MAX_TURNOVER)
	{
		/*
		 * The count may be far off, and a size that has followed the commits is likely to be
		 * nearer.
		 */
		if (usage->quality == SIZE_UNKNOWN)
			usage->bytes = counted;
		usage->quality = SIZE_DOUBTFUL;
	}
	else
	{
		usage->bytes = counted;
		usage->quality =
			turnover > 0 || running->met_open_transaction ? SIZE_ESTIMATED : SIZE_KNOWN;
	}
	usage->next_count_at = sbmsg_now() + running->time_spent * COUNT_TIME_SHARE;
	usage->is_counting = false;
}

/*
 * Does a slice of the count that was running when "before" was read.  Others may do the same slice.
 */
static void
continue_count(Store *store, const Entity *entity, const Usage *before, int *budget, bool is_worker)
{
	const RunningCount *from = &before->running;
	TimestampTz started = sbmsg_now();
	int64 bytes = 0;

	/* What is sent during the count is in "added", so counting it here would count it twice. */
	Tally tally = {store, from->next, Max(*budget, 1), from->added == 0 ? NEVER : from->started_at,
				   .is_slice = true};
	bool is_complete = count_bytes(&tally, entity, &bytes);
	SharedEntity *shared = sbmsg_shared_lock(entity->id);
	Usage *usage = usage_of(shared);
	RunningCount *running = &usage->running;

	Assert(before->is_counting);
	if (usage->is_counting && usage->generation == before->generation &&
		running->next.mailbox == from->next.mailbox &&
		running->next.sequence_number == from->next.sequence_number)
	{
		running->next = tally.next;
		running->bytes += bytes;
		running->met_open_transaction |= tally.met_open_transaction;
		running->time_spent += sbmsg_now() - started;
		if (is_worker)
			running->worker_seen_at = started;
		if (is_complete)
			finish_count(usage);
	}
	sbmsg_shared_unlock(shared);
	*budget = (int) tally.budget;
}

/*
 * Counts a small entity under one snapshot and returns true, with its size.  For a large one it has
 * the worker count, if that could tell us more than we know, and returns false.
 */
static bool
count_if_small(Store *store, const Entity *entity, const Usage *before, int64 *bytes)
{
	TimestampTz started = sbmsg_now();
	Tally tally = {store, FIRST_MESSAGE, MAX_ROWS_FOR_SENDER, NEVER};
	bool is_small = count_bytes(&tally, entity, bytes);
	SharedEntity *shared = sbmsg_shared_lock(entity->id);
	Usage *usage = usage_of(shared);

	if (!is_small)
	{
		TimestampTz ended = sbmsg_now();

		usage->next_count_at = ended + (ended - started) * COUNT_TIME_SHARE;
		if (usage->quality != SIZE_KNOWN && !usage->is_counting)
			begin_count(shared, ended);
	}
	else if (usage->generation == before->generation)
	{
		usage->bytes = *bytes + (usage->added - before->added);
		usage->generation++;
		usage->quality = tally.met_open_transaction ? SIZE_ESTIMATED : SIZE_KNOWN;
		usage->next_count_at = DT_NOBEGIN;
		usage->is_counting = false;
	}
	sbmsg_shared_unlock(shared);
	return is_small;
}

/*
 * Until a first count is complete, all that we know is that the entity holds what it has found so
 * far.
 */
static int64
best_size(const Usage *usage)
{
	const RunningCount *running = &usage->running;

	if (usage->quality != SIZE_UNKNOWN)
		return usage->bytes;
	return usage->is_counting ? Max(running->bytes + running->added - running->removed, 0) : 0;
}

/*
 * Returns true the first time that it is asked about an entity in a call, which may send many
 * messages.
 */
static bool
take_turn_to_count(Store *store, const Entity *entity)
{
	MemoryContext caller;

	if (list_member_ptr(store->recounted, entity))
		return false;
	caller = MemoryContextSwitchTo(store->context);
	store->recounted = lappend(store->recounted, unconstify(Entity *, entity));
	MemoryContextSwitchTo(caller);
	return true;
}

/*
 * Is this size within the room?  What the streams of a topic have all read makes room at once,
 * though it leaves the size only when the worker comes.
 */
static bool
fits(Store *store, const Entity *entity, int64 size, int64 room)
{
	return size <= room || (entity->kind == KIND_TOPIC &&
							sbmsg_log_size_releasable(store, entity, size - room,
													  MAX_ROWS_FOR_SENDER) >= size - room);
}

/*
 * Is there room in a queue or topic for this many bytes more, beside what is committed and what
 * this transaction has added?  A sender reads at most a few thousand rows to find out.
 */
bool
sbmsg_quota_admits(Store *store, const Entity *entity, int64 bytes)
{
	int64 counted = 0;
	int64 room;
	Usage usage;
	bool is_in_doubt;

	Assert(entity->kind != KIND_SUBSCRIPTION);
	if (entity->max_size_bytes == 0)
		return true;
	room = entity->max_size_bytes - bytes - own_bytes(entity->id);

	/* A standby hears of no commit, and is asked only by dry runs. */
	if (RecoveryInProgress())
	{
		count_bytes(&(Tally){store, FIRST_MESSAGE, PG_INT64_MAX, NEVER}, entity, &counted);
		return fits(store, entity, counted, room);
	}

	usage = read_usage(entity->id);
	is_in_doubt = usage.quality <= SIZE_DOUBTFUL && !usage.is_counting;
	if ((is_in_doubt || best_size(&usage) > room) && store->now >= usage.next_count_at &&
		take_turn_to_count(store, entity))
	{
		if (count_if_small(store, entity, &usage, &counted))
			return fits(store, entity, counted, room);
		usage = read_usage(entity->id);
	}

	/* A quota must hold without a worker too, so then each call does one slice in its place. */
	if (usage.is_counting && store->now > usage.running.worker_seen_at + WORKER_PATIENCE &&
		!store->has_counted_slice)
	{
		store->has_counted_slice = true;
		continue_count(store, entity, &usage, &(int){MAX_ROWS_FOR_SENDER}, false);
		usage = read_usage(entity->id);
	}
	return fits(store, entity, Max(best_size(&usage), counted), room);
}

/* Raises the error for a send that does not fit. */
void
sbmsg_quota_report_full(const Entity *entity)
{
	ereport(ERROR,
			(errcode(ERRCODE_SBMSG_QUOTA_EXCEEDED),
			 errmsg("%s \"%s\" is full", sbmsg_entity_kind_name(entity->kind), entity->path),
			 errdetail("max_size_bytes is %lld.", (long long) entity->max_size_bytes),
			 entity->kind == KIND_TOPIC
				 ? errhint("Its subscriptions' messages count, and sb.stats shows which are behind.  Receive or purge those, dead letters included, or raise the limit.")
				 : errhint("Receive some messages, dead letters included, or raise the limit.")));
}

/*
 * For the worker: does a slice of the count of an entity's size, if one is running.  It begins one
 * if the size under a quota is unknown, as after a restart.  Returns false if there is more to do.
 */
bool
sbmsg_quota_count_slice(Store *store, const Entity *entity, int *budget)
{
	Usage usage;
	int64 counted = 0;

	if (entity->max_size_bytes == 0)
		return true;
	usage = read_usage(entity->id);
	if (usage.is_counting)
		continue_count(store, entity, &usage, budget, true);
	else if (usage.quality == SIZE_UNKNOWN)
		count_if_small(store, entity, &usage, &counted);
	else
		return true;
	return !read_usage(entity->id).is_counting;
}

/* Has the entity's size counted again at the next send, because something may have escaped it. */
void
sbmsg_quota_doubt(SharedEntity *shared)
{
	Usage *usage = usage_of(shared);

	usage->quality = Min(usage->quality, SIZE_DOUBTFUL);
	usage->next_count_at = DT_NOBEGIN;
}

/* Notes that the entity has just been made. */
void
sbmsg_quota_note_empty(SharedEntity *shared)
{
	usage_of(shared)->quality = SIZE_KNOWN;
}

/* A count that has passed a subscription which is now dropped must start over. */
static void
reconfigured(SharedEntity *shared)
{
	Usage *usage = usage_of(shared);

	sbmsg_quota_doubt(shared);
	if (usage->is_counting)
	{
		usage->is_counting = false;
		begin_count(shared, sbmsg_now());
	}
}

static void
reset(SharedEntity *shared)
{
	Usage *usage = usage_of(shared);

	*usage = (Usage){
		.generation = usage->generation + 1, .quality = SIZE_UNKNOWN, .next_count_at = DT_NOBEGIN};
}

static void
resized(const Entity *entity, int64 bytes)
{
	change_of(sbmsg_pending_for(entity->root))->bytes += bytes;
}

static void
merge(void *outer, const void *inner)
{
	((UsageChange *) outer)->bytes += ((const UsageChange *) inner)->bytes;
}

static void
apply(SharedEntity *shared, Pending *pending, XactEvent event)
{
	const UsageChange *change = change_of(pending);
	Usage *usage = usage_of(shared);

	if (event == XACT_EVENT_ABORT)
	{
		/* A count of ours may have left out a subscription that we were dropping. */
		if (pending->reconfigured)
			reconfigured(shared);
		return;
	}

	/*
	 * Nobody hears how a prepared transaction ends, so we assume whichever leaves the size higher.
	 */
	if (event == XACT_EVENT_PREPARE && change->bytes != 0)
		usage->quality = Min(usage->quality, SIZE_ESTIMATED);
	if (change->bytes > 0)
	{
		usage->bytes += change->bytes;
		usage->added += change->bytes;
		usage->running.added += change->bytes;
	}
	else if (event == XACT_EVENT_COMMIT && change->generation == usage->generation)
	{
		usage->bytes += change->bytes;
		usage->running.removed -= change->bytes;
	}
	else if (change->bytes < 0)
		usage->quality = Min(usage->quality, SIZE_ESTIMATED);
}

static void
at_transaction_event(XactEvent event)
{
	if (event != XACT_EVENT_PRE_COMMIT)
		return;
	for (Pending *pending = sbmsg_pending_newest(); pending != NULL; pending = pending->older)
	{
		SharedEntity *shared =
			change_of(pending)->bytes < 0 ? sbmsg_shared_lock_existing(&pending->key) : NULL;

		if (shared != NULL)
		{
			change_of(pending)->generation = usage_of(shared)->generation;
			sbmsg_shared_unlock(shared);
		}
	}
}

/* Registers the subject, and has the sizes follow the message table. */
void
sbmsg_quota_init(void)
{
	static MessageObserver observer = {.resized = resized};

	subject = (Subject){
		.shared_size = sizeof(Usage),
		.reset = reset,
		.reconfigured = reconfigured,
		.pending_size = sizeof(UsageChange),
		.merge = merge,
		.apply = apply,
		.at_transaction_event = at_transaction_event,
	};
	sbmsg_subject_register(&subject);
	sbmsg_message_observe(&observer);
}
