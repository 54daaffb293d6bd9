/*
 * prune.h
 *		Drops an entity, provided that it holds no message.
 */
#ifndef SBMSG_ENTITY_PRUNE_H
#define SBMSG_ENTITY_PRUNE_H

#include "storage/table.h"

extern void sbmsg_prune_init(void);
extern void sbmsg_prune_drop(Store *store, const char *path);

#endif
