/*
 * ledger_tree.c
 *		How one entity's ledger is laid out in shared memory.
 *
 * A transaction may receive millions of messages, and what the ledger knows is the same for nearly
 * all of them.  So neighbours with equal claims share a group, at two bytes each.
 *
 * The worker must be able to resume a pass, and no step may need one large allocation, so the
 * groups form an ordered tree.  PostgreSQL's own trees hold pointers that are good in one process
 * only.  Ours is a treap: a search tree by identity that is also a heap by a pseudo-random
 * priority, which keeps it about as shallow as a balanced tree.
 *
 * Only sbmsg_ledger_tree_put() allocates, so transaction callbacks can use all the rest.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "message/ledger_tree.h"
#include "shmem/area.h"

StaticAssertDecl(sizeof(ClaimGroup) + AREA_ALLOCATION_OVERHEAD <= 128,
				 "a group outgrows its size class");

static ClaimGroup *
group_at(dsa_pointer pointer)
{
	return sbmsg_area_address(pointer);
}

static uint32
priority(dsa_pointer pointer)
{
	return murmurhash32((uint32) pointer ^ (uint32) ((uint64) pointer >> 32));
}

/* Adds a group below those of higher priority, and divides what was there between its two sides. */
static void
link_group(LedgerTree *tree, dsa_pointer pointer)
{
	ClaimGroup *group = group_at(pointer);
	dsa_pointer *link = &tree->root;
	dsa_pointer *lower = &group->left;
	dsa_pointer *higher = &group->right;
	dsa_pointer rest;

	while (DsaPointerIsValid(*link) && priority(*link) > priority(pointer))
	{
		ClaimGroup *parent = group_at(*link);

		link = group->first < parent->first ? &parent->left : &parent->right;
	}
	rest = *link;
	*link = pointer;
	while (DsaPointerIsValid(rest))
	{
		ClaimGroup *other = group_at(rest);

		Assert(other->first != group->first);
		if (other->first < group->first)
		{
			*lower = rest;
			lower = &other->right;
			rest = other->right;
		}
		else
		{
			*higher = rest;
			higher = &other->left;
			rest = other->left;
		}
	}
	*lower = *higher = InvalidDsaPointer;
}

/* Frees a group, and merges its two sides in its place. */
static void
unlink_group(LedgerTree *tree, ClaimGroup *group)
{
	dsa_pointer *link = &tree->root;
	dsa_pointer lower = group->left;
	dsa_pointer higher = group->right;
	ClaimGroup *parent;

	while ((parent = group_at(*link)) != group)
		link = group->first < parent->first ? &parent->left : &parent->right;
	sbmsg_area_free(*link);
	while (DsaPointerIsValid(lower) && DsaPointerIsValid(higher))
	{
		if (priority(lower) > priority(higher))
		{
			*link = lower;
			link = &group_at(lower)->right;
			lower = *link;
		}
		else
		{
			*link = higher;
			link = &group_at(higher)->left;
			higher = *link;
		}
	}
	*link = DsaPointerIsValid(lower) ? lower : higher;
}

/* Returns the last group that begins at or before an identity, or NULL. */
static ClaimGroup *
group_at_or_before(const LedgerTree *tree, int64 identity)
{
	ClaimGroup *found = NULL;

	for (dsa_pointer pointer = tree->root; DsaPointerIsValid(pointer);)
	{
		ClaimGroup *group = group_at(pointer);

		if (group->first <= identity)
			found = group;
		pointer = group->first <= identity ? group->right : group->left;
	}
	return found;
}

/* Counts the members of a group that precede an identity. */
static int
rank_in(const ClaimGroup *group, int64 identity)
{
	int rank = group->count;

	while (rank > 0 && group->first + group->offsets[rank - 1] >= identity)
		rank--;
	return rank;
}

static bool
is_member(const ClaimGroup *group, int64 identity)
{
	return group != NULL && identity <= sbmsg_ledger_group_last(group) &&
		   sbmsg_ledger_group_seek(group, identity) == identity;
}

/* Removes so many of a group's first members, but not all. */
static void
drop_leading(ClaimGroup *group, int count)
{
	uint16 shift = group->offsets[count];

	Assert(count < group->count);
	group->first += shift;
	group->count -= count;
	for (int i = 0; i < group->count; i++)
		group->offsets[i] = group->offsets[i + count] - shift;
}

/* Moves a group's members from that rank on to a new group. */
static void
split_group(LedgerTree *tree, ClaimGroup *group, int rank)
{
	dsa_pointer pointer = sbmsg_area_allocate(sizeof(ClaimGroup));

	Assert(rank > 0);
	*group_at(pointer) = *group;
	drop_leading(group_at(pointer), rank);
	group->count = rank;
	link_group(tree, pointer);
}

/*
 * A claim that replaces another stays alone in its group.  An abort callback may have to put the
 * other back, and could not allocate a group for it.
 */
static bool
may_join(const ClaimGroup *group, int64 identity, const Claim *claim)
{
	const Claim *theirs = &group->claim;

	return group->count < GROUP_CAPACITY && identity - group->first <= GROUP_REACH &&
		   !claim->replaces && !theirs->replaces && claim->state == theirs->state &&
		   claim->number_shift == theirs->number_shift && claim->claimant == theirs->claimant &&
		   claim->returned_at == theirs->returned_at && claim->revision == theirs->revision &&
		   claim->delivery_count == theirs->delivery_count &&
		   claim->row_writer == theirs->row_writer && claim->retry_delay == theirs->retry_delay &&
		   claim->retry_delay_max == theirs->retry_delay_max;
}

static void
add_member(ClaimGroup *group, int64 identity)
{
	int rank = rank_in(group, identity);

	Assert(rank > 0 && group->count < GROUP_CAPACITY);
	memmove(&group->offsets[rank + 1], &group->offsets[rank],
			(group->count - rank) * sizeof(uint16));
	group->offsets[rank] = (uint16) (identity - group->first);
	group->count++;
}

/* Returns a group's first member from that identity on.  There must be one. */
int64
sbmsg_ledger_group_seek(const ClaimGroup *group, int64 identity)
{
	Assert(identity <= sbmsg_ledger_group_last(group));
	return group->first + group->offsets[rank_in(group, identity)];
}

/* Returns the group that a message belongs to, or NULL. */
ClaimGroup *
sbmsg_ledger_tree_find(const LedgerTree *tree, int64 identity)
{
	ClaimGroup *group = group_at_or_before(tree, identity);

	return is_member(group, identity) ? group : NULL;
}

/* Returns the first group that has a member from that identity on, or NULL. */
ClaimGroup *
sbmsg_ledger_tree_seek(const LedgerTree *tree, int64 identity)
{
	ClaimGroup *found = NULL;

	for (dsa_pointer pointer = tree->root; DsaPointerIsValid(pointer);)
	{
		ClaimGroup *group = group_at(pointer);
		bool reaches = sbmsg_ledger_group_last(group) >= identity;

		if (reaches)
			found = group;
		pointer = reaches ? group->left : group->right;
	}
	return found;
}

/*
 * Sets a message's claim, in place of any that it had.  Returns true if it joined others in a
 * group.  It does not allocate if the message is alone in its group already.  If it runs out of
 * memory, the tree still says what it said before.
 */
bool
sbmsg_ledger_tree_put(LedgerTree *tree, int64 identity, Claim claim)
{
	ClaimGroup *before = group_at_or_before(tree, identity);
	bool was_member = is_member(before, identity);
	dsa_pointer made = InvalidDsaPointer;
	bool joins;

	if (was_member && before->count == 1)
	{
		before->claim = claim;
		return false;
	}

	/* Ranges may not overlap, so a group that surrounds the message must take it or give way. */
	if (before != NULL && before->first == identity)
		before = group_at_or_before(tree, identity - 1);
	else if (before != NULL && identity <= sbmsg_ledger_group_last(before) &&
			 (was_member || !may_join(before, identity, &claim)))
		split_group(tree, before, rank_in(before, identity));
	joins = before != NULL && may_join(before, identity, &claim);
	if (!joins)
		made = sbmsg_area_allocate(sizeof(ClaimGroup));

	if (was_member)
		sbmsg_ledger_tree_remove(tree, identity);
	tree->messages++;
	if (joins)
	{
		add_member(before, identity);
		return true;
	}
	*group_at(made) = (ClaimGroup){.claim = claim, .first = identity, .count = 1};
	link_group(tree, made);
	return false;
}

/* Removes a message, if it is in the tree.  Its group is freed if that leaves it empty. */
void
sbmsg_ledger_tree_remove(LedgerTree *tree, int64 identity)
{
	ClaimGroup *group = sbmsg_ledger_tree_find(tree, identity);
	int rank;

	if (group == NULL)
		return;
	rank = rank_in(group, identity);
	tree->messages--;
	if (group->count == 1)
		unlink_group(tree, group);
	else if (rank == 0)
		drop_leading(group, 1);
	else
	{
		group->count--;
		memmove(&group->offsets[rank], &group->offsets[rank + 1],
				(group->count - rank) * sizeof(uint16));
	}
	Assert((tree->messages > 0) == DsaPointerIsValid(tree->root));
}

/* Removes and frees a whole group.  Pointers to other groups stay good. */
void
sbmsg_ledger_tree_remove_group(LedgerTree *tree, ClaimGroup *group)
{
	tree->messages -= group->count;
	unlink_group(tree, group);
	Assert((tree->messages > 0) == DsaPointerIsValid(tree->root));
}

/* Removes and frees every group. */
void
sbmsg_ledger_tree_clear(LedgerTree *tree)
{
	while (DsaPointerIsValid(tree->root))
		sbmsg_ledger_tree_remove_group(tree, group_at(tree->root));
}
