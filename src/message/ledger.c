/*
 * ledger.c
 *		Deliveries that the tables forget when a transaction rolls back.
 *
 * Another receiver can claim a row as soon as its claimant has aborted, which is before the
 * claimant's abort callback runs.  So a delivery is recorded ahead of the write to the row, and
 * struck out at commit.  README.md has the whole argument.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "message/conflict.h"
#include "message/lease.h"
#include "message/ledger.h"
#include "message/ledger_tree.h"
#include "schedule/entity.h"
#include "shmem/entry.h"
#include "shmem/xid.h"

/* Requests for a review gather for this long, so that a run of them costs the worker one pass. */
#define REVIEW_DELAY MILLISECONDS(200)

/*
 * A message can leave by other ways than a delivery, such as expiry, and nobody then asks for a
 * review.  So the worker makes one unasked if it comes to the entity this long after the last.
 */
#define TIDY_INTERVAL SECONDS(60)

/* A transaction that has made no more groups than this may use the area's last third. */
#define SMALL_TRANSACTION_GROUPS 1000

/* Our part of an entity's shared entry. */
typedef struct Ledger
{
	LedgerTree tree;
	TimestampTz review_due;
	TimestampTz reviewed_at;
	LedgerReview review;
	int64 next_to_free; /* see free_some_committed() */
	int64 rolled_back_total;
	bool may_have_prepared;
} Ledger;

/* Claims that one subtransaction has made in a range of one entity's identities. */
typedef struct OwnClaims
{
	SharedKey entity;
	int64 first;
	int64 last; /* it is also the latest */
	int64 count;
	uint64 claimant;
	SubTransactionId subxact;
	bool has_last_delivery; /* one of the messages has no delivery left after this one */
	Claim *replaced;		/* if not NULL, there is one message, and this was its entry before */
} OwnClaims;

/* What becomes of a transaction's claims when it ends. */
typedef enum Ending
{
	ENDING_COMMIT,
	ENDING_PREPARE,
	ENDING_ROLLBACK,
	ENDING_TAKE_BACK /* a rollback that does not count */
} Ending;

static Subject subject;

/* This transaction's claims, oldest first, in TopTransactionContext. */
static struct
{
	OwnClaims *ranges;
	Size count;
	Size capacity;
	Size groups_made;
	bool latest_is_tentative; /* its row has not been written yet */
} own;

static Ledger *
ledger_of(SharedEntity *shared)
{
	return sbmsg_shared_part(shared, &subject);
}

static void
request_review(SharedEntity *shared, TimestampTz due)
{
	Ledger *ledger = ledger_of(shared);

	ledger->review_due = Min(ledger->review_due, due);
	sbmsg_schedule_entity_locked(shared, due);
}

/*
 * Returns true if the claimant has ended, and notes when that was first seen.  Its callback may not
 * have run yet, and none runs for COMMIT PREPARED or ROLLBACK PREPARED.
 */
static bool
note_if_ended(Claim *claim)
{
	if (claim->returned_at == NEVER && !sbmsg_xid_is_running(claim->claimant))
		claim->returned_at = sbmsg_now();
	return claim->returned_at != NEVER;
}

/* Frees a group whose prepared transaction has committed, and returns true if it did. */
static bool
free_if_committed(Ledger *ledger, ClaimGroup *group)
{
	if (group->claim.state != CLAIM_PREPARED || !note_if_ended(&group->claim))
		return false;
	if (!sbmsg_xid_is_known_committed(group->claim.claimant))
	{
		group->claim.state = CLAIM_ROLLED_BACK;
		return false;
	}
	sbmsg_ledger_tree_remove_group(&ledger->tree, group);
	return true;
}

/*
 * The worker frees what prepared transactions leave, but receivers must not depend on it.  So
 * whoever makes a group also looks at two others, in rotation, and thus frees faster than it makes.
 */
static void
free_some_committed(Ledger *ledger)
{
	for (int i = 0; i < 2 && ledger->may_have_prepared; i++)
	{
		ClaimGroup *group = sbmsg_ledger_tree_seek(&ledger->tree, ledger->next_to_free);

		if (group == NULL)
			group = sbmsg_ledger_tree_seek(&ledger->tree, 0);
		if (group == NULL)
			return;
		ledger->next_to_free = sbmsg_ledger_group_last(group) + 1;
		free_if_committed(ledger, group);
	}
}

static LedgerEntry
entry_for(const Claim *claim, int64 identity)
{
	LedgerEntry entry = {
		.identity = identity,
		.sequence_number = identity + claim->number_shift,
		.claimant = claim->claimant,
		.returned_at = claim->returned_at,
		.revision = claim->revision,
		.delivery_count = claim->delivery_count,
		.row_writer = claim->row_writer,
	};

	/* The seed gives each message of a group its own jitter, and the same at every look. */
	if (claim->retry_delay != 0)
		entry.pause = sbmsg_lease_retry_delay(
			&(Entity){.retry_delay = claim->retry_delay, .retry_delay_max = claim->retry_delay_max},
			claim->delivery_count, (uint64) claim->returned_at + (uint64) identity);
	return entry;
}

static bool
is_as_seen(const Claim *claim, const LedgerEntry *seen)
{
	return claim->claimant == seen->claimant && claim->revision == seen->revision &&
		   claim->delivery_count == seen->delivery_count &&
		   seen->identity + claim->number_shift == seen->sequence_number;
}

/*
 * Copies the entry for a row of the main subqueue.  Returns true if it tells of a rolled-back
 * delivery that the row does not count.  The caller must hold no shared entry's lock.
 */
bool
sbmsg_ledger_read(const Entity *entity, const Message *row, LedgerEntry *entry)
{
	int64 identity = sbmsg_message_identity(entity, row);
	SharedKey key = sbmsg_shared_key(entity->id);
	SharedEntity *shared = sbmsg_shared_lock_existing(&key);
	ClaimGroup *group;
	bool counts = false;

	Assert(row->mailbox == MailboxOf(entity->id, SUBQUEUE_MAIN));
	*entry = (LedgerEntry){0};
	if (shared == NULL)
		return false;
	group = sbmsg_ledger_tree_find(&ledger_of(shared)->tree, identity);
	if (group != NULL)
	{
		counts = note_if_ended(&group->claim) && group->claim.state != CLAIM_NONE &&
				 group->claim.revision >= row->revision;
		*entry = entry_for(&group->claim, identity);
	}
	sbmsg_shared_unlock(shared);
	return counts;
}

/* Whatever one transaction receives, the others must still find room for their own work. */
static void
check_transaction_size(const Entity *entity)
{
	if (own.groups_made > SMALL_TRANSACTION_GROUPS && sbmsg_area_is_nearly_full())
		sbmsg_area_refuse(
			psprintf("could not receive from \"%s\": transaction has received too many messages",
					 entity->path),
			"Commit more often, or raise sbmsg.max_shared_memory.");
}

static void
reserve_own_range(void)
{
	Size capacity = Max(own.capacity * 2, 16);

	if (own.count < own.capacity)
		return;
	if (own.ranges == NULL)
		own.ranges = MemoryContextAlloc(TopTransactionContext, capacity * sizeof(OwnClaims));
	else
		own.ranges = repalloc_huge(own.ranges, capacity * sizeof(OwnClaims));
	own.capacity = capacity;
}

/* Extends a range by one later claim of the same kind, or returns false if that lies too far. */
static bool
extend_range(OwnClaims *range, const OwnClaims *claim)
{
	if (range->replaced != NULL || range->claimant != claim->claimant ||
		memcmp(&range->entity, &claim->entity, sizeof(SharedKey)) != 0 ||
		claim->last <= range->last || claim->last - range->first > GROUP_REACH)
		return false;
	range->last = claim->last;
	range->count++;
	range->has_last_delivery |= claim->has_last_delivery;
	return true;
}

/* Remembers one claim.  If it has joined a group, the latest range can usually take it too. */
static void
remember_own(const OwnClaims *claim, bool has_joined)
{
	Assert(own.count < own.capacity && claim->first == claim->last);
	if (!has_joined || own.count == 0 || !extend_range(&own.ranges[own.count - 1], claim))
		own.ranges[own.count++] = *claim;
	own.groups_made += has_joined ? 0 : 1;
	own.latest_is_tentative = true;
}

/*
 * Records a delivery that is about to begin, and that will be the message's "delivery_count"th.
 * "seen" is what sbmsg_ledger_read() gave for the row.  Returns false if the entry has changed
 * since, or if another transaction is claiming the message.  After true, the caller must write the
 * row and call sbmsg_ledger_confirm(), or else call sbmsg_ledger_unclaim().
 */
bool
sbmsg_ledger_claim(const Entity *entity, const Message *row, const LedgerEntry *seen,
				   int32 delivery_count)
{
	int64 identity = sbmsg_message_identity(entity, row);
	OwnClaims claim = {
		.entity = sbmsg_shared_key(entity->id),
		.first = identity,
		.last = identity,
		.count = 1,
		.subxact = GetCurrentSubTransactionId(),
		.has_last_delivery = delivery_count >= entity->max_delivery_count,
	};
	SharedEntity *shared;
	Ledger *ledger;
	ClaimGroup *group;
	bool has_joined;

	Assert(!own.latest_is_tentative);
	if (seen->returned_at == NEVER &&
		!TransactionIdIsCurrentTransactionId((TransactionId) seen->claimant))
		return false;
	sbmsg_conflict_watch();
	check_transaction_size(entity);
	reserve_own_range();
	claim.claimant = U64FromFullTransactionId(GetCurrentFullTransactionId());

	shared = sbmsg_shared_lock(entity->id);
	ledger = ledger_of(shared);
	group = sbmsg_ledger_tree_find(&ledger->tree, identity);
	if (group != NULL && !is_as_seen(&group->claim, seen))
	{
		sbmsg_shared_unlock(shared);
		return false;
	}
	if (group != NULL)
	{
		claim.replaced = MemoryContextAlloc(TopTransactionContext, sizeof(Claim));
		*claim.replaced = group->claim;
	}
	ledger->may_have_prepared &= ledger->tree.messages > 0;
	has_joined = sbmsg_ledger_tree_put(
		&ledger->tree, identity,
		(Claim){.number_shift = row->sequence_number - identity,
				.claimant = claim.claimant,
				.returned_at = NEVER,
				.retry_delay = entity->retry_delay,
				.retry_delay_max = entity->retry_delay_max,
				.revision = row->revision,
				.delivery_count = delivery_count,
				.row_writer = row->is_own ? GetTopTransactionId() : InvalidTransactionId,
				.state = CLAIM_OPEN,
				.replaces = group != NULL});
	remember_own(&claim, has_joined);
	if (!has_joined)
		free_some_committed(ledger);
	sbmsg_shared_unlock(shared);
	return true;
}

/* The latest claim's row has been written, so from now on the delivery counts. */
void
sbmsg_ledger_confirm(void)
{
	Assert(own.latest_is_tentative);
	own.latest_is_tentative = false;
}

/* Takes back the latest claim, whose row has not been written, so that it does not count. */
void
sbmsg_ledger_unclaim(void)
{
	OwnClaims *latest = &own.ranges[own.count - 1];
	SharedEntity *shared = sbmsg_shared_lock_existing(&latest->entity);

	Assert(own.latest_is_tentative);
	if (shared != NULL)
	{
		LedgerTree *tree = &ledger_of(shared)->tree;
		const ClaimGroup *group = sbmsg_ledger_tree_find(tree, latest->last);
		bool is_ours = group != NULL && group->claim.claimant == latest->claimant;

		if (is_ours && latest->replaced != NULL)
			sbmsg_ledger_tree_put(tree, latest->last, *latest->replaced);
		else if (is_ours)
			sbmsg_ledger_tree_remove(tree, latest->last);
		sbmsg_shared_unlock(shared);
	}
	if (--latest->count == 0)
		own.count--;
	else
		latest->last--;
	own.latest_is_tentative = false;
}

/* Asks the worker to retire a message, on behalf of a call whose error would undo its own write. */
void
sbmsg_ledger_request_retirement(const Entity *entity, const Message *row)
{
	int64 identity = sbmsg_message_identity(entity, row);
	SharedEntity *shared = sbmsg_shared_lock(entity->id);
	LedgerTree *tree = &ledger_of(shared)->tree;

	if (sbmsg_ledger_tree_find(tree, identity) == NULL)
		sbmsg_ledger_tree_put(
			tree, identity,
			(Claim){.number_shift = row->sequence_number - identity, .state = CLAIM_NONE});
	request_review(shared, AT_ONCE);
	sbmsg_shared_unlock(shared);
}

/*
 * Follows a scheduled message to the number that its activation has given it.  It has an entry if
 * a receiver activated it before, and rolled back.
 */
void
sbmsg_ledger_renumber(const Entity *entity, const Message *activated)
{
	int64 identity = sbmsg_message_identity(entity, activated);
	SharedEntity *shared = sbmsg_shared_lock(entity->id);
	LedgerTree *tree = &ledger_of(shared)->tree;
	const ClaimGroup *group = sbmsg_ledger_tree_find(tree, identity);

	if (group != NULL)
	{
		Claim claim = group->claim;

		claim.number_shift = activated->sequence_number - identity;
		sbmsg_ledger_tree_put(tree, identity, claim);
	}
	sbmsg_shared_unlock(shared);
}

/* Returns how many of the entity's deliveries were rolled back since the server started. */
int64
sbmsg_ledger_rolled_back_total(EntityId entity)
{
	SharedEntity *shared = sbmsg_shared_lock_to_read(entity);
	int64 total;

	if (shared == NULL)
		return 0;
	total = ledger_of(shared)->rolled_back_total;
	sbmsg_shared_unlock(shared);
	return total;
}

static void
collect_open_deliveries(SharedEntity *shared, void *argument)
{
	List **found = argument;
	const LedgerTree *tree = &ledger_of(shared)->tree;
	OpenDeliveries *latest = NULL;

	for (ClaimGroup *group = sbmsg_ledger_tree_seek(tree, 0); group != NULL;
		 group = sbmsg_ledger_tree_seek(tree, sbmsg_ledger_group_last(group) + 1))
	{
		TransactionId claimant = (TransactionId) group->claim.claimant;

		if (latest == NULL || latest->claimant != claimant)
		{
			if (note_if_ended(&group->claim))
				continue;
			latest = palloc(sizeof(OpenDeliveries));
			*latest = (OpenDeliveries){shared->key.id, claimant};
			*found = lappend(*found, latest);
		}
		latest->count += group->count;
	}
}

/* Returns a list of OpenDeliveries for this installation.  One claimant may appear many times. */
List *
sbmsg_ledger_open_deliveries(void)
{
	List *found = NIL;

	sbmsg_shared_for_each(collect_open_deliveries, &found);
	return found;
}

/*
 * Returns the position of the entity's review, and begins one if that is due.  If the result is
 * not under way, "due" says when it will be.  Otherwise end the task with
 * sbmsg_ledger_review_pause(); a task that fails before that is simply done again.
 */
LedgerReview
sbmsg_ledger_review_resume(EntityId entity, TimestampTz now, TimestampTz *due)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);
	Ledger *ledger = ledger_of(shared);
	LedgerReview review;

	if (ledger->tree.messages == 0)
		ledger->review_due = NEVER;
	else if (!ledger->review.is_under_way &&
			 (ledger->review_due <= now || ledger->reviewed_at + TIDY_INTERVAL <= now))
	{
		ledger->review = (LedgerReview){.is_under_way = true};
		ledger->review_due = NEVER;
	}
	review = ledger->review;
	*due = ledger->review_due;
	sbmsg_shared_unlock(shared);
	return review;
}

/* Deals with the review's next group.  Returns true, with an entry, if a row must be looked at. */
static bool
review_step(Ledger *ledger, LedgerReview *review, LedgerEntry *entry)
{
	ClaimGroup *group = sbmsg_ledger_tree_seek(&ledger->tree, review->next);
	int64 identity;

	if (group == NULL)
	{
		review->is_under_way = false;
		return false;
	}
	identity = sbmsg_ledger_group_seek(group, review->next);
	review->next = sbmsg_ledger_group_last(group) + 1;
	if (!note_if_ended(&group->claim))
	{
		/* Any other transaction asks for a review as it ends, if it needs one. */
		review->is_blocked |= group->claim.state == CLAIM_PREPARED;
		return false;
	}
	if (free_if_committed(ledger, group))
		return false;
	*entry = entry_for(&group->claim, identity);
	review->next = identity + 1;
	return true;
}

/*
 * Finds the next entry whose transaction has ended, and frees on the way those of prepared
 * transactions that have committed.  Returns false if the budget has run out, or if the pass is
 * over; the review is then no longer under way.
 */
bool
sbmsg_ledger_review_next(EntityId entity, LedgerReview *review, int *budget, LedgerEntry *entry)
{
	bool found;

	Assert(review->is_under_way);
	do
	{
		SharedEntity *shared = sbmsg_shared_lock(entity);

		found = review_step(ledger_of(shared), review, entry);
		sbmsg_shared_unlock(shared);
		--*budget;
	} while (!found && review->is_under_way && *budget > 0);
	return found;
}

/*
 * Call after writing a message's count to its row.  Another delivery may have been rolled back
 * since the ledger was read, and the row's new revision must not void that entry.
 */
void
sbmsg_ledger_keep_later_delivery(const Entity *entity, const Message *written)
{
	SharedEntity *shared = sbmsg_shared_lock(entity->id);
	ClaimGroup *group =
		sbmsg_ledger_tree_find(&ledger_of(shared)->tree, sbmsg_message_identity(entity, written));

	/* A later claim has replaced the one that was read, and so is alone in its group. */
	if (group != NULL && group->count == 1 && group->claim.delivery_count > written->delivery_count)
		group->claim.revision = Max(group->claim.revision, written->revision);
	sbmsg_shared_unlock(shared);
}

/* Removes an entry that tells nothing any more, unless it has changed since it was seen. */
void
sbmsg_ledger_discard(EntityId entity, const LedgerEntry *seen)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);
	LedgerTree *tree = &ledger_of(shared)->tree;
	const ClaimGroup *group = sbmsg_ledger_tree_find(tree, seen->identity);

	Assert(seen->returned_at != NEVER);
	if (group != NULL && is_as_seen(&group->claim, seen))
		sbmsg_ledger_tree_remove(tree, seen->identity);
	sbmsg_shared_unlock(shared);
}

/* Saves the position of a review, and returns when the worker is needed again. */
TaskResult
sbmsg_ledger_review_pause(EntityId entity, LedgerReview review, TimestampTz now)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);
	Ledger *ledger = ledger_of(shared);
	TimestampTz due;

	ledger->review = review;
	ledger->reviewed_at = now;
	if (!review.is_under_way && review.is_blocked)
		ledger->review_due = Min(ledger->review_due, now + TASK_BLOCKED_DELAY);
	due = ledger->review_due;
	sbmsg_shared_unlock(shared);
	if (review.is_under_way)
		return sbmsg_task_more();
	return review.is_blocked ? sbmsg_task_blocked(due) : sbmsg_task_done(due);
}

static void
end_group(Ledger *ledger, ClaimGroup *group, const OwnClaims *claims, Ending ending,
		  TimestampTz now)
{
	Claim *claim = &group->claim;

	switch (ending)
	{
		case ENDING_COMMIT:
			sbmsg_ledger_tree_remove_group(&ledger->tree, group);
			break;
		case ENDING_PREPARE:
			claim->state = CLAIM_PREPARED;
			ledger->may_have_prepared = true;
			break;
		case ENDING_ROLLBACK:
			claim->state = CLAIM_ROLLED_BACK;
			claim->claimant = 0;
			claim->returned_at = now;
			claim->replaces = false;
			break;
		case ENDING_TAKE_BACK:
			/* A claim that replaces another may lie within a later range, but has its own. */
			if (claims->replaced != NULL)
				*claim = *claims->replaced;
			else if (!claim->replaces)
				sbmsg_ledger_tree_remove_group(&ledger->tree, group);
			break;
	}
}

static bool
needs_review(const Ledger *ledger, const OwnClaims *claims, Ending ending)
{
	return ending == ENDING_PREPARE ||
		   (ending == ENDING_ROLLBACK &&
			(claims->has_last_delivery || ledger->tree.messages > LEDGER_KEPT_ROLLBACKS ||
			 sbmsg_area_is_nearly_full()));
}

/* Ends those claims in a range that are still its own.  Later ones may have replaced some. */
static void
end_range(const OwnClaims *claims, Ending ending, TimestampTz now)
{
	SharedEntity *shared = sbmsg_shared_lock_existing(&claims->entity);
	Ledger *ledger;

	if (shared == NULL)
		return;
	ledger = ledger_of(shared);
	for (int64 next = claims->first; next <= claims->last;)
	{
		ClaimGroup *group = sbmsg_ledger_tree_seek(&ledger->tree, next);

		if (group == NULL || group->first > claims->last)
			break;
		next = sbmsg_ledger_group_last(group) + 1;
		if (group->claim.claimant == claims->claimant &&
			(claims->replaced == NULL || group->count == 1))
			end_group(ledger, group, claims, ending, now);
	}
	if (ending == ENDING_ROLLBACK)
		ledger->rolled_back_total += claims->count;
	if (needs_review(ledger, claims, ending))
		request_review(shared, now + REVIEW_DELAY);
	sbmsg_shared_unlock(shared);
}

/* Ends the claims of a subtransaction and of its children, the newest first. */
static void
end_claims(SubTransactionId since, Ending ending)
{
	TimestampTz now = own.count > 0 && ending != ENDING_COMMIT ? sbmsg_now() : NEVER;

	Assert(!own.latest_is_tentative || own.ranges[own.count - 1].subxact < since);
	while (own.count > 0 && own.ranges[own.count - 1].subxact >= since)
		end_range(&own.ranges[--own.count], ending, now);
	if (since == TopSubTransactionId)
		memset(&own, 0, sizeof(own));
}

static void
at_abort(SubTransactionId since)
{
	/* A full disk must not use up, try by try, the deliveries of the message that meets it. */
	if (own.latest_is_tentative && own.ranges[own.count - 1].subxact >= since)
		sbmsg_ledger_unclaim();
	end_claims(since, sbmsg_conflict_was_last_error() ? ENDING_TAKE_BACK : ENDING_ROLLBACK);
}

static void
at_transaction_event(XactEvent event)
{
	if (event == XACT_EVENT_COMMIT)
		end_claims(TopSubTransactionId, ENDING_COMMIT);
	else if (event == XACT_EVENT_PREPARE)
		end_claims(TopSubTransactionId, ENDING_PREPARE);
	else if (event == XACT_EVENT_ABORT)
		at_abort(TopSubTransactionId);
}

static void
create(SharedEntity *shared)
{
	ledger_of(shared)->review_due = NEVER;
	ledger_of(shared)->reviewed_at = sbmsg_now();
}

static void
release(SharedEntity *shared)
{
	sbmsg_ledger_tree_clear(&ledger_of(shared)->tree);
}

/* Registers the subject.  It has no "reset", since the tables could not tell it all again. */
void
sbmsg_ledger_init(void)
{
	subject = (Subject){
		.shared_size = sizeof(Ledger),
		.create = create,
		.disown = release,
		.release = release,
		.at_transaction_event = at_transaction_event,
		.at_subtransaction_abort = at_abort,
	};
	sbmsg_conflict_init();
	sbmsg_subject_register(&subject);
}
