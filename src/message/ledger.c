/*
 * ledger.c
 *		Deliveries that the tables forget when a transaction rolls back.
 *
 * A row is claimable again before its claimant's abort callback runs, so the
 * delivery is recorded ahead of the claim and struck out at commit.  While its
 * claimant runs, an entry keeps other receivers off the message, which makes
 * the count exact.  An entry that outlives a commit, as after COMMIT PREPARED,
 * is void because the row's revision has moved on.
 *
 * A transaction that loses a conflict with another takes its claims back, since
 * its caller is expected to try again, and the message is not at fault.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "message/conflict.h"
#include "message/lease.h"
#include "message/ledger.h"
#include "order.h"
#include "schedule/database.h"
#include "shmem/subject.h"
#include "shmem/xid.h"

typedef struct OwnClaim
{
	SharedKey key;
	uint64 claimant;
	SubTransactionId subxact;
	LedgerEntry *replaced; /* NULL if the message had no entry */
} OwnClaim;

/* This transaction's claims, oldest first, in TopTransactionContext. */
static OwnClaim *claims;
static Size claim_count;
static Size claim_capacity;

/* True until the latest claim's row has been written. */
static bool claim_is_tentative;

static dshash_table *
ledger_table(void)
{
	return sbmsg_shared_table(SHARED_LEDGER, sizeof(SharedKey), sizeof(LedgerEntry));
}

static bool
unchanged(const LedgerEntry *entry, const LedgerEntry *seen)
{
	return entry->claimant == seen->claimant &&
		   entry->revision == seen->revision &&
		   entry->delivery_count == seen->delivery_count &&
		   entry->sequence_number == seen->sequence_number;
}

/*
 * Reads a message's entry, which is all zeroes but for its key if there is
 * none.  Returns true if it tells of deliveries that this revision lacks.
 */
bool
sbmsg_ledger_read(const Entity *entity, const Message *row, LedgerEntry *entry)
{
	SharedKey key = sbmsg_shared_key(sbmsg_message_identity(entity, row));
	LedgerEntry *found = dshash_find(ledger_table(), &key, true);

	if (found == NULL)
	{
		*entry = (LedgerEntry){.key = key};
		return false;
	}

	/* No callback runs for ROLLBACK PREPARED. */
	if (found->returned_at == NEVER && !sbmsg_xid_is_running(found->claimant))
		found->returned_at = sbmsg_now();
	*entry = *found;
	dshash_release_lock(ledger_table(), found);
	return entry->revision >= row->revision && entry->returned_at != NEVER;
}

/*
 * Records a delivery that is about to begin.  Fails if the entry is no longer
 * as seen, or if another transaction is claiming the message.
 */
bool
sbmsg_ledger_claim(const Entity *entity, const Message *row, const LedgerEntry *seen, int32 delivery_count)
{
	LedgerEntry *claim = &(LedgerEntry){
		.mailbox = row->mailbox,
		.sequence_number = row->sequence_number,
		.revision = row->revision,
		.delivery_count = delivery_count,
		.pause = sbmsg_lease_retry_delay(entity, delivery_count, (uint64) (sbmsg_now() + row->sequence_number)),
		.needs_worker = delivery_count >= entity->max_delivery_count};
	LedgerEntry *replaced = NULL;
	LedgerEntry *entry;
	bool found;
	bool allowed;

	if (seen->returned_at == NEVER && !TransactionIdIsCurrentTransactionId((TransactionId) seen->claimant))
		return false;

	if (claim_count == claim_capacity)
	{
		Size capacity = Max(claim_capacity * 2, 16);
		Size size = capacity * sizeof(OwnClaim);

		claims = claims ? repalloc_huge(claims, size) : MemoryContextAlloc(TopTransactionContext, size);
		claim_capacity = capacity;
	}
	if (seen->mailbox != 0)
		replaced = memcpy(MemoryContextAlloc(TopTransactionContext, sizeof(LedgerEntry)), seen, sizeof(LedgerEntry));
	sbmsg_conflict_watch();
	claim->key = seen->key;
	claim->claimant = U64FromFullTransactionId(GetCurrentFullTransactionId());
	claim->returned_at = NEVER;

	entry = dshash_find_or_insert(ledger_table(), &seen->key, &found);
	allowed = !found || unchanged(entry, seen);
	if (allowed)
	{
		*entry = *claim;
		claims[claim_count++] = (OwnClaim){claim->key, claim->claimant, GetCurrentSubTransactionId(), replaced};
		claim_is_tentative = true;
	}
	dshash_release_lock(ledger_table(), entry);
	return allowed;
}

/* Locks a claim's entry, unless a later claim has replaced it. */
static LedgerEntry *
lock_claim(const OwnClaim *claim)
{
	LedgerEntry *entry = dshash_find(ledger_table(), &claim->key, true);

	if (entry != NULL && entry->claimant != claim->claimant)
	{
		dshash_release_lock(ledger_table(), entry);
		return NULL;
	}
	return entry;
}

/* The latest claim's row has been written, so from now on the delivery counts. */
void
sbmsg_ledger_confirm(void)
{
	claim_is_tentative = false;
}

/* Takes back the latest claim, so that its delivery does not count. */
void
sbmsg_ledger_unclaim(void)
{
	const OwnClaim *claim = &claims[--claim_count];
	LedgerEntry *entry = lock_claim(claim);

	claim_is_tentative = false;
	if (entry == NULL)
		return;
	if (claim->replaced == NULL)
		dshash_delete_entry(ledger_table(), entry);
	else
	{
		*entry = *claim->replaced;
		dshash_release_lock(ledger_table(), entry);
	}
}

/* Asks the worker to look at a message, on behalf of a call that will fail. */
void
sbmsg_ledger_request_retirement(const Entity *entity, const Message *row)
{
	const LedgerEntry *report = &(LedgerEntry){
		sbmsg_shared_key(sbmsg_message_identity(entity, row)), row->mailbox, row->sequence_number, .revision = -1};
	bool found;
	LedgerEntry *entry = dshash_find_or_insert(ledger_table(), &report->key, &found);

	if (!found)
		*entry = *report;
	entry->needs_worker = true;
	dshash_release_lock(ledger_table(), entry);
	sbmsg_schedule_task(TASK_LEDGER, DT_NOBEGIN);
}

/* Follows a scheduled message whose activation is being done over. */
void
sbmsg_ledger_renumber(const Entity *entity, const Message *activated)
{
	SharedKey key = sbmsg_shared_key(sbmsg_message_identity(entity, activated));
	LedgerEntry *entry = dshash_find(ledger_table(), &key, true);

	if (entry != NULL)
	{
		entry->sequence_number = activated->sequence_number;
		dshash_release_lock(ledger_table(), entry);
	}
}

/* Copies of this installation's entries. */
List *
sbmsg_ledger_list(bool only_needing_worker)
{
	dshash_seq_status scan;
	LedgerEntry *entry;
	List *copies = NIL;

	dshash_seq_init(&scan, ledger_table(), false);
	while ((entry = dshash_seq_next(&scan)) != NULL)
	{
		if (sbmsg_shared_key_is_ours(&entry->key) && (entry->needs_worker || !only_needing_worker))
			copies = lappend(copies, memcpy(palloc(sizeof(LedgerEntry)), entry, sizeof(LedgerEntry)));
	}
	dshash_seq_term(&scan);
	return copies;
}

static int
compare_mailboxes(const ListCell *a, const ListCell *b)
{
	return COMPARE_NUMBERS(((const LedgerEntry *) lfirst(a))->mailbox, ((const LedgerEntry *) lfirst(b))->mailbox);
}

/* Lists pointers to the ids of the entities whose entries need the worker. */
List *
sbmsg_ledger_reported_entities(void)
{
	List *entries = sbmsg_ledger_list(true);
	List *ids = NIL;
	ListCell *cell;

	list_sort(entries, compare_mailboxes);
	foreach(cell, entries)
	{
		EntityId id = MailboxEntity(((const LedgerEntry *) lfirst(cell))->mailbox);

		if (ids == NIL || *(EntityId *) llast(ids) != id)
			ids = lappend(ids, memcpy(palloc(sizeof(EntityId)), &id, sizeof(EntityId)));
	}
	return ids;
}

void
sbmsg_ledger_discard(const LedgerEntry *seen)
{
	LedgerEntry *entry = dshash_find(ledger_table(), &seen->key, true);

	if (entry != NULL && unchanged(entry, seen))
		dshash_delete_entry(ledger_table(), entry);
	else if (entry != NULL)
		dshash_release_lock(ledger_table(), entry);
}

static void
forget_database(Oid database, Oid spared_installation)
{
	dshash_seq_status scan;
	LedgerEntry *entry;

	dshash_seq_init(&scan, ledger_table(), true);
	while ((entry = dshash_seq_next(&scan)) != NULL)
	{
		if (entry->key.database == database && entry->key.installation != spared_installation)
			dshash_delete_current(&scan);
	}
	dshash_seq_term(&scan);
}

static void
forget_own_claims(void)
{
	claims = NULL;
	claim_count = claim_capacity = 0;
}

static void
at_commit(void)
{
	for (Size i = 0; i < claim_count; i++)
	{
		LedgerEntry *entry = lock_claim(&claims[i]);

		if (entry != NULL)
			dshash_delete_entry(ledger_table(), entry);
	}
	forget_own_claims();
}

static void
at_prepare(void)
{
	/* The worker watches last deliveries until their fate is known. */
	if (claim_count > 0)
		sbmsg_schedule_task(TASK_LEDGER, DT_NOBEGIN);
	forget_own_claims();
}

static void
at_abort(SubTransactionId since)
{
	TimestampTz now = claim_count > 0 ? sbmsg_now() : NEVER;
	bool needs_worker = false;

	/* A full disk must not use up, try by try, the deliveries of the message that meets it. */
	if (claim_is_tentative && claims[claim_count - 1].subxact >= since)
		sbmsg_ledger_unclaim();
	while (sbmsg_conflict_was_last_error() && claim_count > 0 && claims[claim_count - 1].subxact >= since)
		sbmsg_ledger_unclaim();
	while (claim_count > 0 && claims[claim_count - 1].subxact >= since)
	{
		LedgerEntry *entry = lock_claim(&claims[--claim_count]);

		if (entry == NULL)
			continue;
		entry->claimant = 0;
		entry->returned_at = now;
		needs_worker |= entry->needs_worker;
		dshash_release_lock(ledger_table(), entry);
	}
	if (needs_worker)
		sbmsg_schedule_task(TASK_LEDGER, now + TASK_LAZY_DELAY);
	if (since == TopSubTransactionId)
		forget_own_claims();
}

static void
at_transaction_event(XactEvent event)
{
	if (event == XACT_EVENT_COMMIT)
		at_commit();
	else if (event == XACT_EVENT_PREPARE)
		at_prepare();
	else if (event == XACT_EVENT_ABORT)
		at_abort(TopSubTransactionId);
}

/* Registers the subject. */
void
sbmsg_ledger_init(void)
{
	static Subject subject = {
		.forget_database = forget_database,
		.at_transaction_event = at_transaction_event,
		.at_subtransaction_abort = at_abort};

	sbmsg_conflict_init();
	sbmsg_subject_register(&subject);
}
