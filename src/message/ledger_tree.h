/*
 * ledger_tree.h
 *		How one entity's ledger is laid out in shared memory.
 *
 * Private to this folder.
 */
#ifndef SBMSG_MESSAGE_LEDGER_TREE_H
#define SBMSG_MESSAGE_LEDGER_TREE_H

#include "utils/dsa.h"

#include "clock.h"

typedef enum ClaimState
{
	CLAIM_OPEN,		   /* no callback has told of its transaction's end */
	CLAIM_PREPARED,	   /* nor will one */
	CLAIM_ROLLED_BACK, /* or prepared so long ago that only the row can tell */
	CLAIM_NONE		   /* there was no delivery; the worker is only asked to look at the row */
} ClaimState;

/* What the ledger knows of a message's latest delivery. */
typedef struct Claim
{
	int64 number_shift;		 /* the row's sequence number less the message's identity */
	uint64 claimant;		 /* the full id of the (sub)transaction; zero once it has rolled back */
	TimestampTz returned_at; /* when that transaction was found to have ended, or NEVER */
	Duration retry_delay;	 /* the entity's settings at the time of the claim */
	Duration retry_delay_max;
	int32 revision;			  /* of the row that was claimed */
	int32 delivery_count;	  /* this delivery included */
	TransactionId row_writer; /* the claimant's top-level transaction, if that wrote the row */
	uint8 state;			  /* a ClaimState */
	bool replaces; /* the message had an entry before, which the claimant may have to put back */
} Claim;

/* With this many, an allocation for a group is 128 bytes. */
#define GROUP_CAPACITY 19

/* The greatest distance between two identities in one group. */
#define GROUP_REACH PG_UINT16_MAX

/* Messages with equal claims.  The ranges of a tree's groups never overlap. */
typedef struct ClaimGroup
{
	dsa_pointer left;
	dsa_pointer right;
	Claim claim;
	int64 first; /* the lowest identity */
	uint16 count;
	uint16 offsets[GROUP_CAPACITY]; /* of each identity from the first, in ascending order */
} ClaimGroup;

/* It starts zeroed, and is guarded by the lock on the entity's shared entry. */
typedef struct LedgerTree
{
	dsa_pointer root;
	int64 messages;
} LedgerTree;

/* Returns the highest identity in a group. */
static inline int64
sbmsg_ledger_group_last(const ClaimGroup *group)
{
	return group->first + group->offsets[group->count - 1];
}

extern int64 sbmsg_ledger_group_seek(const ClaimGroup *group, int64 identity);

extern ClaimGroup *sbmsg_ledger_tree_find(const LedgerTree *tree, int64 identity);
extern ClaimGroup *sbmsg_ledger_tree_seek(const LedgerTree *tree, int64 identity);
extern bool sbmsg_ledger_tree_put(LedgerTree *tree, int64 identity, Claim claim);
extern void sbmsg_ledger_tree_remove(LedgerTree *tree, int64 identity);
extern void sbmsg_ledger_tree_remove_group(LedgerTree *tree, ClaimGroup *group);
extern void sbmsg_ledger_tree_clear(LedgerTree *tree);

#endif
