/*
 * recount.h
 *		Counts an entity's messages by reading them.
 *
 * Private to this folder.
 */
#ifndef SBMSG_STATS_RECOUNT_H
#define SBMSG_STATS_RECOUNT_H

#include "schedule/task.h"
#include "stats/shared_counts.h"

/* A message that a receive will come to in time, and by which oldest_age is measured. */
static inline bool
sbmsg_recount_waits_its_turn(const Message *message)
{
	return sbmsg_message_subqueue(message) == SUBQUEUE_MAIN && !message->deferred;
}

extern bool sbmsg_recount_now(Store *store, const Entity *entity, int64 max_rows, Recount *recount);
extern void sbmsg_recount_request(Store *store, EntityId entity, int64 rows_read);
extern TaskResult sbmsg_recount_slice(Store *store, const Entity *entity, int *budget);

/* The rows, dead ones included, that a caller of sb.stats reads of one entity. */
#define MAX_ROWS_RECOUNTED 20000

#endif
