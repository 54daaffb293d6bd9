/*
 * status.h
 *		What others can learn about a database's worker.
 */
#ifndef SBMSG_SCHEDULE_STATUS_H
#define SBMSG_SCHEDULE_STATUS_H

#include "nodes/pg_list.h"

#include "clock.h"
#include "model/ids.h"

/* The worker's backend_type. */
#define WORKER_TYPE "sbmsg worker"

/* For the launcher and sb.health().  A time other than "due" is zero while it does not apply. */
typedef struct WorkerStatus
{
	Oid database;
	TimestampTz due; /* when its earliest task is, or NEVER */

	int pid;				/* zero if no worker runs */
	TimestampTz started_at; /* of the latest worker */
	bool must_make_way;		/* other databases lack a worker slot */
	TimestampTz lacks_slot_since;
	int exits_in_a_row; /* of workers, since one last got through its work */

	TimestampTz task_since;
	EntityId task_entity;
	TimestampTz failed_at;
	EntityId failed_entity;
	char failure[200];

	int64 audit_repairs;
	EntityId last_repaired;
} WorkerStatus;

extern List *sbmsg_schedule_statuses(void);
extern void sbmsg_schedule_wake_launcher(void);

#endif
