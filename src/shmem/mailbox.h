/*
 * mailbox.h
 *		Names for the places where a message can be.
 *
 * An entity has four subqueues; a mailbox is one subqueue of one entity.
 */
#ifndef SBMSG_MAILBOX_H
#define SBMSG_MAILBOX_H

typedef int64 EntityId;
typedef int64 MailboxId;

/* Stored in the message table, and repeated in the views. */
typedef enum Subqueue
{
	SUBQUEUE_MAIN = 0,
	SUBQUEUE_DEAD = 1,
	SUBQUEUE_TRANSFER_DEAD = 2,
	SUBQUEUE_SCHEDULED = 3
} Subqueue;

#define NUM_SUBQUEUES 4

/* Those before SUBQUEUE_SCHEDULED have a path, and can be received from. */
#define NUM_RECEIVABLE_SUBQUEUES 3

#define MailboxOf(entity, subqueue) ((MailboxId) (entity) *NUM_SUBQUEUES + (subqueue))
#define MailboxEntity(mailbox) ((EntityId) ((mailbox) / NUM_SUBQUEUES))
#define MailboxSubqueue(mailbox) ((Subqueue) ((mailbox) % NUM_SUBQUEUES))

/*
 * A lane is an ordered range of one index.  A ready lane holds a mailbox's
 * messages by sequence number, a timer lane by the time at which they become
 * available, and the expiry lane those of the main subqueue by expiry time.
 */
typedef int LaneId;

#define READY_LANE(subqueue) ((LaneId) (subqueue))
#define TIMER_LANE(subqueue) ((LaneId) (NUM_RECEIVABLE_SUBQUEUES + (subqueue)))
#define EXPIRY_LANE TIMER_LANE(NUM_SUBQUEUES)
#define NUM_LANES (EXPIRY_LANE + 1)

#define LaneIsReady(lane) ((lane) < TIMER_LANE(0))

static inline Subqueue
sbmsg_lane_subqueue(LaneId lane)
{
	if (lane == EXPIRY_LANE)
		return SUBQUEUE_MAIN;
	return (Subqueue) (LaneIsReady(lane) ? lane : lane - TIMER_LANE(0));
}

#endif
