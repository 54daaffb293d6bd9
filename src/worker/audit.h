/*
 * audit.h
 *		The safety net: checks the hints against the tables.
 */
#ifndef SBMSG_AUDIT_H
#define SBMSG_AUDIT_H

#include "store/entity.h"

extern int64 sbmsg_audit_hints(Store *store);
extern TimestampTz sbmsg_task_audit(Store *store, EntityId unused);

#endif
