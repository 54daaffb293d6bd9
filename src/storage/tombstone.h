/*
 * tombstone.h
 *		Dropped entities whose messages have yet to be purged.
 */
#ifndef SBMSG_STORAGE_TOMBSTONE_H
#define SBMSG_STORAGE_TOMBSTONE_H

#include "model/ids.h"
#include "storage/table.h"

extern void sbmsg_tombstone_insert(Store *store, EntityId entity);
extern bool sbmsg_tombstone_exists(Store *store, EntityId entity);
extern bool sbmsg_store_needs_clean_up(Store *store);
extern bool sbmsg_tombstones_purge(Store *store, int budget);

#endif
