/*
 * session.h
 *		The rows that stand for a session: its tickets, its lock and its state.
 */
#ifndef SBMSG_STORE_SESSION_H
#define SBMSG_STORE_SESSION_H

#include "store/finder.h"

/* One session of one entity, which need not have any row. */
typedef struct Session
{
	Store *store;
	const Entity *entity;
	text *id;
} Session;

/* A session's latest row in one subqueue.  Close it when done with the row. */
typedef struct SessionRow
{
	bool exists;
	TransactionId decider; /* another transaction that is writing it, if any */
	Message row;

	IndexCursor cursor;
	SnapshotData any_state;
	MessageFinder finder;
	bool finder_is_open;
} SessionRow;

extern void sbmsg_session_row_open(SessionRow *latest, Session session, Subqueue subqueue);
extern void sbmsg_session_row_close(SessionRow *latest);
extern Message sbmsg_session_row_new(Session session, Subqueue subqueue);
extern LOCKTAG sbmsg_session_key_lock(Session session);
extern void sbmsg_session_cursor_open(IndexCursor *cursor, Session session, Subqueue subqueue, Snapshot snapshot);

extern void sbmsg_ticket_insert(Session session, TimestampTz not_before);
extern void sbmsg_tickets_remove(Session session);
extern void sbmsg_session_after_arrival(Store *store, const Entity *entity, const Message *message);
extern void sbmsg_session_after_removal(Session session);

#endif
