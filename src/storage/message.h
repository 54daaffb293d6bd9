/*
 * message.h
 *		The rows of the message table: one for each delivered copy.
 */
#ifndef SBMSG_STORAGE_MESSAGE_H
#define SBMSG_STORAGE_MESSAGE_H

#include "model/message.h"
#include "storage/table.h"

/* Hears of each write to the message table.  Any callback may be NULL. */
typedef struct MessageObserver
{
	/* An insert or update has made a row version, whose index entries exist. */
	void (*version_added)(Store *store, const Message *message);

	/* An update or delete has ended one.  The rows of a dropped entity go unreported. */
	void (*version_removed)(Store *store, const Message *message);

	/* One or more rows have been inserted into the entity.  An error refuses them. */
	void (*inserted)(Store *store, const Entity *entity);

	/* Rows have been added to the topic's log, of which the first expires at that time. */
	void (*appended)(const Entity *topic, TimestampTz first_expiry);

	/* The entity's messages have grown by this many bytes, rows yet to be written included. */
	void (*resized)(const Entity *entity, int64 bytes);

	/*
	 * A message has joined a session, by an insert or by a move from another subqueue.  This is
	 * the last step of that write, so the callback may itself write.
	 */
	void (*joined_session)(Store *store, const Entity *entity, const Message *message);

	struct MessageObserver *next;
} MessageObserver;

/* The setting sbmsg.durable_leases. */
extern bool sbmsg_durable_leases;

extern void sbmsg_message_observe(MessageObserver *observer);
extern void sbmsg_message_report_appended(Store *store, const Entity *topic,
										  TimestampTz first_expiry);
extern void sbmsg_message_report_resized(const Entity *entity, int64 bytes);

extern void sbmsg_message_insert(Store *store, const Entity *entity, const Message *message);
extern void sbmsg_message_insert_lease(Store *store, const Entity *entity, const Message *lock);
extern void sbmsg_message_gather(Store *store, const Entity *entity, const Message *message);
extern void sbmsg_message_write_gathered(Store *store);
extern bool sbmsg_message_update(Store *store, const Entity *entity, const Message *old,
								 Message *changed, OnConflict on_conflict);
extern bool sbmsg_message_take_lease(Store *store, const Entity *entity, const Message *old,
									 Message *leased);
extern bool sbmsg_message_delete(Store *store, const Entity *entity, const Message *message,
								 OnConflict on_conflict);
extern bool sbmsg_message_discard(Store *store, const Entity *entity, const Message *message,
								  OnConflict on_conflict);

#endif
