/*
 * held.c
 *		Finding the locks whose holders have long been silent.
 *
 * A first lease is in no index of its own, and a monitor that asks every few seconds must not read
 * whole backlogs.  But receivers take the oldest messages, and sessions' locks are numbered as they
 * are taken, so old locks lie at the front of their mailboxes.  We read only that front.
 */
#include "postgres.h"

#include "delivery/held.h"
#include "storage/message_scan.h"

/* The front ends at so many messages that no receiver has come to, or so many rows of any kind. */
#define MAX_UNTOUCHED 100
#define MAX_ROWS 20000

typedef struct Search
{
	Store *store;
	const Entity *entity;
	TimestampTz before;
	HeldVisitor visit;
	void *argument;
	int untouched;
} Search;

/* A MessageVisitor, of a Search. */
static bool
look_at_row(const Message *row, RowWriters writers, void *argument)
{
	Search *search = argument;
	const Lease *lease = &row->lease;
	TimestampTz since;

	if (lease->nonce == 0)
	{
		/* The deliveries of dead letters are not counted, so any of those may be untouched. */
		if (!row->deferred &&
			(row->delivery_count == 0 || sbmsg_message_subqueue(row) != SUBQUEUE_MAIN))
			search->untouched++;
		return search->untouched < MAX_UNTOUCHED;
	}

	/* An open transaction that is writing the row is a sign of life. */
	since = lease->renewed_at != 0 ? lease->renewed_at : lease->until - lease->duration;
	if (since < search->before && lease->until > search->store->now &&
		!TransactionIdIsValid(writers.inserter) && !TransactionIdIsValid(writers.deleter))
		search->visit(search->entity, row, since, search->argument);
	return true;
}

/*
 * Shows the visitor the entity's locks that still hold, and were taken or last renewed before that
 * time.  A session's lock stands for its messages.  It may miss a lock that lies deep in a backlog.
 */
void
sbmsg_held_find(Store *store, const Entity *entity, TimestampTz before, HeldVisitor visit,
				void *argument)
{
	Subqueue subqueues[] = {entity->requires_session ? SUBQUEUE_SESSION_LOCK : SUBQUEUE_MAIN,
							SUBQUEUE_DEAD, SUBQUEUE_TRANSFER_DEAD};

	for (int i = 0; i < lengthof(subqueues) && entity->kind != KIND_TOPIC; i++)
	{
		MessagePosition position = {MailboxOf(entity->id, subqueues[i])};
		Search search = {store, entity, before, visit, argument};
		int budget = MAX_ROWS;

		sbmsg_message_scan_slice(store, &position, position.mailbox, look_at_row, &search, &budget);
	}
}
