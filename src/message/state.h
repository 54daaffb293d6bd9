/*
 * state.h
 *		A message as it now stands: its row, its rolled-back deliveries and its session's lock.
 */
#ifndef SBMSG_MESSAGE_STATE_H
#define SBMSG_MESSAGE_STATE_H

#include "message/ledger.h"
#include "model/message.h"
#include "storage/table.h"

typedef enum MessageState
{
	MESSAGE_ACTIVE,
	MESSAGE_LOCKED,
	MESSAGE_SCHEDULED, /* it waits for its scheduled time, or out a retry delay */
	MESSAGE_DEFERRED
} MessageState;

#define NUM_MESSAGE_STATES (MESSAGE_DEFERRED + 1)

/* All that users are shown of a message that can change without a write to its row. */
typedef struct MessageStatus
{
	MessageState state;
	int32 delivery_count;	  /* rolled-back deliveries included */
	TimestampTz locked_until; /* NEVER unless locked; past, if a transaction keeps the lock */
	int32 locked_by;		  /* a process id; zero unless locked */
	TimestampTz available_at; /* when it can be received if nobody settles it; NEVER if deferred */
	TimestampTz valid_until;  /* when the state may change with no write, or NEVER */
} MessageStatus;

extern const char *const sbmsg_state_names[NUM_MESSAGE_STATES];

extern MessageStatus sbmsg_state_current(Store *store, const Entity *entity, const Message *row,
										 TimestampTz now);
extern MessageStatus sbmsg_state_as_written(const Message *message, TimestampTz now);
extern bool sbmsg_state_add_rollbacks(const Entity *entity, Message *message, LedgerEntry *seen);

#endif
