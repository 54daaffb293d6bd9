/*
 * consumers.h
 *		The connections that an entity belongs to.
 */
#ifndef SBMSG_ENTITY_CONSUMERS_H
#define SBMSG_ENTITY_CONSUMERS_H

#include "model/ids.h"

extern void sbmsg_consumer_init(void);
extern void sbmsg_consumer_detach(EntityId entity);
extern void sbmsg_consumer_cancel_detach(EntityId entity);
extern bool sbmsg_consumer_is_us(EntityId entity);
extern int sbmsg_consumer_count(EntityId entity);
extern bool sbmsg_consumer_join(EntityId entity, int min_others, int max_others);
extern bool sbmsg_consumer_join_for_client(EntityId entity, int min_others, int max_others);
extern bool sbmsg_consumer_may_stand_in(EntityId entity);
extern void sbmsg_consumer_leave(EntityId entity);
extern void sbmsg_consumer_leave_all(void);

#endif
