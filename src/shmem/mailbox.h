/*
 * mailbox.h
 *		Names for the places where a message can be.
 *
 * A mailbox is one subqueue of one entity.
 */
#ifndef SBMSG_MAILBOX_H
#define SBMSG_MAILBOX_H

typedef int64 EntityId;
typedef int64 MailboxId;

/*
 * Stored in the message table, and repeated in the views.  Three of them hold
 * what sessions need instead of messages; see store/session.c.
 */
typedef enum Subqueue
{
	SUBQUEUE_MAIN = 0,
	SUBQUEUE_DEAD = 1,
	SUBQUEUE_TRANSFER_DEAD = 2,
	SUBQUEUE_TICKET = 3,
	SUBQUEUE_SCHEDULED = 4,
	SUBQUEUE_SESSION_LOCK = 5,
	SUBQUEUE_SESSION_STATE = 6
} Subqueue;

#define MAILBOXES_PER_ENTITY 8

/* The first so many subqueues have a path, a ready lane, and a timer lane. */
#define NUM_RECEIVABLE_SUBQUEUES 3
#define NUM_READY_LANES 4
#define NUM_TIMER_LANES 6

#define MailboxOf(entity, subqueue) ((MailboxId) (entity) *MAILBOXES_PER_ENTITY + (subqueue))
#define MailboxEntity(mailbox) ((EntityId) ((mailbox) / MAILBOXES_PER_ENTITY))
#define MailboxSubqueue(mailbox) ((Subqueue) ((mailbox) % MAILBOXES_PER_ENTITY))

/*
 * A lane is an ordered range of one index.  A ready lane holds a mailbox's
 * messages by sequence number, a timer lane by the time at which they become
 * available, and the expiry lane those of the main subqueue by expiry time.
 */
typedef int LaneId;

#define READY_LANE(subqueue) ((LaneId) (subqueue))
#define TIMER_LANE(subqueue) ((LaneId) (NUM_READY_LANES + (subqueue)))
#define EXPIRY_LANE TIMER_LANE(NUM_TIMER_LANES)
#define NUM_LANES (EXPIRY_LANE + 1)

/* Where there are sessions, each has a ready lane in place of the main one. */
#define SESSION_LANE (-1)

#define LaneIsReady(lane) ((lane) < TIMER_LANE(0))

static inline Subqueue
sbmsg_lane_subqueue(LaneId lane)
{
	if (lane == EXPIRY_LANE || lane == SESSION_LANE)
		return SUBQUEUE_MAIN;
	return (Subqueue) (LaneIsReady(lane) ? lane : lane - TIMER_LANE(0));
}

static inline bool
sbmsg_subqueue_has_messages(Subqueue subqueue)
{
	return subqueue < NUM_RECEIVABLE_SUBQUEUES || subqueue == SUBQUEUE_SCHEDULED;
}

/* The subqueue whose waiters and listeners care about this one's rows. */
static inline Subqueue
sbmsg_audience(Subqueue subqueue)
{
	return subqueue < NUM_RECEIVABLE_SUBQUEUES ? subqueue : SUBQUEUE_MAIN;
}

#endif
