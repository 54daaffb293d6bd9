/*
 * audit.h
 *		Checks the lanes against the message table.
 */
#ifndef SBMSG_LANE_AUDIT_H
#define SBMSG_LANE_AUDIT_H

#include "model/entity.h"
#include "schedule/task.h"
#include "storage/table.h"

/* How far the audit of one entity has come.  It is all zeros at the start. */
typedef struct LaneAuditPosition
{
	Subqueue subqueue;
	int64 next_number;
	int64 last_number; /* where the subqueue ended when the budget first ran out in it, or zero */
	int64 lost;		   /* how many of the rows so far no sweep would find */
} LaneAuditPosition;

extern TaskResult sbmsg_lanes_audit(Store *store, const Entity *entity, LaneAuditPosition *position,
									int *budget);

#endif
