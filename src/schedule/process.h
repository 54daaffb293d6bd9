/*
 * process.h
 *		Which process serves a database, and how it is doing.
 */
#ifndef SBMSG_SCHEDULE_PROCESS_H
#define SBMSG_SCHEDULE_PROCESS_H

#include "schedule/status.h"

/* Where one of these takes a database, InvalidOid stands for the launcher. */
extern WorkerStatus sbmsg_schedule_status(Oid database);
extern bool sbmsg_schedule_claim(Oid database);
extern void sbmsg_schedule_resign(Oid database);

/* These are for the launcher, and whoever starts it. */
extern bool sbmsg_schedule_reserve_launcher_start(TimestampTz now, Duration interval);
extern void sbmsg_schedule_count_exit(Oid database);
extern void sbmsg_schedule_note_lack_of_slot(Oid database, TimestampTz now);
extern void sbmsg_schedule_forget(Oid database);

/* These are for the worker, and the audit. */
extern void sbmsg_schedule_report_task(EntityId entity);
extern void sbmsg_schedule_report_well(void);
extern void sbmsg_schedule_report_failure(EntityId entity, const char *message);
extern void sbmsg_schedule_report_repairs(EntityId entity, int64 messages);

#endif
