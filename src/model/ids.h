/*
 * ids.h
 *		Names for the places where a message can be.
 *
 * A mailbox is one subqueue of one entity.
 */
#ifndef SBMSG_MODEL_IDS_H
#define SBMSG_MODEL_IDS_H

typedef int64 EntityId;
typedef int64 MailboxId;

/*
 * Stored in the message table, and repeated in the views.  Three of them hold
 * what sessions need instead of messages; see storage/session_row.c.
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

/* The first so many subqueues have a path, and can be received from. */
#define NUM_RECEIVABLE_SUBQUEUES 3

#define MailboxOf(entity, subqueue) ((MailboxId) (entity) *MAILBOXES_PER_ENTITY + (subqueue))
#define MailboxEntity(mailbox) ((EntityId) ((mailbox) / MAILBOXES_PER_ENTITY))
#define MailboxSubqueue(mailbox) ((Subqueue) ((mailbox) % MAILBOXES_PER_ENTITY))

static inline bool
sbmsg_subqueue_has_messages(Subqueue subqueue)
{
	return subqueue < NUM_RECEIVABLE_SUBQUEUES || subqueue == SUBQUEUE_SCHEDULED;
}

/* The subqueue whose waiters and listeners care about this one's rows. */
static inline Subqueue
sbmsg_subqueue_receivable(Subqueue subqueue)
{
	return subqueue < NUM_RECEIVABLE_SUBQUEUES ? subqueue : SUBQUEUE_MAIN;
}

#endif
