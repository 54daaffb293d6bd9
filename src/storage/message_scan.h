/*
 * message_scan.h
 *		Scans of the message table.
 */
#ifndef SBMSG_STORAGE_MESSAGE_SCAN_H
#define SBMSG_STORAGE_MESSAGE_SCAN_H

#include "model/message.h"
#include "storage/table.h"

extern void sbmsg_message_cursor_open(IndexCursor *cursor, Store *store, Snapshot snapshot,
									  MailboxId mailbox, int64 from_number);
extern void sbmsg_message_where_entity(IndexCursor *cursor, EntityId entity);
extern bool sbmsg_message_next(IndexCursor *cursor, Message *message);

#endif
