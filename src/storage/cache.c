/*
 * cache.c
 *		Each backend's copy of the entities that it uses.
 *
 * After any entity changes, each cached one is compared with its row before
 * its next use, and kept, with its compiled rules, if the row is the same.
 * Changes are heeded only in sbmsg_cache_refresh(), which every call begins
 * with, so an Entity stays valid and unchanged until the call ends.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/memutils.h"

#include "storage/cache.h"
#include "storage/entity.h"

#define MIN_PRUNE_SIZE 256

typedef struct CachedEntity
{
	Entity entity;
	ItemPointerData tid; /* these two identify the row's version */
	TransactionId xmin;
	uint64 checked_at;
	MemoryContext attachment_context;
	void *attachment;
} CachedEntity;

typedef struct IdSlot
{
	EntityId id;
	char status;
	CachedEntity *cached;
} IdSlot;

typedef struct PathSlot
{
	const char *path;
	char status;
	CachedEntity *cached;
} PathSlot;

#define SH_PREFIX id_map
#define SH_ELEMENT_TYPE IdSlot
#define SH_KEY_TYPE EntityId
#define SH_KEY id
#define SH_HASH_KEY(table, key) murmurhash32((uint32) (key))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

#define SH_PREFIX path_map
#define SH_ELEMENT_TYPE PathSlot
#define SH_KEY_TYPE const char *
#define SH_KEY path
#define SH_HASH_KEY(table, key) hash_bytes((const unsigned char *) (key), (int) strlen(key))
#define SH_EQUAL(table, a, b) (strcmp(a, b) == 0)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

static MemoryContext cache_context;
static id_map_hash *by_id;
static path_map_hash *by_path;
static uint64 changes_heeded;
static uint64 reloads_heeded;
static uint64 pruned_at;
static uint32 prune_at = MIN_PRUNE_SIZE;

static void
drop_attachment(CachedEntity *cached)
{
	if (cached->attachment_context != NULL)
		MemoryContextDelete(cached->attachment_context);
	cached->attachment_context = NULL;
	cached->attachment = NULL;
}

static void
evict(CachedEntity *cached)
{
	const PathSlot *slot = path_map_lookup(by_path, cached->entity.path);

	if (slot != NULL && slot->cached == cached)
		path_map_delete(by_path, cached->entity.path);
	id_map_delete(by_id, cached->entity.id);
	drop_attachment(cached);
	if (cached->entity.forward_to != NULL)
		pfree(cached->entity.forward_to);
	if (cached->entity.forward_dead_letters_to != NULL)
		pfree(cached->entity.forward_dead_letters_to);
	pfree(cached->entity.path);
	pfree(cached);
}

/*
 * A dropped entity may never be asked for again.  So we evict all that have not
 * been used since the last change, but spare compiled rules for one round.
 */
static void
prune(void)
{
	id_map_iterator position;
	const IdSlot *slot;

	id_map_start_iterate(by_id, &position);
	while ((slot = id_map_iterate(by_id, &position)) != NULL)
	{
		if (slot->cached->checked_at < (slot->cached->attachment ? pruned_at : changes_heeded))
			evict(slot->cached);
	}
	pruned_at = changes_heeded;
	prune_at = Max(by_id->members * 2, MIN_PRUNE_SIZE);
}

void
sbmsg_cache_refresh(void)
{
	changes_heeded = sbmsg_definition_changes;
	if (by_id != NULL && reloads_heeded == sbmsg_definition_reloads)
	{
		if (by_id->members >= prune_at)
			prune();
		return;
	}

	if (cache_context == NULL)
		cache_context = AllocSetContextCreate(CacheMemoryContext, "sbmsg entities", ALLOCSET_DEFAULT_SIZES);
	by_id = NULL;
	MemoryContextReset(cache_context);
	by_path = path_map_create(cache_context, 16, NULL);
	by_id = id_map_create(cache_context, 16, NULL);
	reloads_heeded = sbmsg_definition_reloads;
}

static CachedEntity *
lookup_id(EntityId id)
{
	const IdSlot *slot = id_map_lookup(by_id, id);

	return slot ? slot->cached : NULL;
}

static bool
is_version(CachedEntity *cached, EntityRow *row)
{
	return cached->xmin == row->xmin && ItemPointerEquals(&cached->tid, &row->tid);
}

static const Entity *
remember(EntityRow *row)
{
	CachedEntity *cached = lookup_id(row->id);
	PathSlot *slot;
	bool found;

	if (cached != NULL && cached->checked_at != changes_heeded && !is_version(cached, row))
	{
		evict(cached);
		cached = NULL;
	}
	if (cached == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(cache_context);

		cached = palloc0(sizeof(CachedEntity));
		sbmsg_entity_decode(row, &cached->entity);
		cached->tid = row->tid;
		cached->xmin = row->xmin;
		MemoryContextSwitchTo(caller);
		id_map_insert(by_id, row->id, &found)->cached = cached;
	}
	cached->checked_at = changes_heeded;

	/* The slot may have been a dropped entity's, with that one's string. */
	slot = path_map_insert(by_path, cached->entity.path, &found);
	slot->path = cached->entity.path;
	slot->cached = cached;
	return &cached->entity;
}

/* These two return NULL if there is no such entity. */
const Entity *
sbmsg_entity_by_id(Store *store, EntityId id)
{
	CachedEntity *cached = lookup_id(id);
	EntityRow row;

	if (cached != NULL && cached->checked_at == changes_heeded)
		return &cached->entity;
	if (sbmsg_entity_row_by_id(store, id, &row))
		return remember(&row);
	if (cached != NULL)
		evict(cached);
	return NULL;
}

const Entity *
sbmsg_entity_by_path(Store *store, const char *path)
{
	const PathSlot *slot = path_map_lookup(by_path, path);
	CachedEntity *cached = slot ? slot->cached : NULL;
	EntityRow row;

	if (cached != NULL && cached->checked_at == changes_heeded)
		return &cached->entity;
	if (sbmsg_entity_row_by_path(store, path, &row))
		return remember(&row);
	if (cached != NULL)
		evict(cached);
	return NULL;
}

/*
 * Checks an entity against the table, which a commit reaches before its
 * announcement reaches us.  If it returns false, the entity has been freed.
 */
bool
sbmsg_cache_confirm(Store *store, const Entity *entity)
{
	CachedEntity *cached = lookup_id(entity->id);
	EntityRow row;

	if (sbmsg_entity_row_by_id(store, entity->id, &row) && is_version(cached, &row))
		return true;
	evict(cached);
	return false;
}

/* An attachment is derived data that lasts as long as the row's version. */
void *
sbmsg_cache_attachment(const Entity *entity)
{
	return ((const CachedEntity *) entity)->attachment;
}

/* Takes over the context that holds the attachment. */
void
sbmsg_cache_attach(const Entity *entity, MemoryContext context, void *attachment)
{
	CachedEntity *cached = lookup_id(entity->id);

	MemoryContextSetParent(context, cache_context);
	cached->attachment_context = context;
	cached->attachment = attachment;
}

void
sbmsg_cache_detach(EntityId id)
{
	CachedEntity *cached = lookup_id(id);

	if (cached != NULL)
		drop_attachment(cached);
}
