/*
 * queue.c
 *		A queue of entities in shared memory, ordered by when they are due.
 *
 * Work is posted from commit callbacks, which may not allocate, so the queue is linked through
 * nodes that exist beforehand.  PostgreSQL's heaps link by address, and dynamic shared memory has
 * other addresses in each process, so they will not do.
 *
 * This is a leftist heap.  No node is due before its parent, and a node's right child never has a
 * higher rank than its left one.  So the path that always goes right is of logarithmic length, and
 * two heaps are merged along those paths.  Each operation takes logarithmic time at worst, and not
 * just on average, which matters because committing senders wait for the queue's lock.
 */
#include "postgres.h"

#include "schedule/queue.h"

static int
rank_of(dsa_pointer node)
{
	return DsaPointerIsValid(node) ? sbmsg_queue_node(node)->rank : 0;
}

static void
set_parent(dsa_pointer node, dsa_pointer parent)
{
	if (DsaPointerIsValid(node))
		sbmsg_queue_node(node)->parent = parent;
}

/* Restores the order of a node's children after one has changed.  Returns true if its rank has. */
static bool
rebalance(QueueNode *node)
{
	int old_rank = node->rank;

	if (rank_of(node->left) < rank_of(node->right))
	{
		dsa_pointer left = node->left;

		node->left = node->right;
		node->right = left;
	}
	node->rank = rank_of(node->right) + 1;
	return node->rank != old_rank;
}

/* Returns the top of the merged heap, whose parent the caller must set. */
static dsa_pointer
merge(dsa_pointer one, dsa_pointer other)
{
	QueueNode *top;

	if (!DsaPointerIsValid(one) || !DsaPointerIsValid(other))
		return DsaPointerIsValid(one) ? one : other;
	top = sbmsg_queue_node(one);
	if (sbmsg_queue_node(other)->due < top->due)
		return merge(other, one);
	top->right = merge(top->right, other);
	set_parent(top->right, one);
	rebalance(top);
	return one;
}

/* Adds a node that is in no queue.  It neither allocates nor fails. */
void
sbmsg_queue_add(DueQueue *queue, dsa_pointer node, TimestampTz due)
{
	QueueNode *added = sbmsg_queue_node(node);

	Assert(added->rank == 0 && due != NEVER);
	*added = (QueueNode){.entity = added->entity, .due = due, .rank = 1};
	queue->first = merge(queue->first, node);
	set_parent(queue->first, InvalidDsaPointer);
}

/* Removes a node from anywhere in the queue.  It neither allocates nor fails. */
void
sbmsg_queue_remove(DueQueue *queue, dsa_pointer node)
{
	QueueNode *removed = sbmsg_queue_node(node);
	QueueNode *above = sbmsg_queue_node(removed->parent);
	dsa_pointer *link = above == NULL		  ? &queue->first
						: above->left == node ? &above->left
											  : &above->right;

	Assert(removed->rank > 0 && *link == node);
	*link = merge(removed->left, removed->right);
	set_parent(*link, removed->parent);
	while (above != NULL && rebalance(above))
		above = sbmsg_queue_node(above->parent);
	*removed = (QueueNode){.entity = removed->entity, .due = NEVER};
}

/* Returns when the first node is due, or NEVER if the queue is empty. */
TimestampTz
sbmsg_queue_first_due(const DueQueue *queue)
{
	return DsaPointerIsValid(queue->first) ? sbmsg_queue_node(queue->first)->due : NEVER;
}
