/*
 * task.h
 *		Takes a task from the schedule, and runs it in a transaction.
 */
#ifndef SBMSG_WORKER_TASK_H
#define SBMSG_WORKER_TASK_H

#include "schedule/kind.h"

/* A setting, in milliseconds. */
extern int sbmsg_audit_interval;

/* Any process that is connected to the database can do the worker's work through these two. */
extern PGDLLEXPORT bool sbmsg_task_take(TaskKind kind, TimestampTz due_by, Task *task);
extern PGDLLEXPORT bool sbmsg_task_run(Task *task);

extern void sbmsg_task_note_failure(const Task *task, const char *message);
extern void sbmsg_task_give_back(const Task *task);

#endif
