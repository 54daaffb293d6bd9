/*
 * entity.h
 *		When each entity needs the worker, and for what.
 */
#ifndef SBMSG_SCHEDULE_ENTITY_H
#define SBMSG_SCHEDULE_ENTITY_H

#include "model/entity.h"
#include "schedule/kind.h"
#include "shmem/entry.h"

/* Accepted ids and history are trimmed in batches this far apart, rather than row by row. */
#define TRIM_INTERVAL SECONDS(1)

extern void sbmsg_schedule_init(void);

/* These take an entry that the caller has locked. */
extern void sbmsg_schedule_entity_locked(SharedEntity *shared, TimestampTz due);
extern void sbmsg_schedule_notification(SharedEntity *shared, bool is_urgent);
extern bool sbmsg_schedule_is_drained(SharedEntity *shared, Subqueue subqueue);

extern void sbmsg_schedule_entity(EntityId entity, TimestampTz due);
extern void sbmsg_schedule_drain(MailboxId mailbox);
extern void sbmsg_schedule_trim(EntityId entity, TimestampTz due);

/* These are for the worker. */
extern bool sbmsg_schedule_take_entity(TaskKind kind, TimestampTz due_by, Task *task);
extern void sbmsg_schedule_finish_entity(const Task *task, TaskResult result);
extern bool sbmsg_schedule_take_reconfigured(const Entity *entity);
extern void sbmsg_schedule_note_open_change(EntityId entity, bool is_open);
extern bool sbmsg_schedule_take_trim(EntityId entity, TimestampTz now, bool is_forced,
									 TimestampTz *due);
extern TimestampTz sbmsg_schedule_next_trim(EntityId entity, TimestampTz due, TimestampTz earliest);
extern void sbmsg_schedule_redo(SharedEntity *shared);

#endif
