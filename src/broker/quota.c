/*
 * quota.c
 *		Enforces max_size_bytes.
 *
 * The shared counter holds committed bytes, and a sender adds its own, so only
 * other transactions in flight can overshoot the limit.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "utils/snapmgr.h"

#include "broker/quota.h"
#include "errors.h"
#include "shmem/effects.h"
#include "shmem/usage.h"
#include "store/message.h"

/* Senders to a full entity spend at most one part in this on recounting. */
#define RECOUNT_TIME_SHARE 10

/* A recount this quick is simply done by every call that is refused. */
#define CHEAP_RECOUNT MILLISECONDS(2)

static int64
count_entity(IndexCursor *cursor, EntityId entity)
{
	Message message;
	int64 bytes = 0;

	sbmsg_cursor_restart(cursor);
	sbmsg_message_where_entity(cursor, entity);
	while (sbmsg_message_next(cursor, &message))
		bytes += message.size;
	return bytes;
}

/* Includes this transaction's own changes. */
static int64
count(Store *store, const Entity *entity)
{
	IndexCursor cursor;
	ListCell *cell;
	int64 bytes;

	sbmsg_write_gathered(store);
	sbmsg_cursor_open(&cursor, store, INDEX_MESSAGE_NUMBER, sbmsg_latest_snapshot());
	bytes = count_entity(&cursor, entity->id);
	if (entity->kind == KIND_TOPIC)
	{
		List *subscriptions = sbmsg_entity_subscription_ids(store, entity->id);

		foreach(cell, subscriptions)
			bytes += count_entity(&cursor, *(EntityId *) lfirst(cell));
	}
	sbmsg_cursor_close(&cursor);
	return bytes;
}

static int64
recount(Store *store, const Entity *entity, const Usage *before)
{
	TimestampTz started = GetCurrentTimestamp();
	int64 bytes = count(store, entity);
	TimestampTz ended = GetCurrentTimestamp();
	MemoryContext caller = MemoryContextSwitchTo(store->context);
	EntityHints *hints;

	store->recounted = lappend(store->recounted, unconstify(Entity *, entity));
	MemoryContextSwitchTo(caller);

	hints = sbmsg_hints_lock(entity->id);
	if (hints->usage.generation == before->generation)
	{
		sbmsg_usage_replace(&hints->usage, bytes - sbmsg_effect_own_bytes(entity->id), before->added);
		hints->usage.trusted_until = ended - started < CHEAP_RECOUNT ? DT_NOBEGIN : ended + (ended - started) * RECOUNT_TIME_SHARE;
	}
	sbmsg_hints_unlock(hints);
	return bytes;
}

/* Is there room in a queue or topic for this many bytes more? */
bool
sbmsg_quota_admits(Store *store, const Entity *entity, int64 bytes)
{
	int64 allowed = entity->max_size_bytes - bytes;
	EntityHints *hints;
	Usage usage;

	if (entity->max_size_bytes == 0)
		return true;
	if (RecoveryInProgress())
		return count(store, entity) <= allowed;

	hints = sbmsg_hints_lock(entity->id);
	usage = hints->usage;
	sbmsg_hints_unlock(hints);

	if (usage.known && usage.bytes + sbmsg_effect_own_bytes(entity->id) <= allowed)
		return true;
	if (usage.known && (store->now < usage.trusted_until || list_member_ptr(store->recounted, entity)))
		return false;
	return recount(store, entity, &usage) <= allowed;
}

void
sbmsg_report_full(const Entity *entity)
{
	ereport(ERROR,
			(errcode(ERRCODE_SBMSG_QUOTA_EXCEEDED),
			 errmsg("%s \"%s\" is full", sbmsg_entity_kind_name(entity->kind), entity->path),
			 errdetail("max_size_bytes is %lld.", (long long) entity->max_size_bytes),
			 errhint("Receive some messages, dead letters included, or raise the limit.")));
}
