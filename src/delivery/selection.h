/*
 * selection.h
 *		The messages that an operator's call is meant for.
 */
#ifndef SBMSG_DELIVERY_SELECTION_H
#define SBMSG_DELIVERY_SELECTION_H

#include "message/state.h"
#include "model/path.h"
#include "storage/finished.h"
#include "storage/table.h"

/* Which messages are meant.  A message must meet every condition. */
typedef struct Selection
{
	Store *store;
	Address source;
	int64 max_messages;
	int states;			/* a bit for each MessageState */
	TimestampTz before; /* enqueued before this time, which may be NEVER */

	/* Each of these is NULL for any. */
	text *session_id;
	text *reason;
	int64 *numbers; /* sorted */
	int number_count;
} Selection;

#define ALL_STATES_BUT_LOCKED (~(1 << MESSAGE_LOCKED))

/* Acts on one selected row, which is in that state.  Returns false if it has left it as it was. */
typedef bool (*SelectionVisitor)(const Selection *selection, const Message *row, MessageState state,
								 void *argument);

extern int64 sbmsg_selection_visit(const Selection *selection, SelectionVisitor visit,
								   void *argument);
extern bool sbmsg_selection_must_retire(const Selection *selection, const Message *row);
extern void sbmsg_selection_record(const Selection *selection, const Message *row, Outcome outcome);
extern void sbmsg_selection_note_removed(const Selection *selection, const Message *row,
										 MessageState state);

#endif
