/*
 * cache.c
 *		Each backend's copy of the entities that it uses.
 *
 * After any entity changes, each cached one is compared with its row before its next use, and kept,
 * with its compiled rules, if the row is the same.  Changes are heeded only in
 * sbmsg_cache_refresh(), which every call begins with, so an Entity stays valid and unchanged until
 * the call ends.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#include "storage/cache.h"
#include "storage/entity.h"

#define MIN_EVICTION_SIZE 256

typedef struct CachedEntity
{
	Entity entity;
	ItemPointerData tid; /* these two identify the row's version */
	TransactionId xmin;
	uint64 checked_at; /* the count of changes when it was last compared with its row */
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
static uint64 last_eviction_at;
static uint32 evict_at_size = MIN_EVICTION_SIZE;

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
 * A dropped entity may never be asked for again, and then nothing else would free its copy.  So we
 * evict all that have not been used since the last change.  Rules are costly to compile, so a topic
 * that has them goes only if it has not been used since the eviction before.
 */
static void
evict_unused(void)
{
	id_map_iterator position;
	const IdSlot *slot;

	id_map_start_iterate(by_id, &position);
	while ((slot = id_map_iterate(by_id, &position)) != NULL)
	{
		if (slot->cached->checked_at <
			(slot->cached->attachment ? last_eviction_at : changes_heeded))
			evict(slot->cached);
	}
	last_eviction_at = changes_heeded;
	evict_at_size = Max(by_id->members * 2, MIN_EVICTION_SIZE);
}

/*
 * Heeds the changes that have been announced.  Any Entity that was found before may be freed by
 * this, or by the next lookup.
 */
void
sbmsg_cache_refresh(void)
{
	changes_heeded = sbmsg_catalog_changes;
	if (by_id != NULL && reloads_heeded == sbmsg_catalog_reloads)
	{
		if (by_id->members >= evict_at_size)
			evict_unused();
		return;
	}

	if (cache_context == NULL)
		cache_context =
			AllocSetContextCreate(CacheMemoryContext, "sbmsg entities", ALLOCSET_DEFAULT_SIZES);
	by_id = NULL;
	MemoryContextReset(cache_context);
	by_path = path_map_create(cache_context, 16, NULL);
	by_id = id_map_create(cache_context, 16, NULL);
	reloads_heeded = sbmsg_catalog_reloads;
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

/*
 * Returns the cached copy of a row that has just been read, and replaces a copy that is out of
 * date.
 */
static const Entity *
cache_row(EntityRow *row)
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

	/*
	 * The slot may have been that of a dropped entity of this path, whose string is freed with it.
	 */
	slot = path_map_insert(by_path, cached->entity.path, &found);
	slot->path = cached->entity.path;
	slot->cached = cached;
	return &cached->entity;
}

/* Returns the entity with this id, or NULL if there is none.  It is good until the call ends. */
const Entity *
sbmsg_cache_entity_by_id(Store *store, EntityId id)
{
	CachedEntity *cached = lookup_id(id);
	EntityRow row;

	if (cached != NULL && cached->checked_at == changes_heeded)
		return &cached->entity;
	if (sbmsg_entity_row_by_id(store, id, &row))
		return cache_row(&row);
	if (cached != NULL)
		evict(cached);
	return NULL;
}

/*
 * Returns the entity at this path, given as it is stored, or NULL.  It is good until the call ends.
 */
const Entity *
sbmsg_cache_entity_by_path(Store *store, const char *path)
{
	const PathSlot *slot = path_map_lookup(by_path, path);
	CachedEntity *cached = slot ? slot->cached : NULL;
	EntityRow row;

	if (cached != NULL && cached->checked_at == changes_heeded)
		return &cached->entity;
	if (sbmsg_entity_row_by_path(store, path, &row))
		return cache_row(&row);
	if (cached != NULL)
		evict(cached);
	return NULL;
}

/*
 * Checks a cached entity against the table, which a commit reaches before its announcement reaches
 * us.  Returns false if the row has changed.
 */
bool
sbmsg_cache_is_current(Store *store, const Entity *entity)
{
	CachedEntity *cached = lookup_id(entity->id);
	EntityRow row;

	Assert(cached != NULL && &cached->entity == entity);
	return sbmsg_entity_row_by_id(store, entity->id, &row) && is_version(cached, &row);
}

/* As sbmsg_cache_is_current(), but if it returns false, the Entity has been freed. */
bool
sbmsg_cache_confirm(Store *store, const Entity *entity)
{
	if (sbmsg_cache_is_current(store, entity))
		return true;
	evict(lookup_id(entity->id));
	return false;
}

/*
 * Might an entity that this call has found have been dropped or changed since?  If not, then no
 * such change has been announced, and so a dropped entity's shared entry cannot have been freed
 * either.
 */
bool
sbmsg_cache_may_be_stale(void)
{
	AcceptInvalidationMessages();
	return changes_heeded != sbmsg_catalog_changes || reloads_heeded != sbmsg_catalog_reloads;
}

/*
 * Returns what has been attached to a cached entity, or NULL.  An attachment is derived data, such
 * as compiled rules, and is freed when the entity's row changes.
 */
void *
sbmsg_cache_attachment(const Entity *entity)
{
	return ((const CachedEntity *) entity)->attachment;
}

/*
 * Attaches derived data to a cached entity that has none, and takes over the context that holds it.
 */
void
sbmsg_cache_attach(const Entity *entity, MemoryContext context, void *attachment)
{
	CachedEntity *cached = lookup_id(entity->id);

	Assert(cached != NULL && &cached->entity == entity && cached->attachment_context == NULL);
	MemoryContextSetParent(context, cache_context);
	cached->attachment_context = context;
	cached->attachment = attachment;
}

/* Frees an entity's attachment, if it is cached and has one. */
void
sbmsg_cache_detach(EntityId id)
{
	CachedEntity *cached = lookup_id(id);

	if (cached != NULL)
		drop_attachment(cached);
}
