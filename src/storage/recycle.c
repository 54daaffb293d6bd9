/*
 * recycle.c
 *		Hands the pages of finished messages and their bodies back to senders, ahead of vacuum.
 *
 * Only vacuum tells the free space map of room, so a busy table would grow by a minute's traffic,
 * and a checkpoint would write all of it.  So a backend returns to the pages where it deleted rows
 * a while ago, has them pruned as any scan would, and records what is free.  Nothing depends on
 * this: a wrong block number costs a look, and what we miss is left to vacuum.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "storage/bufmgr.h"
#include "storage/freespace.h"
#include "storage/lmgr.h"
#include "storage/smgr.h"
#include "utils/rel.h"

#include "storage/recycle.h"

/* When the list is full, its older half has had time to fall behind all snapshots. */
#define MAX_NOTED 128

/*
 * Each message leaves a line pointer until vacuum, and those slow pruning down, so a page with many
 * is not reused.
 */
#define MAX_LINE_POINTERS 160

typedef struct NotedPages
{
	BlockNumber blocks[MAX_NOTED];
	int count;
} NotedPages;

/* Returns NULL for a table whose pages are left to vacuum. */
static NotedPages *
noted_in(TableId id)
{
	static NotedPages messages;
	static NotedPages bodies;

	return id == TABLE_MESSAGE ? &messages : id == TABLE_BODY ? &bodies : NULL;
}

/* Notes that a row of the table was deleted from this block. */
void
sbmsg_recycle_note(TableId id, BlockNumber block)
{
	NotedPages *noted = noted_in(id);

	if (noted == NULL)
		return;
	for (int i = noted->count - 1; i >= Max(noted->count - 8, 0); i--)
	{
		if (noted->blocks[i] == block)
			return;
	}
	if (noted->count < MAX_NOTED)
		noted->blocks[noted->count++] = block;
}

/* Has a page pruned.  Returns the room on it if it is then as good as empty, and otherwise zero. */
static Size
prune_page(Relation table, BlockNumber block)
{
	Buffer buffer = ReadBuffer(table, block);
	Page page = BufferGetPage(buffer);
	Size room = 0;

	/*
	 * Unless a page is marked full, the server prunes it only if it is filled past the fillfactor.
	 */
	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	if (!PageIsNew(page))
		PageSetFull(page);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);

	heap_page_prune_opt(table, buffer);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	if (!PageIsNew(page) && PageGetMaxOffsetNumber(page) <= MAX_LINE_POINTERS)
		room = PageGetHeapFreeSpace(page);
	UnlockReleaseBuffer(buffer);
	return room >= BLCKSZ * 3 / 4 ? room : 0;
}

/*
 * Once enough pages have been noted, prunes the older half and records their room.  The table
 * must be locked for writing.  A page that the caller has pinned cannot be pruned.
 */
void
sbmsg_recycle_pages(TableId id, Relation table)
{
	NotedPages *noted = noted_in(id);
	const int count = MAX_NOTED / 2;
	BlockNumber blocks[MAX_NOTED / 2];
	BlockNumber lowest = InvalidBlockNumber;
	BlockNumber highest = 0;
	BlockNumber table_size;

	Assert(CheckRelationLockedByMe(table, RowExclusiveLock, false));
	if (noted == NULL || noted->count < MAX_NOTED)
		return;
	memcpy(blocks, noted->blocks, sizeof(blocks));
	memcpy(noted->blocks, noted->blocks + count, sizeof(blocks));
	noted->count = count;

	/*
	 * A rewritten table has no free space map, and making one could fail a settlement on a full
	 * disk.
	 */
	if (!smgrexists(RelationGetSmgr(table), FSM_FORKNUM))
		return;

	/* The table may have been truncated or rewritten since the blocks were noted. */
	table_size = RelationGetNumberOfBlocks(table);
	for (int i = 0; i < count; i++)
	{
		Size room = blocks[i] < table_size ? prune_page(table, blocks[i]) : 0;

		if (room == 0)
			continue;
		RecordPageWithFreeSpace(table, blocks[i], room);
		lowest = Min(lowest, blocks[i]);
		highest = Max(highest, blocks[i]);
	}
	if (lowest <= highest)
		FreeSpaceMapVacuumRange(table, lowest, highest + 1);
}
