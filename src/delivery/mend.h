/*
 * mend.h
 *		Purging messages, and sending dead letters round again.
 */
#ifndef SBMSG_DELIVERY_MEND_H
#define SBMSG_DELIVERY_MEND_H

#include "message/state.h"
#include "model/path.h"
#include "storage/table.h"

/* Which messages are meant. */
typedef struct Selection
{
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

extern int64 sbmsg_mend_purge(Store *store, const Selection *selection);
extern int64 sbmsg_mend_redrive(Store *store, const Selection *selection,
								const Entity *destination);

#endif
