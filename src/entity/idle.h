/*
 * idle.h
 *		Drops the entities that are idle, or have lost their connections.
 */
#ifndef SBMSG_ENTITY_IDLE_H
#define SBMSG_ENTITY_IDLE_H

#include "model/entity.h"
#include "model/wakeup.h"
#include "storage/table.h"

extern void sbmsg_idle_init(void);
extern bool sbmsg_idle_delete_if_due(Store *store, const Entity *entity, NextWakeup *wakeup);

#endif
