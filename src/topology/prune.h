/*
 * prune.h
 *		Drops an entity, provided that it holds no message.
 */
#ifndef SBMSG_PRUNE_H
#define SBMSG_PRUNE_H

#include "store/table.h"

extern void sbmsg_prune(Store *store, const char *path);

#endif
