/*
 * finished.h
 *		The finished messages that queues and subscriptions retain.
 */
#ifndef SBMSG_STORAGE_FINISHED_H
#define SBMSG_STORAGE_FINISHED_H

#include "model/message.h"
#include "storage/table.h"

/* How a message came to leave its entity for good. */
typedef enum Outcome
{
	OUTCOME_COMPLETED,
	OUTCOME_EXPIRED,
	OUTCOME_PURGED,
	OUTCOME_MOVED
} Outcome;

extern void sbmsg_finished_record(Store *store, const Entity *entity, const Message *message,
								  Outcome outcome, Oid role);
extern bool sbmsg_message_finish(Store *store, const Entity *entity, const Message *row,
								 Outcome outcome, Oid role, OnConflict on_conflict);
extern void sbmsg_finished_write_gathered(Store *store);

#endif
