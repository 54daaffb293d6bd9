/*
 * quota.h
 *		Enforces max_size_bytes.
 */
#ifndef SBMSG_STATS_QUOTA_H
#define SBMSG_STATS_QUOTA_H

#include "compat.h"
#include "model/entity.h"
#include "shmem/entry.h"
#include "storage/table.h"

extern void sbmsg_quota_init(void);
extern bool sbmsg_quota_admits(Store *store, const Entity *entity, int64 bytes);
SBMSG_NORETURN extern void sbmsg_quota_report_full(const Entity *entity);
extern bool sbmsg_quota_count_slice(Store *store, const Entity *entity, int *budget);

/* These take an entry that the caller has locked. */
extern void sbmsg_quota_doubt(SharedEntity *shared);
extern void sbmsg_quota_note_empty(SharedEntity *shared);

#endif
