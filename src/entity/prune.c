/*
 * prune.c
 *		Drops an entity, provided that it holds no message and no history.
 *
 * Senders take no lock on an entity, and go on using it until its drop commits.  So uncommitted
 * messages count, and the check is repeated before the commit.
 *
 * That leaves the commit itself, which takes a while.  So we mark a queue or topic before the last
 * check, and a sender looks for the mark after it has stored its message: at least one of the two
 * sees the other, and fails.  A subscription needs no mark, since a send just after its drop would
 * succeed without it too.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "auth/rights.h"
#include "entity/define.h"
#include "entity/prune.h"
#include "errors.h"
#include "shmem/entry.h"
#include "shmem/xid.h"
#include "storage/cache.h"
#include "storage/message.h"
#include "storage/message_scan.h"
#include "storage/position.h"
#include "storage/retained.h"
#include "storage/tombstone.h"

/*
 * Our part of an entity's shared entry is the mark: the deploy that is committing its drop, or
 * zero.
 */
static Subject subject;

/* What the checks must know of an entity once its row is gone. */
typedef struct PrunedEntity
{
	EntityId id;
	EntityId root;
	EntityKind kind;
	char *path;
	Duration retain;
} PrunedEntity;

/* The PrunedEntities of this transaction. */
static List *pruned;

static uint64 *
mark_of(SharedEntity *shared)
{
	return sbmsg_shared_part(shared, &subject);
}

static bool
sees_message(Store *store, EntityId entity, Snapshot snapshot)
{
	const Subqueue subqueues[] = {SUBQUEUE_MAIN, SUBQUEUE_DEAD, SUBQUEUE_TRANSFER_DEAD,
								  SUBQUEUE_SCHEDULED};
	bool found = false;

	for (size_t i = 0; i < lengthof(subqueues) && !found; i++)
		found = sbmsg_message_scan_finds_any(store, snapshot, MailboxOf(entity, subqueues[i]));
	return found;
}

static void
require_empty(Store *store, const PrunedEntity *row)
{
	SnapshotData dirty;

	/*
	 * A dirty snapshot shows uncommitted messages, but can miss a row that is being updated, so we
	 * use both.
	 */
	InitDirtySnapshot(dirty);
	if (sees_message(store, row->id, &dirty) ||
		sees_message(store, row->id, sbmsg_store_latest_snapshot()) ||
		(row->kind == KIND_SUBSCRIPTION && sbmsg_position_has_unread(store, row->root, row->id)))
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_UNSUITABLE),
				 errmsg("cannot prune %s \"%s\" because it holds messages", sbmsg_entity_kind_name(row->kind), row->path),
				 errdetail("Locked, scheduled, deferred, dead-lettered and uncommitted messages count too."),
				 errhint("Empty it, list it in the document, or discard it with sb.drop_entity().")));

	/* This comes second, so that a message which finishes meanwhile is seen by one of the two. */
	if (sbmsg_retained_exists(store, row->id, row->kind, row->retain))
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_UNSUITABLE),
				 errmsg("cannot prune %s \"%s\" because it holds history", sbmsg_entity_kind_name(row->kind), row->path),
				 errhint("Remove its setting \"retain\" first, list it in the document, or discard it with sb.drop_entity().")));
}

/*
 * Marks each queue and topic that this transaction has pruned, and then checks for the last time
 * that all are empty.
 */
static void
check_again(void)
{
	Store *store = sbmsg_store_open(AccessShareLock);
	ListCell *cell;

	foreach(cell, pruned)
	{
		const PrunedEntity *row = lfirst(cell);
		EntityRow restored;

		/* A savepoint may have undone the drop. */
		if (sbmsg_entity_row_by_id(store, row->id, &restored))
			continue;
		if (row->kind != KIND_SUBSCRIPTION)
		{
			uint64 xid = U64FromFullTransactionId(GetTopFullTransactionId());
			SharedEntity *shared = sbmsg_shared_lock(row->id);

			*mark_of(shared) = xid;
			sbmsg_shared_unlock(shared);
		}
		require_empty(store, row);
	}
	sbmsg_store_close(store);
}

static void
at_transaction_event(XactEvent event)
{
	if ((event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) && pruned != NIL &&
		sbmsg_catalog_if_installed() != NULL)
	{
		/* Reading a toasted setting needs an active snapshot. */
		PushActiveSnapshot(GetLatestSnapshot());
		check_again();
		PopActiveSnapshot();
	}

	/* The list is in the transaction's memory, and no event comes before the last check. */
	pruned = NIL;
}

static void
require_empty_until_commit(Store *store, const EntityRow *row)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	PrunedEntity *entity = palloc(sizeof(PrunedEntity));
	Entity decoded;

	*entity = (PrunedEntity){row->id, row->root, row->kind, pstrdup(row->path)};
	pruned = lappend(pruned, entity);
	MemoryContextSwitchTo(caller);
	sbmsg_entity_decode(row, &decoded);
	entity->retain = decoded.retain;
	require_empty(store, entity);
}

static void
drop_if_empty(Store *store, const EntityRow *row)
{
	List *subscriptions = sbmsg_entity_subscription_ids(store, row->id);
	ListCell *cell;

	require_empty_until_commit(store, row);
	foreach(cell, subscriptions)
	{
		EntityRow subscription;

		CHECK_FOR_INTERRUPTS();
		if (sbmsg_entity_row_by_id(store, *(EntityId *) lfirst(cell), &subscription))
			require_empty_until_commit(store, &subscription);
	}

	/*
	 * We drop by id, because while the drop waits, the path may pass to an entity that we have not
	 * checked.
	 */
	sbmsg_define_drop_by_id(store, row->id);
	sbmsg_tombstone_mark_pruned(store, row->id);
}

/*
 * Drops the entity at a path, given as it is stored, or raises an error if it holds messages or
 * history.  That error may also come at the commit.  An entity that is gone already is no error.
 */
void
sbmsg_prune_drop(Store *store, const char *path)
{
	EntityRow row;

	while (sbmsg_entity_row_by_path(store, path, &row))
	{
		sbmsg_rights_require_on_row(RIGHT_MANAGE, &row);

		/*
		 * Adding a subscription writes its topic's row, so our writing that row keeps new ones out.
		 */
		if (row.kind != KIND_TOPIC || sbmsg_entity_update(store, &row))
			drop_if_empty(store, &row);
	}
}

/*
 * Is a deploy committing the entity's drop, or has one done so?  Clears the mark of one that rolled
 * back.
 */
static bool
find_pruner(Store *store, EntityId entity)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);
	uint64 pruner = *mark_of(shared);
	EntityRow row;

	sbmsg_shared_unlock(shared);

	/* The mark goes with the shared entry, which is freed soon after the drop is announced. */
	if (pruner == 0)
		return sbmsg_cache_may_be_stale() && sbmsg_tombstone_is_pruned(store, entity);
	if (sbmsg_xid_is_running(pruner) || !sbmsg_entity_row_by_id(store, entity, &row))
		return true;

	shared = sbmsg_shared_lock(entity);
	if (*mark_of(shared) == pruner)
		*mark_of(shared) = 0;
	sbmsg_shared_unlock(shared);
	return false;
}

/*
 * Refuses an insert that may have come too late for the last check of a deploy that prunes the
 * entity.
 */
static void
check_not_pruned(Store *store, const Entity *entity)
{
	if (entity->kind != KIND_SUBSCRIPTION && find_pruner(store, entity->id))
		ereport(ERROR,
				(errcode(ERRCODE_SBMSG_NOT_FOUND),
				 errmsg("%s \"%s\" is being pruned", sbmsg_entity_kind_name(entity->kind), entity->path),
				 errhint("A deploy no longer lists it; see sb.apply_topology().")));
}

/* Registers the subject, and has senders look for the mark. */
void
sbmsg_prune_init(void)
{
	static MessageObserver observer = {.inserted = check_not_pruned};

	subject =
		(Subject){.shared_size = sizeof(uint64), .at_transaction_event = at_transaction_event};
	sbmsg_subject_register(&subject);
	sbmsg_message_observe(&observer);
}
