/*
 * finder.c
 *		Looks messages up by number, in their latest state.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "store/finder.h"

/* Bounds the dead rows that one step through a series may have to pass. */
#define SERIES_REACH 128

void
sbmsg_finder_open(MessageFinder *finder, Store *store)
{
	sbmsg_cursor_open(&finder->quick, store, INDEX_MESSAGE_NUMBER, SnapshotSelf);
	finder->careful_is_open = false;
	finder->last_wanted = 0;
	finder->at_mailbox = 0;
}

/* Backward, since later versions tend to lie later in the table. */
static bool
find_with(IndexCursor *cursor, MailboxId mailbox, int64 number, Message *message)
{
	sbmsg_cursor_restart(cursor);
	cursor->direction = BackwardScanDirection;
	sbmsg_cursor_where(cursor, 1, BTEqualStrategyNumber, mailbox);
	sbmsg_cursor_where(cursor, 2, BTEqualStrategyNumber, number);
	return sbmsg_message_next(cursor, message);
}

/* In a series, the next message is usually the next row of the same scan. */
static bool
find_in_series(MessageFinder *finder, MailboxId mailbox, int64 number, Message *message)
{
	IndexCursor *cursor = &finder->quick;
	bool found = finder->at_mailbox == mailbox && finder->at_number < number &&
				 sbmsg_message_next(cursor, message) && message->sequence_number == number;

	if (!found)
	{
		sbmsg_cursor_restart(cursor);
		sbmsg_cursor_where(cursor, 1, BTEqualStrategyNumber, mailbox);
		sbmsg_cursor_where(cursor, 2, BTGreaterEqualStrategyNumber, number);
		sbmsg_cursor_where(cursor, 2, BTLessEqualStrategyNumber, Max(number, Min(finder->last_wanted, number + SERIES_REACH)));
		found = sbmsg_message_next(cursor, message) && message->sequence_number == number;
	}
	finder->at_mailbox = found ? mailbox : 0;
	finder->at_number = number;
	return found;
}

/*
 * SnapshotSelf takes no predicate locks, so serializable consumers do not
 * conflict over index pages.  But it can miss both versions of a row whose
 * update commits during the scan, so a miss is checked under a real snapshot.
 */
bool
sbmsg_finder_find(MessageFinder *finder, MailboxId mailbox, int64 number, Message *message)
{
	MemoryContext caller;

	if (finder->last_wanted != 0 ? find_in_series(finder, mailbox, number, message) : find_with(&finder->quick, mailbox, number, message))
		return true;

	if (finder->careful_is_open)
		sbmsg_cursor_close(&finder->careful);
	caller = MemoryContextSwitchTo(finder->quick.row->tts_mcxt);
	sbmsg_cursor_open(&finder->careful, finder->quick.store, INDEX_MESSAGE_NUMBER, sbmsg_latest_snapshot());
	MemoryContextSwitchTo(caller);
	finder->careful_is_open = true;
	return find_with(&finder->careful, mailbox, number, message);
}

void
sbmsg_finder_close(MessageFinder *finder)
{
	if (finder->careful_is_open)
		sbmsg_cursor_close(&finder->careful);
	sbmsg_cursor_close(&finder->quick);
}
