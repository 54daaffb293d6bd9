/*
 * database.h
 *		When each database needs its worker, and how to rouse it.
 */
#ifndef SBMSG_SCHEDULE_DATABASE_H
#define SBMSG_SCHEDULE_DATABASE_H

#include "nodes/pg_list.h"
#include "storage/latch.h"

#include "clock.h"
#include "model/ids.h"

/* The worker's backend_type. */
#define WORKER_TYPE "sbmsg worker"

/* Work that belongs to no single entity. */
typedef enum Chore
{
	CHORE_SURVEY = 1 << 0,	/* visit every entity */
	CHORE_LEDGER = 1 << 1,	/* make a rolled-back last delivery durable */
	CHORE_CLEAN_UP = 1 << 2 /* purge dropped entities, free shared bodies */
} Chore;

/* How long chores gather, so that a run of them costs the worker one round. */
#define CHORE_DELAY MILLISECONDS(200)

#define ALL_CHORES (CHORE_SURVEY | CHORE_LEDGER | CHORE_CLEAN_UP)

/* For sb.health().  A time is zero while it does not apply. */
typedef struct WorkerStatus
{
	TimestampTz lacks_slot_since;
	int exits_since_round; /* of workers, since one last finished a round */
	int pid;
	TimestampTz task_since;
	EntityId task_entity;
	TimestampTz failed_at;
	EntityId failed_entity;
	char failure[200];
} WorkerStatus;

/*
 * Guarded by the entry's dshash partition lock.  The launcher has an agenda
 * too, under InvalidOid.
 */
typedef struct Schedule
{
	Oid database;
	Latch *process; /* the worker's latch, or NULL if none runs */
	TimestampTz due;
	bool is_urgent; /* somebody is waiting for the next round */
	int chores;
	TimestampTz audited_at;
	int64 audit_repairs;
	EntityId last_repaired;
	WorkerStatus status;
	TimestampTz served_at; /* when a worker last started */
	bool make_way;		   /* other databases lack a worker slot */
} Schedule;

extern Schedule *sbmsg_schedule_lock(Oid database);
extern Schedule *sbmsg_schedule_lock_existing(Oid database);
extern void sbmsg_schedule_unlock(Schedule *schedule);
extern bool sbmsg_schedule_claim(Oid database);
extern void sbmsg_schedule_wake_launcher(void);
extern void sbmsg_schedule_post(TimestampTz due);
extern void sbmsg_schedule_post_urgent(void);
extern void sbmsg_schedule_post_tasks(int chores, TimestampTz due);
extern List *sbmsg_schedule_list(void);
extern void sbmsg_schedule_forget(Oid database);
extern void sbmsg_schedule_ensure(void);
extern void sbmsg_schedule_everything(void);

#endif
