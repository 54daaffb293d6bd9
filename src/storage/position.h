/*
 * position.h
 *		The rows that say how far each reader of a topic's log has come.
 */
#ifndef SBMSG_STORAGE_POSITION_H
#define SBMSG_STORAGE_POSITION_H

#include "model/entity.h"
#include "model/log_position.h"
#include "storage/table.h"

/*
 * A reader is named like a mailbox.  A subscription has one position, and the log keeps every row
 * that it is before.  The topic itself has two, which only the worker writes; see stream/trim.c.
 */
#define SUBSCRIPTION_READER(subscription) MailboxOf(subscription, 0)
#define RELEASING_READER(topic) MailboxOf(topic, 1)
#define TRIMMING_READER(topic) MailboxOf(topic, 2)

/* A copy of one version of a row. */
typedef struct PositionRow
{
	EntityId topic;
	MailboxId reader;
	LogPosition position;

	int64 revision;
	ItemPointerData tid;  /* invalid if there is no row */
	TransactionId holder; /* an open transaction that is moving it, if valid */
} PositionRow;

extern bool sbmsg_position_read(Store *store, EntityId topic, MailboxId reader, Snapshot snapshot,
								PositionRow *row);
extern List *sbmsg_position_list(Store *store, EntityId topic, Snapshot snapshot);
extern bool sbmsg_position_write(Store *store, PositionRow *row, OnConflict on_conflict);
extern bool sbmsg_position_delete(Store *store, const PositionRow *row);
extern bool sbmsg_position_delete_all(Store *store, EntityId topic);
extern bool sbmsg_position_has_unread(Store *store, EntityId topic, EntityId subscription);

extern LogPosition sbmsg_position_slowest(Store *store, EntityId topic, const List *rows);
extern void sbmsg_position_seek(Store *store, const Entity *subscription, TimestampTz since);
extern void sbmsg_position_lock_out_trimming(Store *store, EntityId topic);
extern bool sbmsg_position_try_lock_to_trim(Store *store, EntityId topic);

#endif
