/*
 * retained.h
 *		Reads what an entity has retained of some span of time.
 */
#ifndef SBMSG_STORAGE_RETAINED_H
#define SBMSG_STORAGE_RETAINED_H

#include "model/entity.h"
#include "model/message.h"
#include "storage/table.h"

typedef struct RetainedScan RetainedScan;

/* Returns the earliest time of which an entity with that "retain" still has its history. */
static inline TimestampTz
sbmsg_retained_since(Duration retain, TimestampTz now)
{
	return Max(now - retain + 1, MIN_TIMESTAMP);
}

extern RetainedScan *sbmsg_retained_open(Store *store, const Entity *entity, Subqueue subqueue,
										 TimestampTz since, TimestampTz until);
extern bool sbmsg_retained_next(RetainedScan *scan, Message *message);
extern void sbmsg_retained_close(RetainedScan *scan);

extern bool sbmsg_retained_exists(Store *store, EntityId entity, EntityKind kind, Duration retain);
extern int64 sbmsg_retained_first_number(Store *store, EntityId topic, TimestampTz since);

#endif
