/*
 * browse.h
 *		Walking through a path's messages in order, without changing them.
 */
#ifndef SBMSG_BROWSE_H
#define SBMSG_BROWSE_H

#include "broker/path.h"
#include "store/message.h"

/* A session's waiting, leased and scheduled messages. */
#define MAX_STREAMS 3

/* A scan in order of sequence number. */
typedef struct Stream
{
	IndexCursor cursor;
	Message head;
	bool has_head;
	bool must_advance;
} Stream;

/* Set the first four fields, then open it. */
typedef struct Browser
{
	Store *store;
	Address source;
	int64 from_number;
	text *session_id; /* or NULL for all */

	Stream streams[MAX_STREAMS];
	int stream_count;
} Browser;

extern void sbmsg_bring_up_to_date(Store *store, const Entity *entity, Message *message);

extern void sbmsg_browser_open(Browser *browser, Snapshot snapshot);
extern const Message *sbmsg_browser_next(Browser *browser, Message *current);
extern void sbmsg_browser_close(Browser *browser);

#endif
