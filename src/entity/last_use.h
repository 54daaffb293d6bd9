/*
 * last_use.h
 *		When each entity was last used.
 */
#ifndef SBMSG_ENTITY_LAST_USE_H
#define SBMSG_ENTITY_LAST_USE_H

#include "model/ids.h"

extern void sbmsg_last_use_init(void);
extern TransactionId sbmsg_last_use_touch(EntityId entity);
extern TimestampTz sbmsg_last_use_get(EntityId entity);
extern bool sbmsg_last_use_is_awaited(EntityId entity);
extern TimestampTz sbmsg_last_use_revise(EntityId entity, TimestampTz seen_until, bool is_in_use,
										 TimestampTz now);
extern bool sbmsg_last_use_mark_idle(EntityId entity, TimestampTz unused_since);
extern void sbmsg_last_use_unmark(EntityId entity);

#endif
