/*
 * audit.h
 *		The safety net: checks the hints against the tables.
 */
#ifndef SBMSG_WORKER_AUDIT_H
#define SBMSG_WORKER_AUDIT_H

#include "model/ids.h"
#include "storage/table.h"

extern int64 sbmsg_audit_hints(Store *store);
extern TimestampTz sbmsg_task_audit(Store *store, EntityId unused);

#endif
