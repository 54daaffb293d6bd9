/*
 * finished.h
 *		The finished messages that queues and subscriptions retain.
 */
#ifndef SBMSG_STORAGE_FINISHED_H
#define SBMSG_STORAGE_FINISHED_H

#include "model/message.h"
#include "storage/range_set.h"
#include "storage/table.h"

/* How a message came to leave its entity for good. */
typedef enum Outcome
{
	OUTCOME_COMPLETED,
	OUTCOME_EXPIRED,
	OUTCOME_PURGED,
	OUTCOME_MOVED
} Outcome;

/* Where sbmsg_finished_purge() resumes. */
typedef struct FinishedPosition
{
	int subqueue;
	IndexKey next;
} FinishedPosition;

extern void sbmsg_finished_init(void);

extern void sbmsg_finished_record(Store *store, const Entity *entity, const Message *message,
								  Outcome outcome, Oid role);
extern bool sbmsg_message_finish(Store *store, const Entity *entity, const Message *row,
								 Outcome outcome, Oid role, OnConflict on_conflict);
extern void sbmsg_finished_write_gathered(Store *store);

/* These are for the worker. */
extern TaskResult sbmsg_finished_trim(Store *store, const Entity *entity, int *budget);
extern bool sbmsg_finished_purge(Store *store, EntityId entity, FinishedPosition *position,
								 bool *has_skipped, int *budget);

#endif
