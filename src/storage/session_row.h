/*
 * session_row.h
 *		The rows that stand for a session: its tickets, its lock and its state.
 */
#ifndef SBMSG_STORAGE_SESSION_ROW_H
#define SBMSG_STORAGE_SESSION_ROW_H

#include "storage/key_lock.h"
#include "storage/lookup.h"
#include "storage/message_scan.h"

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
	TransactionId in_progress_xid; /* another transaction that is writing it, if any */
	Message row;

	MessageScan scan;
	SnapshotData any_state;
	MessageLookup lookup;
	bool lookup_is_open;
} SessionRow;

extern void sbmsg_session_row_open(SessionRow *latest, Session session, Subqueue subqueue);
extern void sbmsg_session_row_close(SessionRow *latest);
extern Message sbmsg_session_row_new(Session session, Subqueue subqueue);
extern RowKey sbmsg_session_key(Session session);
extern LOCKTAG sbmsg_session_key_lock(Session session);
extern void sbmsg_session_row_scan(MessageScan *scan, Session session, Subqueue subqueue,
								   Snapshot snapshot);

#endif
