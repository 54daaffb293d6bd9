/*
 * audit.h
 *		Checks the lanes and tickets against the message table, and repairs them.
 */
#ifndef SBMSG_WORKER_AUDIT_H
#define SBMSG_WORKER_AUDIT_H

#include "schedule/kind.h"
#include "storage/table.h"

extern TaskResult sbmsg_audit_continue(Store *store, Task *task);
extern int64 sbmsg_audit_database(Store *store);

#endif
