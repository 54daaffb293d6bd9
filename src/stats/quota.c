/*
 * quota.c
 *		Enforces max_size_bytes.
 *
 * The shared counter holds committed bytes, and a sender adds its own, so only
 * other transactions in flight can overshoot the limit.
 *
 * The counter errs on the high side: when a commit races with a recount, an increase
 * is applied anyway and a decrease is dropped.  So we recount before we believe that
 * an entity is full.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "utils/snapmgr.h"

#include "errors.h"
#include "shmem/transaction.h"
#include "stats/quota.h"
#include "storage/entity.h"
#include "storage/message.h"
#include "storage/message_scan.h"

/* Senders to a full entity spend at most one part in this on recounting. */
#define RECOUNT_TIME_SHARE 10

/* A recount this quick is simply done by every call that is refused. */
#define CHEAP_RECOUNT MILLISECONDS(2)

/* Our part of the shared entry of a queue, or of a topic with its subscriptions. */
typedef struct Usage
{
	int64 bytes;
	int64 added;	   /* the sum of all increases so far */
	uint32 generation; /* changes whenever "bytes" is replaced */
	bool known;
	TimestampTz trusted_until;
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

/* The bytes that this transaction has added to an entity, or removed. */
static int64
own_bytes(EntityId entity)
{
	int64 bytes = 0;

	for (Pending *pending = sbmsg_pending_find(entity); pending != NULL; pending = pending->shadowed)
		bytes += change_of(pending)->bytes;
	return bytes;
}

static int64
count_entity(Store *store, Snapshot snapshot, EntityId entity)
{
	MessageScan scan;
	Message message;
	int64 bytes = 0;

	sbmsg_message_scan_entity(&scan, store, snapshot, entity, FIRST_MESSAGE);
	while (sbmsg_message_scan_next(&scan, &message))
		bytes += message.size;
	sbmsg_message_scan_close(&scan);
	return bytes;
}

/* Includes this transaction's own changes. */
static int64
count(Store *store, const Entity *entity)
{
	Snapshot snapshot;
	ListCell *cell;
	int64 bytes;

	/* A registered snapshot is a copy, so it would not show rows that the scan inserts on opening. */
	sbmsg_message_write_gathered(store);
	snapshot = RegisterSnapshot(sbmsg_latest_snapshot());
	bytes = count_entity(store, snapshot, entity->id);
	if (entity->kind == KIND_TOPIC)
	{
		List *subscriptions = sbmsg_entity_subscription_ids(store, entity->id);

		foreach(cell, subscriptions)
			bytes += count_entity(store, snapshot, *(EntityId *) lfirst(cell));
	}
	UnregisterSnapshot(snapshot);
	return bytes;
}

static int64
recount(Store *store, const Entity *entity, const Usage *before)
{
	TimestampTz started = GetCurrentTimestamp();
	int64 bytes = count(store, entity);
	TimestampTz ended = GetCurrentTimestamp();
	MemoryContext caller = MemoryContextSwitchTo(store->context);
	SharedEntity *shared;
	Usage *usage;

	store->recounted = lappend(store->recounted, unconstify(Entity *, entity));
	MemoryContextSwitchTo(caller);

	shared = sbmsg_shared_lock(entity->id);
	usage = usage_of(shared);
	if (usage->generation == before->generation)
	{
		usage->bytes = bytes - own_bytes(entity->id) + (usage->added - before->added);
		usage->generation++;
		usage->known = true;
		usage->trusted_until = ended - started < CHEAP_RECOUNT ? DT_NOBEGIN : ended + (ended - started) * RECOUNT_TIME_SHARE;
	}
	sbmsg_shared_unlock(shared);
	return bytes;
}

/* Is there room in a queue or topic for this many bytes more? */
bool
sbmsg_quota_admits(Store *store, const Entity *entity, int64 bytes)
{
	int64 allowed = entity->max_size_bytes - bytes;
	SharedEntity *shared;
	Usage usage;

	if (entity->max_size_bytes == 0)
		return true;
	if (RecoveryInProgress())
		return count(store, entity) <= allowed;

	shared = sbmsg_shared_lock(entity->id);
	usage = *usage_of(shared);
	sbmsg_shared_unlock(shared);

	if (usage.known && usage.bytes + own_bytes(entity->id) <= allowed)
		return true;
	if (usage.known && (store->now < usage.trusted_until || list_member_ptr(store->recounted, entity)))
		return false;
	return recount(store, entity, &usage) <= allowed;
}

void
sbmsg_quota_report_full(const Entity *entity)
{
	ereport(ERROR,
			(errcode(ERRCODE_SBMSG_QUOTA_EXCEEDED),
			 errmsg("%s \"%s\" is full", sbmsg_entity_kind_name(entity->kind), entity->path),
			 errdetail("max_size_bytes is %lld.", (long long) entity->max_size_bytes),
			 errhint("Receive some messages, dead letters included, or raise the limit.")));
}

/* Has the entity's size counted again before it is next relied on. */
void
sbmsg_quota_doubt(SharedEntity *shared)
{
	usage_of(shared)->known = false;
}

static void
resized(const Entity *entity, int64 bytes)
{
	change_of(sbmsg_pending_for(entity->root))->bytes += bytes;
}

static void
reset(SharedEntity *shared)
{
	sbmsg_quota_doubt(shared);
	usage_of(shared)->generation++;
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
		/* A recount may have left out a subscription that we were dropping. */
		if (pending->reconfigured)
			usage->known = false;
		return;
	}
	if (event == XACT_EVENT_PREPARE)
		usage->trusted_until = DT_NOBEGIN;
	if (change->bytes > 0)
		usage->added += change->bytes;
	if (change->bytes > 0 || (event == XACT_EVENT_COMMIT && change->generation == usage->generation))
		usage->bytes += change->bytes;
}

static void
at_transaction_event(XactEvent event)
{
	if (event != XACT_EVENT_PRE_COMMIT)
		return;
	for (Pending *pending = sbmsg_pending_newest(); pending != NULL; pending = pending->older)
	{
		SharedEntity *shared = change_of(pending)->bytes < 0 ? sbmsg_shared_lock_existing(&pending->key) : NULL;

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
		.reconfigured = sbmsg_quota_doubt,
		.pending_size = sizeof(UsageChange),
		.merge = merge,
		.apply = apply,
		.at_transaction_event = at_transaction_event};
	sbmsg_subject_register(&subject);
	sbmsg_message_observe(&observer);
}
