/*
 * cache.h
 *		Each backend's copy of the entities that it uses.
 */
#ifndef SBMSG_STORAGE_CACHE_H
#define SBMSG_STORAGE_CACHE_H

#include "model/entity.h"
#include "storage/table.h"

extern void sbmsg_cache_refresh(void);
extern const Entity *sbmsg_cache_entity_by_id(Store *store, EntityId id);
extern const Entity *sbmsg_cache_entity_by_path(Store *store, const char *path);
extern bool sbmsg_cache_is_current(Store *store, const Entity *entity);
extern bool sbmsg_cache_confirm(Store *store, const Entity *entity);
extern bool sbmsg_cache_may_be_stale(void);

extern void *sbmsg_cache_attachment(const Entity *entity);
extern void sbmsg_cache_attach(const Entity *entity, MemoryContext context, void *attachment);
extern void sbmsg_cache_detach(EntityId id);

#endif
