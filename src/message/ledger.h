/*
 * ledger.h
 *		Deliveries that the tables forget when a transaction rolls back.
 */
#ifndef SBMSG_MESSAGE_LEDGER_H
#define SBMSG_MESSAGE_LEDGER_H

#include "nodes/pg_list.h"

#include "clock.h"
#include "model/message.h"
#include "schedule/task.h"

/* An entity keeps this many rolled-back deliveries in the ledger.  The rest go to their rows. */
#define LEDGER_KEPT_ROLLBACKS 1000

/* A copy of what the ledger knows of one message.  It is all zeros if that is nothing. */
typedef struct LedgerEntry
{
	int64 identity; /* see sbmsg_message_identity() */
	int64 sequence_number;
	uint64 claimant;		 /* the full id of the (sub)transaction; zero once it has rolled back */
	TimestampTz returned_at; /* when that transaction was found to have ended, or NEVER */
	Duration pause;			 /* the retry delay that follows */
	int32 revision;			 /* of the row that was claimed; the entry is void for later ones */
	int32 delivery_count;	 /* that delivery included */

	/* If valid, the transaction that had written the claimed row, and not yet committed it. */
	TransactionId row_writer;
} LedgerEntry;

/* How far the worker has got in a pass over one entity's ledger. */
typedef struct LedgerReview
{
	bool is_under_way;
	bool is_blocked; /* it has passed an entry that it must come back to */
	int kept;		 /* the rolled-back deliveries that it has left in the ledger */
	int64 next;		 /* the lowest identity that it has yet to look at */
} LedgerReview;

/* Some of the messages that a transaction has received and not committed. */
typedef struct OpenDeliveries
{
	EntityId entity;
	TransactionId claimant; /* it may be a subtransaction */
	int64 count;
} OpenDeliveries;

extern void sbmsg_ledger_init(void);
extern bool sbmsg_ledger_read(const Entity *entity, const Message *row, LedgerEntry *entry);
extern bool sbmsg_ledger_claim(const Entity *entity, const Message *row, const LedgerEntry *seen,
							   int32 delivery_count);
extern void sbmsg_ledger_confirm(void);
extern void sbmsg_ledger_unclaim(void);
extern void sbmsg_ledger_request_retirement(const Entity *entity, const Message *row);
extern void sbmsg_ledger_renumber(const Entity *entity, const Message *activated);
extern int64 sbmsg_ledger_rolled_back_total(EntityId entity);
extern List *sbmsg_ledger_open_deliveries(void);

/* These are for the worker. */
extern LedgerReview sbmsg_ledger_review_resume(EntityId entity, TimestampTz now, TimestampTz *due);
extern bool sbmsg_ledger_review_next(EntityId entity, LedgerReview *review, int *budget,
									 LedgerEntry *entry);
extern void sbmsg_ledger_keep_later_delivery(const Entity *entity, const Message *written);
extern void sbmsg_ledger_discard(EntityId entity, const LedgerEntry *seen);
extern TaskResult sbmsg_ledger_review_pause(EntityId entity, LedgerReview review, TimestampTz now);

#endif
