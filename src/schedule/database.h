/*
 * database.h
 *		The tasks that belong to a whole database, and when each kind of task is due.
 */
#ifndef SBMSG_SCHEDULE_DATABASE_H
#define SBMSG_SCHEDULE_DATABASE_H

#include "schedule/kind.h"

extern void sbmsg_schedule_database_init(void);
extern void sbmsg_schedule_ensure(Oid database);
extern void sbmsg_schedule_task(TaskKind kind, TimestampTz due);
extern void sbmsg_schedule_task_at_commit(TaskKind kind);
extern void sbmsg_schedule_everything(void);
extern void sbmsg_schedule_everything_at_commit(void);
extern void sbmsg_schedule_note_old_installation(void);

/* These are for the worker. */
extern void sbmsg_schedule_read_due(TimestampTz due[NUM_TASK_KINDS]);
extern bool sbmsg_schedule_take_pass(TaskKind kind, TimestampTz due_by, Task *task);
extern void sbmsg_schedule_finish_pass(const Task *task, TaskResult result);
extern bool sbmsg_schedule_take_periodic(Duration interval);
extern bool sbmsg_schedule_take_old_installations(void);
extern void sbmsg_schedule_pause(TimestampTz until);
extern void sbmsg_schedule_cancel_passes(void);

#endif
