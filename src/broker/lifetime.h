/*
 * lifetime.h
 *		Entities that last only as long as their connections, or their use.
 */
#ifndef SBMSG_LIFETIME_H
#define SBMSG_LIFETIME_H

#include "store/entity.h"

extern bool sbmsg_is_abandoned(Store *store, const Entity *entity);
extern bool sbmsg_note_use(Store *store, const Entity *entity);

extern bool sbmsg_adopt(Store *store, const Entity *entity, bool is_new);
extern void sbmsg_require_ownership(Store *store, const Entity *entity);
extern void sbmsg_become_consumer(Store *store, const Entity *entity, Subqueue subqueue);

#endif
