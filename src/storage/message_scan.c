/*
 * message_scan.c
 *		Scans of the message table.
 */
#include "postgres.h"

#include "storage/message_row.h"
#include "storage/message_scan.h"

/* Scans a mailbox in order of sequence number. */
void
sbmsg_message_cursor_open(IndexCursor *cursor, Store *store, Snapshot snapshot, MailboxId mailbox, int64 from_number)
{
	sbmsg_cursor_open(cursor, store, INDEX_MESSAGE_NUMBER, snapshot);
	sbmsg_cursor_where(cursor, 1, BTEqualStrategyNumber, mailbox);
	sbmsg_cursor_where(cursor, 2, BTGreaterEqualStrategyNumber, from_number);
}

/* Limits a scan of the primary key to all the mailboxes of one entity. */
void
sbmsg_message_where_entity(IndexCursor *cursor, EntityId entity)
{
	sbmsg_cursor_where(cursor, 1, BTGreaterEqualStrategyNumber, MailboxOf(entity, 0));
	sbmsg_cursor_where(cursor, 1, BTLessStrategyNumber, MailboxOf(entity + 1, 0));
}

bool
sbmsg_message_next(IndexCursor *cursor, Message *message)
{
	if (!sbmsg_cursor_next(cursor))
		return false;
	sbmsg_message_read(cursor->row, message);
	return true;
}
