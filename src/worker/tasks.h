/*
 * tasks.h
 *		What the worker does within one transaction.
 */
#ifndef SBMSG_WORKER_TASKS_H
#define SBMSG_WORKER_TASKS_H

#include "model/ids.h"
#include "storage/table.h"

/* Returns when it should run again, or NEVER.  The entity is zero for a task that has none. */
typedef TimestampTz (*Task)(Store *store, EntityId entity);

extern TimestampTz sbmsg_task_visit(Store *store, EntityId id);
extern TimestampTz sbmsg_task_survey(Store *store, EntityId unused);
extern TimestampTz sbmsg_task_retire_reported(Store *store, EntityId id);
extern TimestampTz sbmsg_task_tidy_ledger(Store *store, EntityId unused);
extern TimestampTz sbmsg_task_clean_up(Store *store, EntityId unused);
extern void sbmsg_task_redo(EntityId id);
extern void sbmsg_task_back_off(EntityId id, TimestampTz retry_at);

#endif
