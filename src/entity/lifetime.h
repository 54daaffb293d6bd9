/*
 * lifetime.h
 *		Entities that last only as long as their connections, or their use.
 */
#ifndef SBMSG_ENTITY_LIFETIME_H
#define SBMSG_ENTITY_LIFETIME_H

#include "model/entity.h"
#include "storage/table.h"

extern bool sbmsg_lifetime_is_over(Store *store, const Entity *entity);
extern bool sbmsg_lifetime_note_use(Store *store, const Entity *entity);

extern bool sbmsg_lifetime_adopt(Store *store, const Entity *entity, bool is_new);
extern void sbmsg_lifetime_require_ownership(Store *store, const Entity *entity);
extern void sbmsg_lifetime_become_consumer(Store *store, const Entity *entity, Subqueue subqueue);

#endif
