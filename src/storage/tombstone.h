/*
 * tombstone.h
 *		Dropped entities whose messages have yet to be purged.
 */
#ifndef SBMSG_STORAGE_TOMBSTONE_H
#define SBMSG_STORAGE_TOMBSTONE_H

#include "storage/finished.h"
#include "storage/message_scan.h"
#include "storage/range_set.h"

/* Where sbmsg_tombstone_purge() resumes; see schedule/task.h. */
typedef struct PurgePosition
{
	bool is_at_sealed;	   /* the pass over the unsealed tombstones has ended */
	bool is_blocked;	   /* ... and has left some */
	uint64 newest_waiting; /* the latest seal that this pass has found ahead of the horizon */

	/* The purge of one entity, if it is not zero. */
	EntityId entity;
	bool is_at_ids;		/* the messages have been passed */
	bool is_at_history; /* ... and so have the ids */
	bool is_at_log;		/* ... and so has the history */
	bool has_skipped;
	MessagePosition next_message;
	IndexKey next_id;
	FinishedPosition next_finished;
	int64 next_published;
} PurgePosition;

extern void sbmsg_tombstone_insert(Store *store, EntityId entity);
extern void sbmsg_tombstone_mark_pruned(Store *store, EntityId entity);
extern bool sbmsg_tombstone_is_pruned(Store *store, EntityId entity);
extern void sbmsg_tombstone_free_shared_entry(Store *store, EntityId entity);
extern TaskResult sbmsg_tombstone_purge(Store *store, PurgePosition *position, int *budget);

#endif
