/*
 * ledger.h
 *		Deliveries that the tables forget when a transaction rolls back.
 */
#ifndef SBMSG_MESSAGE_LEDGER_H
#define SBMSG_MESSAGE_LEDGER_H

#include "nodes/pg_list.h"

#include "clock.h"
#include "model/message.h"
#include "shmem/area.h"

/* Guarded by the entry's dshash partition lock. */
typedef struct LedgerEntry
{
	SharedKey key; /* id is sbmsg_message_identity() */
	MailboxId mailbox;
	int64 sequence_number;
	uint64 claimant;		 /* full (sub)transaction id; zero once rolled back */
	TimestampTz returned_at; /* when that was noticed, or NEVER */
	Duration pause;			 /* the retry delay that follows, fixed at the claim */
	int32 revision;			 /* of the row that was claimed; void for later ones */
	int32 delivery_count;	 /* that claim included */
	bool needs_worker;		 /* the message can never be delivered again */
} LedgerEntry;

extern void sbmsg_ledger_init(void);
extern bool sbmsg_ledger_read(const Entity *entity, const Message *row, LedgerEntry *entry);
extern bool sbmsg_ledger_claim(const Entity *entity, const Message *row, const LedgerEntry *seen,
							   int32 delivery_count);
extern void sbmsg_ledger_confirm(void);
extern void sbmsg_ledger_unclaim(void);
extern void sbmsg_ledger_request_retirement(const Entity *entity, const Message *row);
extern void sbmsg_ledger_renumber(const Entity *entity, const Message *activated);

extern List *sbmsg_ledger_list(bool only_needing_worker);
extern List *sbmsg_ledger_reported_entities(void);
extern void sbmsg_ledger_discard(const LedgerEntry *seen);

#endif
