/*
 * passes.h
 *		The tasks that pass over a whole database, other than the audit.
 *
 * Private to this folder.
 */
#ifndef SBMSG_WORKER_PASSES_H
#define SBMSG_WORKER_PASSES_H

#include "schedule/kind.h"
#include "storage/table.h"

extern TaskResult sbmsg_pass_reschedule(Store *store, Task *task);
extern TaskResult sbmsg_pass_tidy_rights(Store *store, Task *task);
extern TaskResult sbmsg_pass_clean_up(Store *store, Task *task);

#endif
