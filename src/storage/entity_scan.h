/*
 * entity_scan.h
 *		Lists the ids of all entities, a few at a time.
 */
#ifndef SBMSG_STORAGE_ENTITY_SCAN_H
#define SBMSG_STORAGE_ENTITY_SCAN_H

#include "model/ids.h"
#include "storage/table.h"

/* Greater than any entity's id. */
#define END_OF_ENTITIES PG_INT64_MAX

extern int sbmsg_entity_scan_ids(Store *store, EntityId *next, EntityId *ids, int max_ids);

#endif
