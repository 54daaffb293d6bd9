/*
 * queue.h
 *		A queue of entities in shared memory, ordered by when they are due.
 *
 * Private to this folder.
 */
#ifndef SBMSG_SCHEDULE_QUEUE_H
#define SBMSG_SCHEDULE_QUEUE_H

#include "clock.h"
#include "shmem/area.h"

/* An entity's place in a queue.  Whoever owns the queue provides the lock. */
typedef struct QueueNode
{
	SharedKey entity;
	TimestampTz due;
	dsa_pointer parent;
	dsa_pointer left;
	dsa_pointer right;
	int rank; /* the length of the path that always goes right */
} QueueNode;

/* All zeros is an empty queue. */
typedef struct DueQueue
{
	dsa_pointer first;
} DueQueue;

static inline QueueNode *
sbmsg_queue_node(dsa_pointer node)
{
	return sbmsg_area_address(node);
}

extern void sbmsg_queue_add(DueQueue *queue, dsa_pointer node, TimestampTz due);
extern void sbmsg_queue_remove(DueQueue *queue, dsa_pointer node);
extern TimestampTz sbmsg_queue_first_due(const DueQueue *queue);

#endif
