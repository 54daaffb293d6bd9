/*
 * progress.h
 *		Says which entity a task is working on, in the log and to sb.health().
 *
 * Private to this folder.
 */
#ifndef SBMSG_WORKER_PROGRESS_H
#define SBMSG_WORKER_PROGRESS_H

#include "schedule/kind.h"
#include "storage/table.h"

extern void sbmsg_progress_begin(ErrorContextCallback *context);
extern void sbmsg_progress_set_entity(Store *store, Task *task, EntityId id);
extern void sbmsg_progress_end(const ErrorContextCallback *context);

#endif
